// Gathers the commands of every front end into the `rho` program. Every run loads the files imported here, so they only
// declare commands, and load the service and the views with `import()`.
import { Command } from "commander";
import { auditCommands } from "./cli/commands/audit.ts";
import { historyCommands } from "./cli/commands/history.ts";
import { hostCommands } from "./cli/commands/hosts.ts";
import { maintenanceCommands } from "./cli/commands/maintenance.ts";
import { modelCommands } from "./cli/commands/models.ts";
import { projectCommands } from "./cli/commands/project.ts";
import { secretCommands } from "./cli/commands/secrets.ts";
import { sessionCommands } from "./cli/commands/sessions.ts";
import { setUpCommands } from "./cli/commands/set-up.ts";
import { toolCommands } from "./cli/commands/tools.ts";
import { unattendedCommands } from "./cli/commands/unattended.ts";
import { undoCommands } from "./cli/commands/undo.ts";
import { consoleCommands } from "./console/command.ts";
import { mcpCommands } from "./mcp/command.ts";
import type { Cli } from "./shared/command-line/cli.ts";
import type { Commands } from "./shared/command-line/commands.ts";
import { block } from "./shared/text.ts";
import { screenCommands } from "./tui/screen-command.ts";

const GROUPS: [string, Commands[]][] = [
  ["From a file to a tool:", [toolCommands, screenCommands]],
  ["In a browser, and in other agents:", [consoleCommands, mcpCommands]],
  ["Unattended:", [unattendedCommands]],
  ["History:", [undoCommands, historyCommands, auditCommands, sessionCommands]],
  ["Models:", [modelCommands]],
  ["Upkeep:", [secretCommands, maintenanceCommands, hostCommands, projectCommands]],
  ["Set-up:", [setUpCommands]],
];

/** Declares the commands only. main.ts adds the global flags, which a chat's slash commands don't take. */
export function createProgram(cli: Cli): Command {
  const program = new Command("rho").exitOverride().configureOutput({
    writeOut: (text) => cli.terminal.stream(block(text)),
    writeErr: (text) => cli.terminal.stream(block(text), process.stderr),
    outputError: () => undefined, // Commander also throws the error, and `runProgram` reports it.
    getOutHasColors: () => false,
  });
  for (const [heading, groups] of GROUPS) {
    program.commandsGroup(heading);
    for (const add of groups) add(program, cli);
  }
  return program;
}
