import { resolve } from "node:path";
import type { Json } from "../../base/json.ts";
import { realPath } from "../../base/paths.ts";
import type { Call } from "../../kernel/capability.ts";

/**
 * By owner as well as by name, since a plugin's tool can have a built-in's name. The calls of a sub-agent or a
 * consulted model pass the gates too.
 */
const CHANGES_NO_FILE = new Map([
  ["files", ["read", "grep", "find"]],
  ["web", ["web_fetch", "web_search"]],
  ["loop-tools", ["task", "todo", "read_artifact", "tool_search", "tool_call"]],
  ["pi-runtime", ["skill", "ask_model"]],
  ["authoring", ["plugin_guide", "plugin_list", "plugin_read", "plugin_status", "plugin_wait"]],
]);

export const changesNoFile = (tool: string, { owner }: Call): boolean =>
  CHANGES_NO_FILE.get(owner)?.includes(tool) ?? false;

/** The real path of the one file that a call of `write` or `edit` changes. Undefined for any other tool. */
export function fileWritten(root: string, tool: string, input: Json, { owner }: Call): string | undefined {
  if (owner !== "files" || !["write", "edit"].includes(tool)) return undefined;
  return realPath(resolve(root, (input as { path: string }).path));
}
