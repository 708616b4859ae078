import { relative } from "node:path";
import type { App } from "../../app/app.ts";
import type { Event } from "../../kernel/events.ts";
import { News } from "../shared/news.ts";
import { bold, lines, type Text, t, yellow } from "../shared/text.ts";
import { heldView, problemsView } from "../shared/views/proposing.ts";
import { POLICY_WORDS } from "./commands/upkeep.ts";
import { Offers } from "./offer.ts";
import { type Session, usage } from "./session.ts";

/** What a person should know before rho starts to act by itself. */
export async function warnings(app: App, session: Session, proposes = true): Promise<void> {
  const { policy } = app.proposer;
  const { safeModeReason } = await app.rho.status();
  session.noticeIfEmpty(app);
  session.notice(safeModeReason && `Safe mode is on, so no plugin runs. ${safeModeReason}`);
  if (policy === "ask" || !proposes) return;
  const scope = "That covers what is in the plugins folder now, and whatever anyone saves there while this runs.";
  session.terminal.warn(t`${yellow(`Policy ${policy}:`)} ${POLICY_WORDS[policy]} ${scope}`);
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

export async function runWatch(session: Session): Promise<void> {
  if (session.flags.json)
    throw usage("`rho watch` has no JSON form.", "`rho audit --follow --json` prints each event.");
  const app = await session.app();
  await warnings(app, session);
  await attend(session, app);
}

/** Watches the folder, tells what happens and offers each proposal, until Ctrl-C. */
export async function attend(session: Session, app: App): Promise<void> {
  const { terminal } = session;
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
  await new Offers(app, terminal).each(AbortSignal.any([session.signal, terminal.ended]));
}
