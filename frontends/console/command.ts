import { portNumber } from "../shared/command-line/arguments.ts";
import type { Commands } from "../shared/command-line/commands.ts";

export const consoleCommands: Commands = (program, cli) => {
  program
    .command("console")
    .description("review, inspect and chat in a browser; it takes the agent's flags")
    .option("--port <port>", "on 127.0.0.1 (default: any that is free)", portNumber)
    .option("--no-open", "only print its address")
    .action(async (flags: { port?: number; open: boolean }) => (await import("./run.ts")).runConsole(cli, flags));
};
