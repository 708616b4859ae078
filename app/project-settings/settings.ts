// Reads a project's settings from RHO.md, or else from CLAUDE.md or AGENTS.md.
import { lstatSync } from "node:fs";
import { join } from "node:path";
import { parseDocument, readText } from "../../capabilities/files/document.ts";
import type { Hook } from "../../capabilities/hooks/hooks.ts";
import type { Prompt } from "../../capabilities/skills/skills.ts";
import type { Project } from "../project/project.ts";
import type { Settings } from "../settings.ts";
import { type Budget, describeRaises, lowerHeldBudget } from "./held-budget.ts";
import type { Fields, ServerFields } from "./keys.ts";

const FILES = ["RHO.md", "CLAUDE.md", "AGENTS.md"];
const TIMEOUT_SECONDS = { hook: 60, validation: 600 };

/** A command or a server that a project asks to run. `text` describes it fully, and is what a person accepts. */
export interface Request {
  kind: "hook" | "validation" | "mcp_server";
  text: string;
}

type ProjectServer = ServerFields & Request;

/** The settings, commands and skills that a project supplies. They are untrusted: anyone may have written them. */
export interface ProjectSettings {
  file?: string;
  model?: string;
  thinking?: Fields["thinking"];
  compactThreshold?: number;
  memories?: boolean;
  /** The file's body, which is added to the system prompt. */
  instructions: string;
  /** Each limit applies only if it is below the user's own. */
  budget: Budget;
  hooks: Hook[];
  mcpServers: Record<string, ProjectServer>;
  commands: Prompt[];
  skills: Prompt[];
  warnings: string[];
}

export const NO_PROJECT_SETTINGS: ProjectSettings = {
  instructions: "",
  budget: {},
  hooks: [],
  mcpServers: {},
  commands: [],
  skills: [],
  warnings: [],
};

function parseHooks({ post_tools_hooks = [], validation_commands = [] }: Fields): Hook[] {
  const toHook = (kind: Hook["kind"], hook: (typeof post_tools_hooks)[number]): Hook => ({
    kind,
    text: hook.command,
    name: hook.name ?? hook.command,
    command: hook.command,
    timeoutMs: Math.ceil((hook.timeout ?? TIMEOUT_SECONDS[kind]) * 1000),
    injectOnFailure: hook.inject_on_failure ?? true,
    triggerTools: hook.trigger_tools?.length ? hook.trigger_tools : undefined,
  });
  return [
    ...post_tools_hooks.map((hook) => toHook("hook", hook)),
    ...validation_commands.map((command) => toHook("validation", { command })),
  ];
}

const parseServers = ({ mcp_servers = {} }: Fields): Record<string, ProjectServer> =>
  Object.fromEntries(
    Object.entries(mcp_servers).map(([name, server]) => [
      name,
      { ...server, kind: "mcp_server", text: JSON.stringify({ [name]: server }) },
    ]),
  );

/** Returns only what the file says, without slash commands, skills or remembered limits. */
export async function readSettingsFile({ root, home }: Project): Promise<ProjectSettings> {
  const file = FILES.find((name) => lstatSync(join(root, name), { throwIfNoEntry: false })?.isDirectory() === false);
  if (!file) return NO_PROJECT_SETTINGS;
  const document = await parseDocument(readText(join(root, file), file, { folder: root, hidden: [home] }), file);
  const { fields, warnings } = (await import("./keys.ts")).parseFields(document.fields, file);
  return {
    ...NO_PROJECT_SETTINGS,
    file,
    model: fields.model,
    thinking: fields.thinking,
    compactThreshold: fields.compact_threshold,
    memories: fields.memories,
    instructions: document.body && `# The project's instructions, from ${file}\n\n${document.body}`,
    budget: {
      tokens: fields.budget_tokens,
      usd: fields.budget_usd,
      dailyTokens: fields.daily_tokens,
      dailyUsd: fields.daily_usd,
    },
    hooks: parseHooks(fields),
    mcpServers: parseServers(fields),
    warnings,
  };
}

/** Runs once, when the agent starts, so that nothing the agent writes changes the current run. */
export async function readProjectSettings(project: Project, userSettings: Settings): Promise<ProjectSettings> {
  const asked = await readSettingsFile(project);
  const { commands, skills, warnings } = await (await import("./prompts.ts")).discoverPrompts(project);
  const file = asked.file ?? FILES[0];
  const raises = describeRaises(project.state, asked.budget).map(
    (phrase) => `${file}: raising ${phrase} needs a person. Until \`rho accept\`, the lower limit holds.`,
  );
  return {
    ...asked,
    file,
    // A project can't turn memories on if the user has turned them off.
    memories: userSettings.memories !== false && (asked.memories ?? userSettings.memories),
    budget: lowerHeldBudget(project.state, asked.budget),
    commands,
    skills,
    warnings: [...asked.warnings, ...raises, ...warnings],
  };
}
