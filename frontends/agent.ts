import type { App } from "../app/app.ts";
import { toError } from "../base/errors.ts";
import { readPrompt } from "./cli/agent/input.ts";
import { runRepl } from "./cli/agent/repl.ts";
import { Turns } from "./cli/agent/turns.ts";
import { type Cli, usage } from "./shared/command-line/cli.ts";
import { warnings } from "./shared/command-line/watch.ts";
import { News } from "./shared/news.ts";
import { dim } from "./shared/text.ts";

/** With --json or stream-json, stdout is a program's, and nobody is asked. */
async function forProgram(app: App, cli: Cli, prompt: string): Promise<void> {
  const { stream, flags } = cli;
  stream?.follow(app.ctx, flags.showThinking ?? false, app.redact);
  app.ctx.on("tool.start", ({ tool }) => {
    if (tool === "plugin_wait") cli.notice("The agent waits for `rho approve` or `rho reject`.");
  });
  app.ctx.on("attachment.problem", ({ message }) => cli.notice(message));
  const result = await app.prompt(prompt, cli.signal);
  if (!result.ok) throw toError(result.error);
  if (stream) stream.complete(result);
  else cli.show(result, () => "");
}

export async function runAgent(cli: Cli, argument: string | undefined): Promise<void> {
  const given = await readPrompt(cli, argument);
  if (given === undefined && !cli.isForPeople) {
    throw usage("JSON output needs a command or a prompt.", "`rho --help` lists the commands.");
  }
  const app = await cli.app({ agent: true });
  if (given === undefined && cli.terminal.interactive && !cli.flags.plain && process.env.TERM !== "dumb")
    return (await import("./tui/tui.ts")).runInterface(app, cli);
  for (const warning of app.projectSettings.warnings) cli.notice(warning);
  await warnings(app, cli);
  if (given === undefined) return runRepl(app, cli);

  const prompt = app.slashCommand(given) ?? given;
  if (/^\/[^\s/]+$/.test(prompt)) {
    throw usage(`This project has no prompt named ${prompt}.`, "/help in `rho` lists those that it has.");
  }
  const label = await app.modelLabel();
  await app.watch();
  if (!cli.isForPeople) return forProgram(app, cli, prompt);
  cli.terminal.warn(dim(`Model: ${label}`));
  await using news = new News(app, cli.terminal);
  await new Turns(app, cli, news).run(prompt);
}
