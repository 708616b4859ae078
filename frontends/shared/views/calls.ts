import type { ProposeResult } from "../../../app/service/proposals.ts";
import type { Json } from "../../../base/json.ts";
import { isObject } from "../../../base/json.ts";
import { clip, count } from "../../../base/text.ts";
import { BUILT_IN_TOOLS } from "../../../kernel/built-in-tools.ts";
import { dim, jsonText, lines, type Text } from "../text.ts";
import { diffView } from "./diff.ts";
import { problemsView } from "./proposing.ts";

const MAX_SHOWN_CHARS = 160;
const MAX_DIFF_LINES = 40;

function oneLineView(value: Json | undefined): Text {
  if (typeof value !== "string") return dim(clip(jsonText(value).safe, MAX_SHOWN_CHARS));
  const [first = "", ...rest] = value.trim().split("\n");
  return dim(clip(first, MAX_SHOWN_CHARS) + (rest.length > 0 ? ` (and ${count(rest.length, "more line")})` : ""));
}

export function inputView(tool: string, input: Json | undefined): Text | false {
  const fields = isObject(input) ? input : undefined;
  const { model, prompt } = fields ?? {};
  if (tool === "ask_model" && typeof model === "string" && typeof prompt === "string")
    return oneLineView(`${model}: ${prompt}`);
  const key = BUILT_IN_TOOLS.get(tool)?.shownBy?.find((name) => fields?.[name] !== undefined);
  const isEmpty = input === undefined || (fields && Object.keys(fields).length === 0);
  return !isEmpty && oneLineView((key ? (fields?.[key] as Json) : null) ?? input);
}

/** Shows the output in one line. `plugin_*` tools show none, except `plugin_try` and `plugin_propose`'s problems. */
export function outputView(tool: string, output: Json | undefined): Text | undefined {
  if (!tool.startsWith("plugin_") || tool === "plugin_try")
    return oneLineView(isObject(output) && "pictures" in output ? (output.text as Json) : output);
  const problems = tool === "plugin_propose" && isObject(output) ? output.problems : undefined;
  return Array.isArray(problems) && problems.length > 0
    ? problemsView(problems as unknown as ProposeResult["problems"])
    : undefined;
}

export function shortDiffView(diff: string): Text {
  const all = diff.split("\n");
  const more = all.length - MAX_DIFF_LINES;
  return lines(diffView(all.slice(0, MAX_DIFF_LINES).join("\n")), more > 0 && dim(`and ${count(more, "more line")}`));
}
