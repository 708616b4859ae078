import type { Listeners } from "../../../app/service/events.ts";
import type { Json } from "../../../base/json.ts";
import { clip } from "../../../base/text.ts";
import type { CallHeader } from "../../../kernel/events.ts";
import type { Cli } from "../../shared/command-line/cli.ts";
import type { News } from "../../shared/news.ts";
import { trackSubAgents } from "../../shared/sub-agents.ts";
import { block, cyan, dim, green, indent, joined, lines, red, type Text, t, yellow } from "../../shared/text.ts";
import { describeEvent } from "../../shared/transcript.ts";
import { inputView, outputView, shortDiffView } from "../../shared/views/calls.ts";
import { failureView } from "../../shared/views/failure.ts";

const HOOK_LINES_SHOWN = 10;

function printReplies(events: Listeners, { terminal, flags }: Cli): void {
  // Only the main agent's reply is streamed. Sub-agents run in parallel, so each of their replies is printed whole.
  events.on("agent.delta", ({ text, agent }) => agent || terminal.stream(block(text)));
  events.on(
    "agent.message",
    ({ text, agent }) => agent && text && terminal.print(indent(dim(block(text)), dim(`[${agent}] `))),
  );
  if (flags.showThinking)
    events.on("agent.thinking", ({ text, agent }) => agent || terminal.stream(dim(block(text)), process.stderr));
  events.on("*", (event) => {
    const notice = event.type === "agent.input" && event.agent ? undefined : describeEvent(event);
    if (notice) terminal.warn((notice.tone === "info" ? dim : yellow)(block(notice.text)));
  });
}

/** Prints the agent's replies, calls and hooks until `events` is disposed. */
export function printActivity(events: Listeners, cli: Cli, news: News): void {
  const { terminal } = cli;
  const findSubAgent = trackSubAgents(events);
  printReplies(events, cli);
  let last: number | undefined;
  // Calls run in parallel, so output is labelled with its tool's name unless its call was the last one printed.
  const label = (call: number, tool: string): Text => dim(call !== last && `${tool}: `);
  const printCall = (event: CallHeader, input?: Json): void => {
    const agent = findSubAgent(event);
    last = event.call;
    terminal.print(joined(" ", agent && dim(`[${agent}]`), cyan(`→ ${event.tool}`), inputView(event.tool, input)));
  };
  events.on("tool.start", (event) => printCall(event, event.input));
  events.on("tool.refused", (event) => {
    printCall(event);
    terminal.print(indent(failureView(event.error)));
  });
  events.on("tool.progress", ({ call, tool, text }) =>
    terminal.print(indent(t`${label(call, tool)}${dim(block(text.trimEnd()))}`)),
  );
  events.on("tool.details", ({ details }) => details.diff && terminal.print(indent(shortDiffView(details.diff))));
  events.on("tool.end", ({ call, tool, output, error }) => {
    const shown = error ? failureView(error) : outputView(tool, output);
    if (shown) terminal.print(indent(t`${label(call, tool)}${shown}`));
    news.report();
  });
  events.on("tool.abandoned", ({ call, tool, error }) =>
    terminal.print(indent(t`${label(call, tool)}${failureView(error)}`)),
  );
  events.on("hook.start", ({ command }) => terminal.print(t`${cyan("→ hook")} ${dim(clip(command, 160))}`));
  events.on("hook.end", ({ ok, code, output }) => {
    const end = output.trimEnd().split("\n").slice(-HOOK_LINES_SHOWN).join("\n");
    terminal.print(
      indent(ok ? green("passed") : lines(red(code === null ? "failed" : `failed with ${code}`), dim(block(end)))),
    );
  });
}
