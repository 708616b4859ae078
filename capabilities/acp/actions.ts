// Boundary: another agent -> gates. Translates the agent's calls into rho's tools, so that gates on those apply.

import { isAbsolute, relative } from "node:path";
import type { ToolCallUpdate } from "@agentclientprotocol/sdk/unstable";
import { isObject, type Json } from "../../base/json.ts";
import { isWithin } from "../../base/paths.ts";
import { shellQuoteIfNeeded } from "../../base/text.ts";

/** The name of the MCP server that rho gives the agent. Not "rho", which the user's own `rho mcp` entry may have. */
export const SERVER = "rho_host";
const SERVED = new RegExp(`^mcp__${SERVER}__[a-z0-9_]+$`);
/** The whole input of an MCP call, as Codex reports one. */
const CODEX_CALL = ["server", "tool", "arguments"];

export interface Action {
  tool: string;
  input: Record<string, Json | undefined>;
}

type Fields = Record<string, unknown>;

const asFields = (value: unknown): Fields => (isObject(value) ? value : {});
/** Returns the first of these fields that is a string, since agents name their inputs differently. */
const findText = (fields: Fields, ...names: string[]): string | undefined =>
  names.map((name) => fields[name]).find((value) => typeof value === "string");

/** Whether this calls rho's MCP server, which gates it itself. A command's `title` is ignored: models can forge it. */
export function isServed({ name, title, kind, rawInput }: ToolCallUpdate): boolean {
  const input = asFields(rawInput);
  if (kind === "execute") return input.server === SERVER && Object.keys(input).every((key) => CODEX_CALL.includes(key));
  return (kind ?? "other") === "other" && SERVED.test(name ?? title ?? "");
}

/** Returns the command in the form that rho's `bash` tool takes, without any `sh -c` around it. */
function parseCommand({ command, cmd }: Fields): string | undefined {
  const given = command ?? cmd;
  if (!Array.isArray(given)) {
    if (typeof given !== "string") return undefined;
    return /^\S*\b(?:ba|z)?sh -l?c (?:'([^']*)'|"([^"\\$`]*)"|([\w./-]+))$/.exec(given)?.slice(1).join("") ?? given;
  }
  const words = given.map(String);
  return words.length === 3 && /\b(ba|z)?sh -l?c$/.test(`${words[0]} ${words[1]}`)
    ? words[2]
    : words.map(shellQuoteIfNeeded).join(" ");
}

const replacement = (from: string, to: string): Json => ({ replace: { old_text: from, new_text: to } });

function toFileChange(path: string, { content, rawInput }: ToolCallUpdate, shown: (path: string) => string): Action {
  const input = asFields(rawInput);
  const whole = findText(input, "content");
  if (whole !== undefined) return { tool: "write", input: { path, content: whole } };
  const diffs = (content ?? []).flatMap((one) => (one.type === "diff" && shown(one.path) === path ? [one] : []));
  const given = (Array.isArray(input.edits) ? input.edits : [input]).map(asFields).flatMap((edit) => {
    const to = findText(edit, "new_string", "newText", "new_text", "new_source");
    return to === undefined ? [] : [replacement(findText(edit, "old_string", "oldText", "old_text") ?? "", to)];
  });
  const made = given.length === 0 && diffs.find(({ oldText }) => typeof oldText !== "string");
  if (made) return { tool: "write", input: { path, content: made.newText } };
  const edits = given.length > 0 ? given : diffs.map(({ oldText, newText }) => replacement(oldText ?? "", newText));
  return { tool: "edit", input: { path, edits } };
}

/** Translates a call into rho's tools, one action for each path. An unmatched call becomes `acp_KIND`. */
export function toActions(call: ToolCallUpdate, root: string): Action[] {
  const { kind, name, title, content, locations, rawInput } = call;
  const input = asFields(rawInput);
  // A path with ".." stays absolute, because a link before the ".." could lead out of the project.
  const shown = (path: string): string =>
    isAbsolute(path) && isWithin(root, path) && !path.includes("..") ? relative(root, path) || "." : path;
  const named = [
    ...["file_path", "path", "notebook_path", "source", "destination"].flatMap((key) => findText(input, key) || []),
    ...(content ?? []).flatMap((one) => (one.type === "diff" ? one.path : [])),
    ...(locations ?? []).map(({ path }) => path),
  ];
  const paths = [...new Set(named.map(shown))];
  const command = parseCommand(input);
  const [pattern, url, query] = ["pattern", "url", "query"].map((key) => findText(input, key));

  // Any command counts as `bash`, whatever its kind: Codex labels a command that only reads as a "read".
  if (command !== undefined && kind !== "other") return [{ tool: "bash", input: { command } }];
  if (kind === "search" && pattern !== undefined) {
    const tool = /^(glob|find)\b/i.test(name ?? title ?? "") ? "find" : "grep";
    const glob = findText(input, "glob");
    return (paths.length > 0 ? paths : ["."]).map((path) => ({ tool, input: { pattern, path, glob } }));
  }
  if (kind === "fetch" && url !== undefined) return [{ tool: "web_fetch", input: { url } }];
  if ((kind === "fetch" || kind === "search") && query !== undefined) return [{ tool: "web_search", input: { query } }];
  if (paths.length > 0) {
    if (kind === "read") return paths.map((path) => ({ tool: "read", input: { path } }));
    if (kind === "edit") return paths.map((path) => toFileChange(path, call, shown));
    if (kind === "delete" || kind === "move")
      return paths.map((path) => ({ tool: "write", input: { path, content: "", kind } }));
  }
  const all = { title: title ?? undefined, input: rawInput as Json, ...(paths.length > 0 && { paths }) };
  return [{ tool: `acp_${kind ?? "other"}`, input: all }];
}
