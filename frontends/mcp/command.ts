import { portNumber, repeated } from "../shared/command-line/arguments.ts";
import type { Commands } from "../shared/command-line/commands.ts";
import { addInstall } from "./install/command.ts";
import type { ServeFlags } from "./run.ts";

export const mcpCommands: Commands = (program, cli) => {
  const mcp = program
    .command("mcp")
    .description("serve the plugins' tools, and those that write more, to another agent")
    .option("--fixed-tools", "list only tools that never change; plugins are reached through call_tool")
    .option("--frozen", "serve the active generation alone: no authoring and no watching")
    .option("--no-ask", "never ask in the client; a proposal waits for `rho approve`")
    .option("--http", "serve Streamable HTTP with a bearer token, in place of stdio")
    .option("--host <address>", "with --http: where to listen (default: 127.0.0.1)")
    .option("--port <port>", "with --http: 0 takes any that is free (default: 7460)", portNumber)
    .option("--allow-host <name>", "with --http: a name by which it is reached; may be repeated", repeated)
    .action(async (flags: ServeFlags) => (await import("./run.ts")).runMcp(cli, flags));
  addInstall(mcp, cli);
};
