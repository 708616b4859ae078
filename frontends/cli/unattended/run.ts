// Runs `rho loop` and `rho autoresearch`, and prints their progress.
import type { Service } from "../../../app/service/service.ts";
import {
  type LoopRequest,
  type ResearchRequest,
  type RunResult,
  unattendedOptions,
} from "../../../app/service/unattended.ts";
import type { Result } from "../../../base/errors.ts";
import { type Cli, usage } from "../../shared/command-line/cli.ts";
import { Spending } from "../../shared/command-line/spending.ts";
import { printWarnings } from "../../shared/command-line/watch.ts";
import { News } from "../../shared/news.ts";
import { dim, jsonText, next } from "../../shared/text.ts";
import { readPrompt } from "../agent/input.ts";
import { printActivity } from "../agent/transcript.ts";
import { endingView, progressView, toStreamLine } from "./views.ts";

async function openForRun(cli: Cli, isPlanning: boolean, ownAgentFor?: string): Promise<Service> {
  if (cli.flags.resume !== undefined || cli.flags.continue) {
    throw usage(
      "Each iteration is a new session, so there is none to carry on.",
      "Run the same command again: its files say where it was.",
    );
  }
  const service = await cli.service({
    ...unattendedOptions(isPlanning),
    ownAgentFor: isPlanning ? "Plan mode" : ownAgentFor,
  });
  printWarnings(service, cli, !isPlanning);
  const label = await service.agent.modelLabel();
  if (cli.isForPeople) cli.terminal.warn(dim(`Model: ${label}. \`touch .stop\` ends the run after its iteration.`));
  if (!isPlanning) await service.proposals.watch();
  return service;
}

/** Prints a run's progress in the chosen output format, and then why it ended. */
async function runAndReport(cli: Cli, service: Service, run: () => Promise<RunResult>): Promise<void> {
  const { terminal, stream, flags, isForPeople } = cli;
  const spending = new Spending();
  spending.follow(service.events);
  stream?.follow(service.events, flags.showThinking);
  await using news = isForPeople ? new News(service.generations, terminal) : undefined;
  if (news) printActivity(service.events, cli, news);
  service.events.on("*", (event) => {
    const line = stream && toStreamLine(event);
    if (line) terminal.print(jsonText(line));
    const shown = isForPeople && progressView(event);
    if (shown) terminal.print(shown);
    if (event.type === "unattended.note" && !stream) cli.notice(event.message);
  });

  const ending = await run();
  const { ok, reason, message, iterations } = ending;
  const result: Result = ok ? { ok, output: message } : { ok, error: { code: ending.error?.code ?? reason, message } };
  cli.status = ok ? 0 : 1;
  if (stream) return stream.complete(result, { reason, iterations });
  cli.show({ ...result, reason, iterations }, () => endingView(ending, String(spending)));
  if (isForPeople && service.generations.status().proposal)
    terminal.print(next("rho approve", "decides on the proposal that waits."));
}

/** Adds the text of `--prompt-file` to the goal. Without that flag `readPrompt` is skipped, as it may read stdin. */
const withPromptFile = async (cli: Cli, words: string | undefined): Promise<string | undefined> =>
  cli.flags.promptFile === undefined ? words : readPrompt(cli, words);

export async function loop(cli: Cli, request: LoopRequest): Promise<void> {
  const goal = await withPromptFile(cli, request.goal);
  const service = await openForRun(cli, request.mode === "plan");
  await runAndReport(cli, service, () => service.unattended.loop({ ...request, goal }, cli.signal));
}

export async function autoresearch(cli: Cli, request: ResearchRequest): Promise<void> {
  const objective = await withPromptFile(cli, request.objective);
  const service = await openForRun(cli, false, "`rho autoresearch`");
  await runAndReport(cli, service, () => service.unattended.autoresearch({ ...request, objective }, cli.signal));
}
