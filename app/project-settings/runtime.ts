import type { AgentOptions } from "../../agent/options.ts";
import type { Checkpoints } from "../../capabilities/checkpoints/checkpoints.ts";
import { piRuntime } from "../../capabilities/pi-runtime/pi-runtime.ts";
import type { Capability } from "../../kernel/capability.ts";
import type { Project } from "../project/project.ts";
import { type HookParts, Hooks } from "./hooks.ts";
import { Memories, memoryList, memoryTool } from "./memories.ts";
import type { ProjectSettings } from "./settings.ts";
import { skillList, skillTool } from "./skills.ts";

export interface ProjectParts extends Omit<HookParts, "root" | "checkpoint"> {
  checkpoints: Checkpoints;
  project: Project;
  projectSettings: ProjectSettings;
  /** The user's words, which come after the project's. */
  systemAppend?: string;
}

/** The agent, with all that its project adds: instructions, skills, notes and hooks. */
export const projectRuntime = (options: AgentOptions, parts: ProjectParts): Capability => ({
  name: "pi-runtime",
  setup(ctx) {
    const { project, projectSettings: settings, checkpoints, redact } = parts;
    const memories = settings.memories ? new Memories(project.state) : undefined;
    if (memories) ctx.tool(memoryTool(memories, redact));
    if (settings.skills.length > 0) ctx.tool(skillTool(settings.skills, project));
    const hooks = new Hooks(ctx, settings.hooks, { ...parts, root: project.root, checkpoint: checkpoints.checkpoint });
    const added = [settings.instructions, skillList(settings.skills), memories && memoryList(memories.list())];
    return piRuntime({
      ...options,
      instructions: [options.instructions, ...added, parts.systemAppend].filter(Boolean).join("\n\n"),
      extensions: [{ beforePrompt: (lastMessageAt) => checkpoints.describeUndosSince(lastMessageAt) }, hooks],
    }).setup(ctx);
  },
});
