import type { App } from "../../../app/app.ts";
import type { Cli } from "../../shared/command-line/cli.ts";
import { mayRun, nameIn, QUIT, runCommand, withoutModel } from "../../shared/command-line/slash.ts";
import { folderReporter } from "../../shared/command-line/watch.ts";
import { News } from "../../shared/news.ts";
import { bold, cyan, dim, lines, type Text, t } from "../../shared/text.ts";
import { replInput } from "./input.ts";
import { Turns } from "./turns.ts";

async function greeting(app: App): Promise<Text> {
  const start = t`${bold("rho")} in ${app.project.root}`;
  try {
    return lines(start, dim(`Model: ${await app.modelLabel()}. Type a prompt, /help for commands, or /quit.`));
  } catch (error) {
    return lines(start, withoutModel(error));
  }
}

/** Each line is a prompt, or after a slash any of rho's commands. Ctrl-C stops what is running, and at the prompt quits. */
export async function runRepl(app: App, cli: Cli): Promise<void> {
  const { terminal } = cli;
  cli.isRepl = true;
  let isBusy = false;
  await using news = new News(app, terminal);
  await using ctx = app.ctx.scope("repl");
  const turns = new Turns(app, cli, news);
  // What runs shows its own results. These are for saves that the person makes meanwhile.
  ctx.on(
    "folder.read",
    folderReporter((text) => isBusy || terminal.print(text)),
  );
  ctx.on("proposal.made", ({ plugins }) => {
    if (isBusy) return;
    terminal.print(t`● Proposed: ${plugins.join(", ")}. ${cyan("/approve")} shows what it does, and asks.`);
  });
  terminal.print(await greeting(app), terminal.interactive ? process.stdout : process.stderr);
  await app.watch();

  // rho's own commands come first, so that no repository can redefine /approve.
  const builtIn = new Set([...QUIT, "help", ...cli.createProgram().commands.map((command) => command.name())]);
  const expanded = (line: string): string | undefined =>
    builtIn.has(nameIn(line) ?? "") ? undefined : app.slashCommand(line);
  const isCommand = (line: string): boolean => {
    const name = nameIn(line) ?? "";
    return builtIn.has(name) ? mayRun(cli, name) : expanded(line) !== undefined;
  };
  for await (const line of replInput(cli, isCommand)) {
    const name = nameIn(line);
    if (QUIT.includes(name ?? "")) break;
    isBusy = true;
    try {
      const prompt = name ? expanded(line) : line;
      await (prompt === undefined ? news.quietly(() => runCommand(app, cli, line)) : turns.run(prompt));
    } catch (error) {
      cli.fail(error);
    }
    isBusy = false;
    if (!terminal.interactive) continue; // A script's failure is its exit status, and a signal ends it.
    cli.status = 0;
    cli.resume();
  }
}
