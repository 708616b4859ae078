import type { App } from "../../app/app.ts";
import { errorOf } from "../../kernel/errors.ts";
import { News } from "./news.ts";
import { Offers } from "./offer.ts";
import { runRepl } from "./repl.ts";
import { type Session, usage } from "./session.ts";
import { dim } from "./text.ts";
import { showPrompt } from "./transcript.ts";
import { warnings } from "./watch.ts";

async function oneShot(app: App, session: Session, prompt: string): Promise<void> {
  const { terminal, signal } = session;
  const label = await app.modelLabel();
  await app.watch();
  if (session.flags.json) {
    using _waits = app.ctx.on("tool.start", ({ tool }) => {
      if (tool === "plugin_wait") session.notice("The agent waits for `rho approve` or `rho reject`.");
    });
    const result = await app.prompt(prompt, signal);
    if (!result.ok) throw errorOf(result.error);
    return session.show(result, () => "");
  }
  terminal.warn(dim(`Model: ${label}`));
  if (terminal.interactive) terminal.listen();
  await using news = new News(app, terminal);
  const offers = new Offers(app, terminal);
  const result = await showPrompt(app, prompt, signal, { terminal, news, offers });
  if (!result.ok) throw errorOf(result.error);
  await offers.current(signal);
}

export async function runAgent(session: Session, prompt: string | undefined): Promise<void> {
  if (session.flags.json && prompt === undefined)
    throw usage("--json needs a command or a prompt.", "`rho --help` lists the commands.");
  const app = await session.app({ agent: true });
  for (const warning of app.projectSettings.warnings) session.notice(warning);
  await warnings(app, session);
  await (prompt === undefined ? runRepl(app, session) : oneShot(app, session, prompt));
}
