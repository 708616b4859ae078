import type { App } from "../../app/app.ts";
import type { Proposing } from "../../app/upkeep.ts";
import type { Json, Result } from "../../kernel/errors.ts";
import type { News } from "./news.ts";
import type { Offers } from "./offer.ts";
import { isRecord } from "./record.ts";
import type { Terminal } from "./terminal.ts";
import { block, clip, cyan, dim, indent, jsonText, type Text, t } from "./text.ts";
import { failureView } from "./views/failure.ts";
import { problemsView } from "./views/proposing.ts";

const MAX_SHOWN_CHARS = 160;

const brief = (value: Json | undefined): Text =>
  dim(clip(typeof value === "string" ? (value.split("\n")[0] ?? "") : jsonText(value).safe, MAX_SHOWN_CHARS));

/** The review shows a file's content, so its path will do here. */
function inputView(tool: string, input: Json): Text {
  if (!isRecord(input)) return brief(input);
  if (Object.keys(input).length === 0) return t``;
  return brief(tool.startsWith("plugin_") && typeof input.path === "string" ? input.path : input);
}

function outputView(tool: string, output: Json | undefined): Text | undefined {
  if (!tool.startsWith("plugin_") || tool === "plugin_try") return brief(output);
  const problems = tool === "plugin_propose" && isRecord(output) ? output.problems : undefined;
  return Array.isArray(problems) && problems.length > 0
    ? problemsView(problems as unknown as Proposing["problems"])
    : undefined;
}

export interface Audience {
  terminal: Terminal;
  news: News;
  offers: Pick<Offers, "each">;
}

/** Runs one prompt, and shows the agent's words and calls. While it waits for a decision, the person is asked. */
export async function showPrompt(app: App, prompt: string, signal: AbortSignal, audience: Audience): Promise<Result> {
  const { terminal, news, offers } = audience;
  await using ctx = app.ctx.scope("transcript");
  let waiting: AbortController | undefined;
  const asking: Promise<void>[] = [];
  ctx.on("agent.delta", ({ text }) => terminal.stream(block(text)));
  ctx.on("tool.progress", ({ text }) => terminal.print(indent(dim(text))));
  ctx.on("tool.refused", ({ tool, error }) => terminal.print([cyan(`→ ${tool}`), indent(failureView(error))]));
  ctx.on("tool.start", ({ tool, input }) => {
    terminal.print(t`${cyan(`→ ${tool}`)} ${inputView(tool, input)}`);
    if (tool !== "plugin_wait") return;
    waiting = new AbortController();
    asking.push(offers.each(waiting.signal));
  });
  ctx.on("tool.end", ({ tool, output, error }) => {
    waiting?.abort();
    const shown = error ? failureView(error) : outputView(tool, output);
    if (shown) terminal.print(indent(shown));
    return news.tell();
  });
  const result = await app.prompt(prompt, signal);
  waiting?.abort();
  await Promise.all(asking);
  return result;
}
