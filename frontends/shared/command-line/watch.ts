import { relative } from "node:path";
import type { Service } from "../../../app/service/service.ts";
import type { Event } from "../../../kernel/events.ts";
import { News } from "../news.ts";
import { bold, lines, type Text, t, yellow } from "../text.ts";
import { heldView, POLICY_WORDS, problemsView } from "../views/proposing.ts";
import { type Cli, usage } from "./cli.ts";
import { offerOnTerminal } from "./reviewer.ts";

/** What a person should know before rho starts to act by itself. */
export function printWarnings(service: Service, cli: Cli, proposes = true): void {
  const policy = service.proposals.activePolicy();
  const { safeModeReason } = service.generations.status();
  for (const warning of service.agent.warnings) cli.notice(warning);
  cli.noticeIfEmpty(service);
  cli.notice(safeModeReason && `Safe mode is on, so no plugin runs. ${safeModeReason}`);
  if (policy === "ask" || !proposes) return;
  const scope = "That covers what is in the plugins folder now, and whatever anyone saves there while this runs.";
  cli.terminal.warn(t`${yellow(`Policy ${policy}:`)} ${POLICY_WORDS[policy]} ${scope}`);
}

/** Prints what each reading of the folder found wrong, unless the one before found the same. */
export function folderReporter(print: (text: Text) => void): (event: Event<"folder.read">) => void {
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
  await attend(cli, service);
}

/** Watches the folder, reports what happens and offers each proposal, until Ctrl-C. */
export async function attend(cli: Cli, service: Service): Promise<void> {
  const { terminal } = cli;
  await using _news = new News(service.generations, terminal);
  using _reports = service.events.on(
    "folder.read",
    folderReporter((text) => terminal.print(text)),
  );
  await service.proposals.watch();
  if (terminal.interactive) terminal.listen();
  terminal.print(
    t`Watching ${bold(relative(service.project.cwd, service.project.folder) || ".")}. Each save is built, tested and proposed. Ctrl-C stops.`,
  );
  await offerOnTerminal(service, terminal).offerEach(AbortSignal.any([cli.signal, terminal.ended]));
}
