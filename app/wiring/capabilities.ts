// Decides which capabilities a run loads, and in what order.
import { join } from "node:path";
import type { LoopExtension } from "../../agent/loop/extensions.ts";
import { invalidInput } from "../../base/errors.ts";
import { audit } from "../../capabilities/audit/audit.ts";
import { AUDIT_FILE } from "../../capabilities/audit/files.ts";
import { authoring } from "../../capabilities/authoring/authoring.ts";
import { budget } from "../../capabilities/budget/budget.ts";
import { files } from "../../capabilities/files/files.ts";
import { Readers } from "../../capabilities/files/readers.ts";
import { images } from "../../capabilities/images/images.ts";
import { loopTools } from "../../capabilities/loop-tools/loop-tools.ts";
import { Memories, memories } from "../../capabilities/memories/memories.ts";
import { piRuntime } from "../../capabilities/pi-runtime/pi-runtime.ts";
import { routing } from "../../capabilities/routing/routing.ts";
import { bash } from "../../capabilities/shell/bash.ts";
import { skills } from "../../capabilities/skills/skills.ts";
import { web } from "../../capabilities/web/web.ts";
import { MCP_PREFIX } from "../../generations/lifecycle/conflicts.ts";
import { BUILT_IN_TOOLS } from "../../kernel/built-in-tools.ts";
import type { Capability } from "../../kernel/capability.ts";
import { createHookOptions, createLoopOptions } from "./loop.ts";
import type { Parts } from "./parts.ts";
import { createRuntimeOptions } from "./runtimes.ts";

/** Imports a capability only if the run has something for it to do. */
const ifNeeded = (name: string, isNeeded: boolean, load: () => Promise<Capability>): Capability => ({
  name,
  setup: async (ctx) => (isNeeded ? (await load()).setup(ctx) : undefined),
});

/** In default load order: the audit log first, so that it misses nothing, and plugins last, so their gates run last. */
function listBuiltInCapabilities(parts: Parts): Map<string, () => Capability> {
  const { options, settings, project, projectSettings, generations, shell, model } = parts;
  const runtimes = createRuntimeOptions(parts);
  const loop = createLoopOptions(parts);
  const readers = new Readers(parts.kernel.context("files"), project.state);
  const extensions = new Set<LoopExtension>([{ beforePrompt: (time) => parts.checkpoints.describeUndosSince(time) }]);
  return new Map(
    Object.entries({
      audit: () => audit({ file: join(project.state, AUDIT_FILE) }),
      budget: () => budget(parts.budget),
      files: () =>
        files({
          bounds: parts.sandbox.bounds,
          pluginsFolder: project.folder,
          state: project.state,
          readers,
          lockFileForCall: generations.lockFileForCall,
          checkpoint: parts.checkpoints.checkpoint,
        }),
      shell: () => bash(shell),
      web: () => web({ ...settings.web, hosts: shell.hosts, env: process.env }),
      images: () => images(model, settings.images),
      mcp: () => parts.servers,
      authoring: () => authoring(generations, parts.sandbox.bounds.hidden, readers, options.waitSeconds),
      "loop-tools": () => loopTools(loop.artifacts),
      acp: () =>
        ifNeeded("acp", runtimes.acp.agents.length > 0, async () =>
          (await import("../../capabilities/acp/acp.ts")).acp({ ...runtimes.acp, attaching: loop }),
        ),
      hooks: () =>
        ifNeeded("hooks", projectSettings.hooks.length > 0, async () =>
          (await import("../../capabilities/hooks/hooks.ts")).hooks(createHookOptions(parts), extensions),
        ),
      skills: () => skills(projectSettings.skills, project, extensions),
      memories: () => memories(projectSettings.memories ? new Memories(project.state) : undefined, extensions),
      "pi-runtime": () => piRuntime({ ...model, ...loop, extensions }),
      routing: () => routing(runtimes.routing),
      plugins: () => generations.capability,
    }),
  );
}

/** Makes a built-in capability fail to load if it registers a tool that kernel/built-in-tools.ts doesn't list. */
export const requireManifest = (capability: Capability): Capability => ({
  name: capability.name,
  setup: (ctx) =>
    capability.setup({
      ...ctx,
      tool(tool) {
        if (BUILT_IN_TOOLS.has(tool.name) || tool.name.startsWith(MCP_PREFIX)) return ctx.tool(tool);
        throw new Error(`Add "${tool.name}" to kernel/built-in-tools.ts, and register it with builtInTool().`);
      },
    }),
});

/** These load before "pi-runtime" even if a `capabilities` list omits them, so that a project's hooks always run. */
const WITH_AGENT = ["hooks", "skills", "memories"];

/**
 * Returns the capabilities to load, in order. If `createRho`'s list names no built-in, it is added to the user's list
 * or the defaults, so that passing one custom capability never drops the audit log or the budget.
 */
export function chooseCapabilities(parts: Parts): Capability[] {
  const builtIn = listBuiltInCapabilities(parts);
  const given = parts.options.capabilities ?? [];
  const usual: (string | Capability)[] =
    parts.settings.capabilities ?? [...builtIn.keys()].filter((name) => !WITH_AGENT.includes(name));
  const place = usual.includes("plugins") ? usual.indexOf("plugins") : usual.length;
  const entries = given.some((entry) => typeof entry === "string") ? given : usual.toSpliced(place, 0, ...given);
  const create = (entry: string | Capability): Capability => {
    const createBuiltIn = typeof entry === "string" && builtIn.get(entry);
    if (createBuiltIn) return requireManifest(createBuiltIn());
    if (typeof entry !== "string" && typeof entry?.name === "string" && typeof entry.setup === "function") return entry;
    throw invalidInput(
      `${typeof entry === "string" ? JSON.stringify(entry) : "An entry of the list"} is not a capability.`,
      `Name one of ${[...builtIn.keys()].join(", ")}; a program can also pass { name, setup(ctx) }.`,
    );
  };
  const chosen = entries.map(create);
  const repeated = chosen.find(({ name }, index) => chosen.findIndex((other) => other.name === name) < index);
  if (repeated)
    throw invalidInput(`The capability "${repeated.name}" is listed twice.`, "List it once, or rename yours.");
  if (!entries.includes("pi-runtime")) return chosen;
  const implied = WITH_AGENT.filter((name) => !entries.includes(name)).map(create);
  return chosen.toSpliced(entries.indexOf("pi-runtime"), 0, ...implied);
}
