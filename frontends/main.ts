// The entry point of `rho`. It sets up the global flags and signals, and tells a prompt from a command.

import { type Command, Option } from "commander";
import { errorCode } from "../base/errors.ts";
import { rhoVersion } from "../base/installation.ts";
import { clip } from "../base/text.ts";
import { createAgentOptions } from "./cli/agent/flags.ts";
import { createProgram } from "./program.ts";
import { POLICIES } from "./shared/command-line/arguments.ts";
import { Cli, usage } from "./shared/command-line/cli.ts";
import { runProgram } from "./shared/command-line/commands.ts";
import { JsonStream } from "./shared/command-line/json-stream.ts";

const APPROVE_HELP = "for the agent, watch, mcp and console: approve what is saved by a policy";
const SIGNAL_STATUSES = { SIGINT: 130, SIGTERM: 143, SIGHUP: 129 };

function addFlags(program: Command, cli: Cli): void {
  program
    .description("An agent writes its own tools. rho checks them, shows you what they do, and runs them in a sandbox.")
    .usage('[options] ["PROMPT" | COMMAND]')
    .version(rhoVersion())
    .option("-C, --directory <dir>", "run as if started in this folder")
    .option("--json", "print the result as one JSON object")
    .option("--plugins <dir>", "the plugins folder, if it is not .rho/plugins")
    .option("--safe", "safe mode, for this run alone")
    .option("--unconfined", "run commands and programs without asking, where they can't be confined")
    .addOption(new Option("--approve <policy>", APPROVE_HELP).choices(POLICIES))
    .configureHelp({ showGlobalOptions: false })
    .helpCommand(true);
  const agentOptions = createAgentOptions();
  for (const option of agentOptions) program.addOption(option);
  program.hook("preAction", (_, command) => {
    cli.flags = program.opts();
    const name = command.name();
    if (command === program || ["loop", "autoresearch"].includes(name)) return;
    const stray = agentOptions.find((option) => option.attributeName() in cli.flags);
    if (stray && !["doctor", "console"].includes(name))
      throw usage(`${stray.long} is for the agent, not for \`rho ${name}\`.`, "Leave it out.");
    if (cli.flags.approve && !["watch", "mcp", "console"].includes(name)) {
      throw usage(
        "--approve is for the agent, `rho watch`, `rho mcp` and `rho console`.",
        "Use `rho approve`, or set a standing policy with `rho policy`.",
      );
    }
  });
}

/** Matches what can't be a command's name: several words, `/NAME`, or non-Latin text (Chinese has no spaces). */
const PROMPT = /\S\s+\S|^\/[^/]+$|(?!\p{Script=Latin})\p{L}/u;

/** The prompt is a lone argument that matches `PROMPT`, or the words after `--`. Throws for a mistyped command. */
function findPrompt(operands: string[], afterDashes: string[]): string | undefined {
  const [first, ...rest] = operands;
  if (first === undefined) return afterDashes.length > 0 ? afterDashes.join(" ") : undefined;
  if (rest.length + afterDashes.length === 0 && PROMPT.test(first)) return first;
  throw usage(
    `There is no command ${JSON.stringify(clip(first, 60))}.`,
    "`rho --help` lists them. To prompt the agent, put the whole prompt in quotes, or write `rho -- WORD`.",
  );
}

/** Whether some argument is neither a flag nor a flag's value. */
function hasOperand({ options }: Command, args: string[]): boolean {
  const takesValue = (arg?: string): boolean =>
    options.some(({ required, short, long }) => required && arg !== undefined && (arg === short || arg === long));
  return args.some((arg, index) => !arg.startsWith("-") && !takesValue(args[index - 1]));
}

export async function main(args: string[]): Promise<void> {
  const cli: Cli = new Cli({
    createProgram,
    serveTools: async (socket, agent) =>
      (await import("./mcp/driven-agent.ts")).serveDrivenAgent(await cli.service(), socket, agent),
  });
  let signalStatus: number | undefined;
  for (const [name, status] of Object.entries(SIGNAL_STATUSES)) {
    process.on(name, () => {
      signalStatus = status;
      if (name === "SIGINT") cli.interrupt();
      else cli.quit();
    });
  }
  // Any error on stdout ends the run. It is reported unless the reader just left, as `head` or a closed terminal does.
  process.stdout.on("error", () => cli.quit());
  process.stderr.on("error", () => undefined); // `rho mcp` must keep serving if its client closes stderr.
  process.stdout.once("error", (error) => {
    if (errorCode(error) === "EPIPE" || process.stdout.isTTY) return;
    process.stderr.write(`io_error: The result could not be written: ${error.message}\n`);
    process.once("exit", () => {
      process.exitCode = 1;
    });
  });

  const program = createProgram(cli);
  const dashes = args.includes("--") ? args.indexOf("--") : args.length;
  // The output format is read before parsing, so that a parse error is also reported in that format.
  cli.flags.json = args.slice(0, dashes).includes("--json");
  if (/\0--output-format[\0=]stream-json\0/.test(`\0${args.slice(0, dashes).join("\0")}\0`)) {
    cli.stream = new JsonStream(cli.terminal);
    // The stream must end with a `complete` line, even if a second Ctrl-C or a crash ends the process early.
    process.once("exit", (status) => {
      const error = { code: signalStatus ? "cancelled" : "internal", message: "rho ended before the run did." };
      if (status !== 0) cli.stream?.complete({ ok: false, error });
    });
  }
  addFlags(program, cli);
  const hasCommand = hasOperand(program, args.slice(0, dashes));
  program.argument("[prompt...]").action(async (operands: string[]) => {
    const prompt = findPrompt(operands, hasCommand ? [] : args.slice(dashes + 1));
    await (await import("./agent.ts")).runAgent(cli, prompt);
  });
  await runProgram(program, hasCommand ? args : args.slice(0, dashes), cli);
  await cli[Symbol.asyncDispose]().catch((error) => cli.notice(`rho did not close cleanly: ${error}`));
  process.exitCode = cli.status !== 0 && cli.signal.aborted ? (signalStatus ?? 130) : cli.status;
}
