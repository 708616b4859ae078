import type { App } from "../../../app/app.ts";
import type { Result } from "../../../base/errors.ts";
import type { Context } from "../../../kernel/capability.ts";
import type { Offers } from "../../shared/command-line/offer.ts";
import type { Terminal } from "../../shared/command-line/terminal.ts";
import type { News } from "../../shared/news.ts";
import { block, clip, cyan, dim, green, indent, lines, red, t, yellow } from "../../shared/text.ts";
import { noticeOf } from "../../shared/transcript.ts";
import { callView, detailsView, outputView } from "../../shared/views/calls.ts";
import { failureView } from "../../shared/views/failure.ts";

const HOOK_LINES_SHOWN = 10;

export interface Audience {
  terminal: Terminal;
  news: News;
  offers: Pick<Offers, "each">;
  showThinking?: boolean;
}

function showWords(ctx: Context, { terminal, showThinking }: Audience): void {
  // Sub-agents talk at the same time, so their words come whole, and only the agent's own stream.
  ctx.on("agent.delta", ({ text, agent }) => agent || terminal.stream(block(text)));
  ctx.on(
    "agent.message",
    ({ text, agent }) => agent && text && terminal.print(indent(dim(block(text)), dim(`[${agent}] `))),
  );
  if (showThinking)
    ctx.on("agent.thinking", ({ text, agent }) => agent || terminal.stream(dim(block(text)), process.stderr));
  ctx.on("*", (event) => {
    const notice = event.type === "agent.input" && event.agent ? undefined : noticeOf(event);
    if (notice) terminal.warn((notice.tone === "info" ? dim : yellow)(block(notice.text)));
  });
}

function showCalls(ctx: Context, { terminal, news }: Audience, redact: App["redact"]): void {
  let last: number | undefined;
  // Calls run side by side, so a line that doesn't follow its own call says whose it is.
  const whose = (call: number, tool: string): string | false => call !== last && `${tool}: `;
  ctx.on("tool.start", (event) => {
    last = event.call;
    terminal.print(callView(redact(event)));
  });
  ctx.on("tool.refused", (event) => {
    last = event.call;
    terminal.print([callView(event), indent(failureView(event.error))]);
  });
  ctx.on("tool.progress", ({ call, tool, text }) =>
    terminal.print(indent(dim([whose(call, tool), block(text.trimEnd())]))),
  );
  ctx.on("tool.details", ({ details }) => details.diff && terminal.print(indent(detailsView(details.diff))));
  ctx.on("tool.end", ({ call, tool, output, error }) => {
    const shown = error ? failureView(error) : outputView(tool, output);
    if (shown) terminal.print(indent(t`${dim(whose(call, tool))}${shown}`));
    return news.tell();
  });
  ctx.on("tool.abandoned", ({ call, tool, error }) =>
    terminal.print(indent(t`${dim(whose(call, tool))}${failureView(error)}`)),
  );
  ctx.on("hook.start", ({ command }) => terminal.print(t`${cyan("→ hook")} ${dim(clip(command, 160))}`));
  ctx.on("hook.end", ({ ok, code, output }) => {
    const end = output.trimEnd().split("\n").slice(-HOOK_LINES_SHOWN).join("\n");
    terminal.print(
      indent(ok ? green("passed") : lines(red(code === null ? "failed" : `failed with ${code}`), dim(block(end)))),
    );
  });
}

/** Shows the agent's words and calls for as long as `ctx` lasts. */
export function showWork(ctx: Context, audience: Audience, redact: App["redact"]): void {
  showWords(ctx, audience);
  showCalls(ctx, audience, redact);
}

/** Runs one prompt, and shows the agent's words and calls. While it waits for a decision, the person is asked. */
export async function showPrompt(app: App, prompt: string, signal: AbortSignal, audience: Audience): Promise<Result> {
  await using ctx = app.ctx.scope("transcript");
  showWork(ctx, audience, app.redact);
  const waits = new Map<number, AbortController>();
  const asking: Promise<void>[] = [];
  ctx.on("tool.start", ({ call, tool }) => {
    if (tool !== "plugin_wait") return;
    const wait = new AbortController();
    waits.set(call, wait);
    asking.push(audience.offers.each(wait.signal));
  });
  ctx.on("tool.end", ({ call }) => waits.get(call)?.abort());
  const result = await app.prompt(prompt, signal);
  for (const wait of waits.values()) wait.abort();
  await Promise.all(asking);
  return result;
}
