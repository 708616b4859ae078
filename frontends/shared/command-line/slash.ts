import type { App } from "../../../app/app.ts";
import { errorMessage } from "../../../base/errors.ts";
import { cyan, indent, lines, type Text, t, table, yellow } from "../text.ts";
import { type Cli, usage } from "./cli.ts";
import { runProgram } from "./commands.ts";

/** Commands that the REPL does by itself, or that need the project to themselves. */
export const NOT_IN_REPL = new Set(["watch", "adopt"]);
export const QUIT = ["quit", "exit"];
const LOOKING = "help status tools review generations checkpoints diff show logs sessions models usage".split(" ");
const LIKE_THE_AGENT = "call try test new propose".split(" ");

// Boundary: piped text -> rho's commands. It may be a stranger's, such as a bug report with `/policy all` on a line.
/** From a pipe, a command may only look, or do what the agent could. */
export const mayRun = ({ terminal, flags }: Cli, name: string): boolean =>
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

export async function runCommand(app: App, cli: Cli, line: string): Promise<void> {
  const args = wordsOf(line.slice(1));
  const [name = ""] = args;
  if (NOT_IN_REPL.has(name)) throw usage(`/${name} doesn't run in here.`, `Quit, and run \`rho ${name}\`.`);
  if (!mayRun(cli, name)) {
    throw usage(
      `/${name} doesn't run from a pipe.`,
      "Run it as a command of its own. If it is the start of a prompt, pass `--prompt-file -`.",
    );
  }
  const program = cli
    .createProgram()
    .usage(
      "is the agent. Start a line with / to run one of these commands, or /quit. While it works, a line steers it.",
    );
  await runProgram(program, args, cli);
  const own = line === "/help" ? app.slashCommands() : [];
  const rows = own.map(({ name, description }) => [name, description]);
  if (own.length > 0) cli.terminal.print(["", "This project's prompts:", indent(table(rows))]);
}
