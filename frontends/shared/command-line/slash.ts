// Runs a CLI command that is typed in a chat, so that `/status` does what `rho status` does.
import type { CommandInfo } from "../../../app/chat/commands.ts";
import { cyan, lines, type Text, t, yellow } from "../text.ts";
import { type Cli, usage } from "./cli.ts";
import { runProgram } from "./commands.ts";

/** A chat already watches the plugins folder, and the others need the terminal or the project to themselves. */
export const NOT_IN_CHAT: string[] = ["watch", "adopt", "mcp", "console", "loop", "autoresearch"];
export const QUIT: string[] = ["quit", "exit"];
const READ_ONLY = "help status tools review generations checkpoints diff show logs sessions models usage".split(" ");
const OPEN_TO_AGENT = "call try test new propose".split(" ");

// Boundary: piped text -> rho's commands. A piped bug report could hold a line such as `/policy all`.
/** Piped input may only run commands that change nothing, or that do what the agent could do anyway. */
export const mayRun = ({ terminal, flags }: Cli, name: string): boolean =>
  terminal.interactive || [...QUIT, ...READ_ONLY, ...(flags.tools ? [] : OPEN_TO_AGENT)].includes(name);

export const listCommands = (cli: Cli): CommandInfo[] => [
  ...[...QUIT, "help"].map((name) => ({ name, description: "" })),
  ...cli.frontEnds
    .createProgram(cli)
    .commands.map((command) => ({ name: command.name(), description: command.description() })),
];

/** Splits at spaces outside quotes. JSON needs no quotes: everything from `{` to the end is one word. */
const splitWords = (line: string): string[] =>
  [...line.matchAll(/"([^"]*)"|'([^']*)'|(\{.*)|(\S+)/gs)].map((match) => match.slice(1).join(""));

export const noModelView = (problem: string): Text =>
  lines(
    yellow(problem),
    t`Without a model, ${cyan("/demo")} shows rho at work, and you can write plugins yourself:`,
    t`${cyan("/new hello")}, ${cyan("/propose")}, ${cyan("/approve")} and ${cyan("/call hello")}. /help lists the rest.`,
  );

export async function runCommand(cli: Cli, command: string, rest = ""): Promise<void> {
  const [name = "", ...args] = splitWords(`${command} ${rest}`);
  if (NOT_IN_CHAT.includes(name)) throw usage(`/${name} doesn't run in here.`, `Quit, and run \`rho ${name}\`.`);
  if (!mayRun(cli, name)) {
    throw usage(
      `/${name} doesn't run from a pipe.`,
      "Run it as a command of its own. If it is the start of a prompt, pass `--prompt-file -`.",
    );
  }
  const summary =
    "is the agent. Start a line with / to run one of these commands, or /quit. While it works, a line steers it.";
  await runProgram(cli.frontEnds.createProgram(cli).usage(summary), [name, ...args], cli);
}
