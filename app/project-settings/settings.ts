import { lstatSync } from "node:fs";
import { join } from "node:path";
import { parseDocument, readText } from "../../capabilities/files/document.ts";
import type { Hook } from "../../capabilities/hooks/hooks.ts";
import type { Prompt } from "../../capabilities/skills/skills.ts";
import type { Project } from "../project/project.ts";
import type { Settings } from "../settings.ts";
import { type Budget, HeldBudget } from "./held-budget.ts";
import type { Fields, ServerFields } from "./keys.ts";

/** The first that is in the project's root is read. */
const FILES = ["RHO.md", "CLAUDE.md", "AGENTS.md"];
const HOOK_TIMEOUT_SECONDS = 60;
const VALIDATION_TIMEOUT_SECONDS = 600;

/** Something that a project wants run. `text` says all of it, and is what a person accepts. */
export interface Request {
  kind: "hook" | "validation" | "mcp_server";
  text: string;
}

export interface ProjectServer extends ServerFields, Request {}

/** What a project asks of the agent. None of it is trusted. */
export interface ProjectSettings {
  /** The name of the file that they came from. */
  file?: string;
  model?: string;
  thinking?: Fields["thinking"];
  compactThreshold?: number;
  memories?: boolean;
  /** To add to the system prompt. */
  instructions: string;
  /** Each holds only where it is below the user's own. */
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
  const hooks = post_tools_hooks.map(
    ({ command, name = command, timeout = HOOK_TIMEOUT_SECONDS, inject_on_failure = true, trigger_tools }): Hook => ({
      kind: "hook",
      text: command,
      name,
      command,
      timeoutMs: Math.ceil(timeout * 1000),
      injectOnFailure: inject_on_failure,
      triggerTools: trigger_tools?.length ? trigger_tools : undefined,
    }),
  );
  const validations = validation_commands.map(
    (command): Hook => ({
      kind: "validation",
      text: command,
      name: command,
      command,
      timeoutMs: VALIDATION_TIMEOUT_SECONDS * 1000,
      injectOnFailure: true,
    }),
  );
  return [...hooks, ...validations];
}

const parseServers = ({ mcp_servers = {} }: Fields): Record<string, ProjectServer> =>
  Object.fromEntries(
    Object.entries(mcp_servers).map(([name, server]) => [
      name,
      { ...server, kind: "mcp_server", text: JSON.stringify({ [name]: server }) },
    ]),
  );

/** What the file says, and no more. */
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

/** Read once, when the agent starts: nothing that it writes changes the run that it is in. */
export async function readProjectSettings(project: Project, users: Settings): Promise<ProjectSettings> {
  const asked = await readSettingsFile(project);
  const { commands, skills, warnings } = await (await import("./prompts.ts")).discoverPrompts(project);
  const held = new HeldBudget(project.state);
  const file = asked.file ?? FILES[0];
  const raises = held
    .raisedBy(asked.budget)
    .map((phrase) => `${file}: raising ${phrase} needs a person. Until \`rho accept\`, the lower limit holds.`);
  return {
    ...asked,
    file,
    // The user's "no" stands.
    memories: users.memories !== false && (asked.memories ?? users.memories),
    budget: await held.lower(asked.budget),
    commands,
    skills,
    warnings: [...asked.warnings, ...raises, ...warnings],
  };
}
