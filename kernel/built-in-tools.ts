// Lists what each of rho's own tools can do. The tools don't declare this themselves, because a plugin's review and the
// reserved names must be the same in every process, whichever capabilities that process has loaded.
import type { ToolHints, Writes } from "./hints.ts";

export type Power = "read" | "write" | "net";

interface Entry extends Omit<ToolHints, "readOnly" | "timeoutMs" | "searchable"> {
  writes: Writes;
  /** What a plugin gains by calling the tool, shown in its review. Plugins may not call a tool with no `powers`. */
  powers?: readonly Power[];
  /** The terminal labels a call with the first of these input fields that is present, or else the whole input. */
  shownBy?: readonly string[];
}

const MANIFEST = {
  read: { writes: "nothing", powers: ["read"], pictures: true, shownBy: ["path"] },
  grep: { writes: "nothing", powers: ["read"], shownBy: ["pattern"] },
  find: { writes: "nothing", powers: ["read"], shownBy: ["pattern"] },
  write: { writes: "checkpointed", powers: ["write"], exclusive: true, shownBy: ["path"] },
  // The result of an edit shows the file's lines, so it also reads.
  edit: { writes: "checkpointed", powers: ["read", "write"], exclusive: true, shownBy: ["path"] },
  web_fetch: { writes: "nothing", powers: ["net"], openWorld: true, pictures: true, shownBy: ["url"] },
  web_search: { writes: "nothing", powers: ["net"], openWorld: true, shownBy: ["query"] },

  // No `powers`: a shell can write files that plugins must not. Plugins have `exec` instead.
  bash: { writes: "anything", runsPrograms: true, exclusive: true, shownBy: ["command"] },
  // No `powers`: no plugin permission covers spending money, or sending files to a provider.
  generate_image: { writes: "checkpointed", openWorld: true, pictures: true, shownBy: ["path", "prompt"] },

  // No `powers`: a plugin that could call these could rewrite the plugins folder.
  plugin_guide: { writes: "nothing" },
  plugin_list: { writes: "nothing" },
  plugin_read: { writes: "nothing", shownBy: ["path"] },
  plugin_status: { writes: "nothing" },
  plugin_write: { writes: "plugins", exclusive: true, shownBy: ["path"] },
  plugin_edit: { writes: "plugins", exclusive: true, shownBy: ["path"] },
  plugin_delete: { writes: "plugins", exclusive: true, shownBy: ["path"] },
  // These two are `openWorld` because they may download npm packages.
  plugin_try: { writes: "nothing", openWorld: true },
  plugin_propose: { writes: "checkpointed", exclusive: true, openWorld: true },
  // Exclusive, so that the next call sees the plugins that were approved meanwhile.
  plugin_wait: { writes: "nothing", exclusive: true },

  // These write "nothing" because a sub-agent's or a consulted model's edits are separate tool calls.
  task: { writes: "nothing", conversational: true, shownBy: ["description", "prompt"] },
  ask_model: { writes: "nothing", conversational: true },
  todo: { writes: "nothing", conversational: true },
  tool_search: { writes: "nothing", conversational: true },
  tool_call: { writes: "nothing", conversational: true },
  read_artifact: { writes: "nothing" },
  skill: { writes: "nothing" },
  // No `powers`: memories go into the agent's system prompt, which a plugin must not write.
  memory: { writes: "checkpointed", exclusive: true },
  claim_files: { writes: "nothing", exclusive: true },
} as const satisfies Record<string, Entry>;

export type BuiltInToolName = keyof typeof MANIFEST;

/** No new tool of a plugin may take one of these names. */
export const BUILT_IN_TOOLS: ReadonlyMap<string, Entry> = new Map(Object.entries(MANIFEST));

/** Whether this is the name of a built-in tool that reads or writes the project's files, and does nothing else. */
export const isFileTool = (name: string): boolean =>
  BUILT_IN_TOOLS.get(name)?.powers?.every((power) => power !== "net") ?? false;
