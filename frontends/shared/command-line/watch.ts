import { relative } from "node:path";
import type { App } from "../../../app/app.ts";
import type { Event } from "../../../kernel/events.ts";
import { News } from "../news.ts";
import { bold, lines, type Text, t, yellow } from "../text.ts";
import { heldView, POLICY_WORDS, problemsView } from "../views/proposing.ts";
import { type Cli, usage } from "./cli.ts";
import { Offers } from "./offer.ts";

/** What a person should know before rho starts to act by itself. */
export async function warnings(app: App, cli: Cli, proposes = true): Promise<void> {
  const { policy } = app.proposer;
  const { safeModeReason } = await app.rho.status();
  cli.noticeIfEmpty(app);
  cli.notice(safeModeReason && `Safe mode is on, so no plugin runs. ${safeModeReason}`);
  if (policy === "ask" || !proposes) return;
  const scope = "That covers what is in the plugins folder now, and whatever anyone saves there while this runs.";
  cli.terminal.warn(t`${yellow(`Policy ${policy}:`)} ${POLICY_WORDS[policy]} ${scope}`);
}

/** Prints what each reading of the folder found wrong, unless the one before found the same. */
export function folderReporter(print: (text: Text) => void): (event: Event<"folder.read">) => void {
  let told = "";
  return ({ problems, held }) => {
    const report = lines(problems.length > 0 && problemsView(problems), held.length > 0 && heldView(held));
    if (report.safe !== told) print(report.safe ? report : t`The plugins folder has no problems now.`);
    told = report.safe;
  };
}

export async function runWatch(cli: Cli): Promise<void> {
  if (cli.flags.json) throw usage("`rho watch` has no JSON form.", "`rho audit --follow --json` prints each event.");
  const app = await cli.app();
  await warnings(app, cli);
  await attend(cli, app);
}

/** Watches the folder, tells what happens and offers each proposal, until Ctrl-C. */
export async function attend(cli: Cli, app: App): Promise<void> {
  const { terminal } = cli;
  await using _news = new News(app, terminal);
  using _reports = app.ctx.on(
    "folder.read",
    folderReporter((text) => terminal.print(text)),
  );
  await app.watch();
  terminal.print(
    t`Watching ${bold(relative(app.project.cwd, app.project.folder) || ".")}. Each save is built, tested and proposed. Ctrl-C stops.`,
  );
  if (terminal.interactive) terminal.listen();
  await new Offers(app, terminal).each(AbortSignal.any([cli.signal, terminal.ended]));
}
