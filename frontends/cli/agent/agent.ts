import type { App } from "../../../app/app.ts";
import { toError } from "../../../base/errors.ts";
import { News } from "../../shared/news.ts";
import { dim } from "../../shared/text.ts";
import { type Session, usage } from "../session.ts";
import { warnings } from "../watch.ts";
import { readPrompt } from "./input.ts";
import { runRepl } from "./repl.ts";
import { Turns } from "./turns.ts";

/** With --json or stream-json, stdout is a program's, and nobody is asked. */
async function forProgram(app: App, session: Session, prompt: string): Promise<void> {
  const { stream, flags } = session;
  stream?.follow(app.ctx, flags.showThinking ?? false, app.redact);
  app.ctx.on("tool.start", ({ tool }) => {
    if (tool === "plugin_wait") session.notice("The agent waits for `rho approve` or `rho reject`.");
  });
  app.ctx.on("attachment.problem", ({ message }) => session.notice(message));
  const result = await app.prompt(prompt, session.signal);
  if (!result.ok) throw toError(result.error);
  if (stream) stream.complete(result);
  else session.show(result, () => "");
}

export async function runAgent(session: Session, argument: string | undefined): Promise<void> {
  const given = await readPrompt(session, argument);
  if (given === undefined && !session.isForPeople) {
    throw usage("JSON output needs a command or a prompt.", "`rho --help` lists the commands.");
  }
  const app = await session.app({ agent: true });
  if (given === undefined && session.terminal.interactive && !session.flags.plain && process.env.TERM !== "dumb")
    return (await import("../../tui/tui.ts")).runInterface(app, session);
  for (const warning of app.projectSettings.warnings) session.notice(warning);
  await warnings(app, session);
  if (given === undefined) return runRepl(app, session);

  const prompt = app.slashCommand(given) ?? given;
  if (/^\/[^\s/]+$/.test(prompt)) {
    throw usage(`This project has no prompt named ${prompt}.`, "/help in `rho` lists those that it has.");
  }
  const label = await app.modelLabel();
  await app.watch();
  if (!session.isForPeople) return forProgram(app, session, prompt);
  session.terminal.warn(dim(`Model: ${label}`));
  await using news = new News(app, session.terminal);
  await new Turns(app, session, news).run(prompt);
}
