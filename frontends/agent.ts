// `rho` with no command: picks the front end that the agent runs in.

import { readPrompt } from "./cli/agent/input.ts";
import { runOnce, runRepl } from "./cli/agent/run.ts";
import { type Cli, usage } from "./shared/command-line/cli.ts";
import { printWarnings } from "./shared/command-line/watch.ts";

export async function runAgent(cli: Cli, argument: string | undefined): Promise<void> {
  const prompt = await readPrompt(cli, argument);
  if (prompt === undefined && !cli.isForPeople) {
    throw usage("JSON output needs a command or a prompt.", "`rho --help` lists the commands.");
  }
  const service = await cli.service({ agent: true });
  if (prompt === undefined && cli.terminal.interactive && !cli.flags.plain && process.env.TERM !== "dumb")
    return (await import("./tui/tui.ts")).runInterface(service, cli);
  printWarnings(service, cli);
  await (prompt === undefined ? runRepl(service, cli) : runOnce(service, cli, prompt));
}
