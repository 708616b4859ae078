// How a front end adds commands to `rho`, and how a command line is run.
import { type Command, CommanderError } from "commander";
import { type Cli, usage } from "./cli.ts";

/** Declares a group of commands. Each command loads its service and its views with `import()` when it runs. */
export type Commands = (program: Command, cli: Cli) => void;

/** Runs one command line. Whatever fails is reported, and sets the exit status. */
export async function runProgram(program: Command, args: string[], cli: Cli): Promise<void> {
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) return cli.fail(error);
    if (error.exitCode === 0) return;
    const problem =
      error.code === "commander.help" ? "Name one of those commands" : error.message.replace(/^error: /, "");
    const sentence = problem
      .replace(/^(unknown option '--[^=]*)=.*'/, "$1'") // The option's value may be an API key.
      .replace(/^./, (first) => first.toUpperCase())
      .replace(/\.?(\n|$)/, ". ")
      .trim();
    cli.fail(usage(sentence, "`--help` lists what can be given."));
  }
}
