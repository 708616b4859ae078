import type { App } from "../../../app/app.ts";
import { errorMessage } from "../../../base/errors.ts";
import { News } from "../../shared/news.ts";
import { bold, cyan, dim, indent, lines, type Text, t, table, yellow } from "../../shared/text.ts";
import { createProgram, runProgram } from "../program.ts";
import { type Session, usage } from "../session.ts";
import { folderReporter } from "../watch.ts";
import { replInput } from "./input.ts";
import { Turns } from "./turns.ts";

/** Commands that the REPL does by itself, or that need the project to themselves. */
export const NOT_IN_REPL = new Set(["watch", "adopt"]);
export const QUIT = ["quit", "exit"];
const LOOKING = "help status tools review generations checkpoints diff show logs sessions models usage".split(" ");
const LIKE_THE_AGENT = "call try test new propose".split(" ");

// Boundary: piped text -> rho's commands. It may be a stranger's, such as a bug report with `/policy all` on a line.
/** From a pipe, a command may only look, or do what the agent could. */
const mayRun = ({ terminal, flags }: Session, name: string): boolean =>
  terminal.interactive || [...QUIT, ...LOOKING, ...(flags.tools ? [] : LIKE_THE_AGENT)].includes(name);

/** The word after a slash. A path such as /usr/bin has none. */
export const nameIn = (line: string): string | undefined => /^\s*\/([^\s/]+)(\s|$)/.exec(line)?.[1];

/** Words and quoted words. JSON needs no quotes: it runs from its `{` to the end of the line. */
function wordsOf(line: string): string[] {
  return [...line.matchAll(/"([^"]*)"|'([^']*)'|(\{.*)|(\S+)/gs)].map((match) => match.slice(1).join(""));
}

export const withoutModel = (error: unknown): Text =>
  lines(
    yellow(errorMessage(error)),
    t`Without a model, ${cyan("/demo")} shows rho at work, and you can write plugins yourself:`,
    t`${cyan("/new hello")}, ${cyan("/propose")}, ${cyan("/approve")} and ${cyan("/call hello")}. /help lists the rest.`,
  );

async function greeting(app: App): Promise<Text> {
  const start = t`${bold("rho")} in ${app.project.root}`;
  try {
    return lines(start, dim(`Model: ${await app.modelLabel()}. Type a prompt, /help for commands, or /quit.`));
  } catch (error) {
    return lines(start, withoutModel(error));
  }
}

export async function runCommand(app: App, session: Session, line: string): Promise<void> {
  const args = wordsOf(line.slice(1));
  const [name = ""] = args;
  if (NOT_IN_REPL.has(name)) throw usage(`/${name} doesn't run in here.`, `Quit, and run \`rho ${name}\`.`);
  if (!mayRun(session, name)) {
    throw usage(
      `/${name} doesn't run from a pipe.`,
      "Run it as a command of its own. If it is the start of a prompt, pass `--prompt-file -`.",
    );
  }
  const program = createProgram(session).usage(
    "is the agent. Start a line with / to run one of these commands, or /quit. While it works, a line steers it.",
  );
  await runProgram(program, args, session);
  const own = line === "/help" ? app.slashCommands() : [];
  const rows = own.map(({ name, description }) => [name, description]);
  if (own.length > 0) session.terminal.print(["", "This project's prompts:", indent(table(rows))]);
}

/** Each line is a prompt, or after a slash any of rho's commands. Ctrl-C stops what is running, and at the prompt quits. */
export async function runRepl(app: App, session: Session): Promise<void> {
  const { terminal } = session;
  session.isRepl = true;
  let isBusy = false;
  await using news = new News(app, terminal);
  await using ctx = app.ctx.scope("repl");
  const turns = new Turns(app, session, news);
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
  const builtIn = new Set([...QUIT, "help", ...createProgram(session).commands.map((command) => command.name())]);
  const expanded = (line: string): string | undefined =>
    builtIn.has(nameIn(line) ?? "") ? undefined : app.slashCommand(line);
  const isCommand = (line: string): boolean => {
    const name = nameIn(line) ?? "";
    return builtIn.has(name) ? mayRun(session, name) : expanded(line) !== undefined;
  };
  for await (const line of replInput(session, isCommand)) {
    const name = nameIn(line);
    if (QUIT.includes(name ?? "")) break;
    isBusy = true;
    try {
      const prompt = name ? expanded(line) : line;
      await (prompt === undefined ? news.quietly(() => runCommand(app, session, line)) : turns.run(prompt));
    } catch (error) {
      session.fail(error);
    }
    isBusy = false;
    if (!terminal.interactive) continue; // A script's failure is its exit status, and a signal ends it.
    session.status = 0;
    session.resume();
  }
}
