// Prints the agent's words and calls, line by line.

import type { Listeners } from "../../../app/service/events.ts";
import { clip } from "../../../base/text.ts";
import type { Terminal } from "../../shared/command-line/terminal.ts";
import type { News } from "../../shared/news.ts";
import { block, cyan, dim, green, indent, lines, red, t, yellow } from "../../shared/text.ts";
import { describeEvent } from "../../shared/transcript.ts";
import { callView, detailsView, outputView } from "../../shared/views/calls.ts";
import { failureView } from "../../shared/views/failure.ts";

const HOOK_LINES_SHOWN = 10;

export interface Audience {
  terminal: Terminal;
  news: News;
  showThinking?: boolean;
}

function showWords(events: Listeners, { terminal, showThinking }: Audience): void {
  // Sub-agents talk at the same time, so their words come whole, and only the agent's own stream.
  events.on("agent.delta", ({ text, agent }) => agent || terminal.stream(block(text)));
  events.on(
    "agent.message",
    ({ text, agent }) => agent && text && terminal.print(indent(dim(block(text)), dim(`[${agent}] `))),
  );
  if (showThinking)
    events.on("agent.thinking", ({ text, agent }) => agent || terminal.stream(dim(block(text)), process.stderr));
  events.on("*", (event) => {
    const notice = event.type === "agent.input" && event.agent ? undefined : describeEvent(event);
    if (notice) terminal.warn((notice.tone === "info" ? dim : yellow)(block(notice.text)));
  });
}

function showCalls(events: Listeners, { terminal, news }: Audience): void {
  let last: number | undefined;
  // Calls run side by side, so a line that doesn't follow its own call says whose it is.
  const whose = (call: number, tool: string): string | false => call !== last && `${tool}: `;
  events.on("tool.start", (event) => {
    last = event.call;
    terminal.print(callView(event));
  });
  events.on("tool.refused", (event) => {
    last = event.call;
    terminal.print([callView(event), indent(failureView(event.error))]);
  });
  events.on("tool.progress", ({ call, tool, text }) =>
    terminal.print(indent(dim([whose(call, tool), block(text.trimEnd())]))),
  );
  events.on("tool.details", ({ details }) => details.diff && terminal.print(indent(detailsView(details.diff))));
  events.on("tool.end", ({ call, tool, output, error }) => {
    const shown = error ? failureView(error) : outputView(tool, output);
    if (shown) terminal.print(indent(t`${dim(whose(call, tool))}${shown}`));
    news.report();
  });
  events.on("tool.abandoned", ({ call, tool, error }) =>
    terminal.print(indent(t`${dim(whose(call, tool))}${failureView(error)}`)),
  );
  events.on("hook.start", ({ command }) => terminal.print(t`${cyan("→ hook")} ${dim(clip(command, 160))}`));
  events.on("hook.end", ({ ok, code, output }) => {
    const end = output.trimEnd().split("\n").slice(-HOOK_LINES_SHOWN).join("\n");
    terminal.print(
      indent(ok ? green("passed") : lines(red(code === null ? "failed" : `failed with ${code}`), dim(block(end)))),
    );
  });
}

/** Shows the agent's words and calls for as long as those listeners last. */
export function showWork(events: Listeners, audience: Audience): void {
  showWords(events, audience);
  showCalls(events, audience);
}
