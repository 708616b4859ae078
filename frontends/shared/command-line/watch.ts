// `rho watch`, and the warnings, reports and approval prompts that the chats and `rho mcp` share with it.

import { relative } from "node:path";
import { Offers, type Reviewer } from "../../../app/chat/offers.ts";
import type { Service } from "../../../app/service/service.ts";
import { toFailure } from "../../../base/errors.ts";
import type { Event } from "../../../kernel/events.ts";
import { News } from "../news.ts";
import { bold, lines, type Text, t, yellow } from "../text.ts";
import { failureView } from "../views/failure.ts";
import { heldView, POLICY_DESCRIPTIONS, problemsView } from "../views/proposing.ts";
import { type Cli, usage } from "./cli.ts";
import type { Terminal } from "./terminal.ts";

/** Warns of bad settings, safe mode and, if this run `proposes` saved plugins, a policy that approves them unasked. */
export function printWarnings(service: Service, cli: Cli, proposes = true): void {
  const policy = service.proposals.activePolicy();
  const { safeModeReason } = service.generations.status();
  for (const warning of service.agent.warnings) cli.notice(warning);
  cli.noticeIfEmpty(service);
  cli.notice(safeModeReason && `Safe mode is on, so no plugin runs. ${safeModeReason}`);
  if (policy === "ask" || !proposes) return;
  const scope = "That covers what is in the plugins folder now, and whatever anyone saves there while this runs.";
  cli.terminal.warn(t`${yellow(`Policy ${policy}:`)} ${POLICY_DESCRIPTIONS[policy]} ${scope}`);
}

/** Returns a listener that prints the folder's problems, unless they are the same as last time. */
export function createFolderReporter(print: (text: Text) => void): (event: Event<"folder.read">) => void {
  let lastReport = "";
  return ({ problems, held }) => {
    const report = lines(problems.length > 0 && problemsView(problems), held.length > 0 && heldView(held));
    if (report.safe !== lastReport) print(report.safe ? report : t`The plugins folder has no problems now.`);
    lastReport = report.safe;
  };
}

export async function runWatch(cli: Cli): Promise<void> {
  if (cli.flags.json) throw usage("`rho watch` has no JSON form.", "`rho audit --follow --json` prints each event.");
  const service = await cli.service();
  printWarnings(service, cli);
  await watchAndOffer(cli, service);
}

/** Watches the folder, reports what happens and offers each proposal, until Ctrl-C. */
export async function watchAndOffer(cli: Cli, service: Service): Promise<void> {
  const { terminal } = cli;
  await using _news = new News(service.generations, terminal);
  const report = createFolderReporter((text) => terminal.print(text));
  using _reports = service.events.on("folder.read", report);
  await service.proposals.watch();
  if (terminal.interactive) terminal.listen();
  terminal.print(
    t`Watching ${bold(relative(service.project.cwd, service.project.folder) || ".")}. Each save is built, tested and proposed. Ctrl-C stops.`,
  );
  await offerOnTerminal(service, terminal).offerEach(AbortSignal.any([cli.signal, terminal.ended]));
}

/** Prints each proposal's review and asks about it. Without a terminal, it prints the command that approves. */
export function offerOnTerminal(service: Pick<Service, "proposals" | "generations">, terminal: Terminal): Offers {
  const ask: Reviewer["ask"] = async (review, signal) => {
    const { askAbout } = await import("./reviewing.ts");
    return askAbout(review, terminal, signal);
  };
  return new Offers(service, { ask }, (error) => terminal.warn(failureView(toFailure(error, "internal"))));
}
