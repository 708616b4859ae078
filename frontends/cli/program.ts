import { Command, CommanderError } from "commander";
import { block } from "../shared/text.ts";
import { addCommands } from "./commands/add.ts";
import { auditCommands } from "./commands/audit.ts";
import { callCommands } from "./commands/call.ts";
import { consoleCommands } from "./commands/console.ts";
import { historyCommands } from "./commands/history.ts";
import { hostCommands } from "./commands/hosts.ts";
import { mcpCommands } from "./commands/mcp.ts";
import { modelCommands } from "./commands/models.ts";
import { projectCommands } from "./commands/project.ts";
import { proposalCommands } from "./commands/proposals.ts";
import { screenCommands } from "./commands/screens.ts";
import { sessionCommands } from "./commands/sessions.ts";
import { setUpCommands } from "./commands/set-up.ts";
import { trialCommands } from "./commands/trials.ts";
import { unattendedCommands } from "./commands/unattended.ts";
import { undoCommands } from "./commands/undo.ts";
import { upkeepCommands } from "./commands/upkeep.ts";
import { type Session, usage } from "./session.ts";

/** Adds some commands. Each imports what is heavy only when it runs. */
export type Commands = (program: Command, session: Session) => void;

const GROUPS: [string, Commands[]][] = [
  ["From a file to a tool:", [trialCommands, proposalCommands, callCommands, screenCommands]],
  ["In a browser, and in other agents:", [consoleCommands, mcpCommands]],
  ["Unattended:", [unattendedCommands]],
  ["History:", [undoCommands, historyCommands, auditCommands, sessionCommands]],
  ["Models:", [modelCommands]],
  ["Upkeep:", [upkeepCommands, hostCommands, projectCommands]],
  ["Set-up:", [setUpCommands, addCommands]],
];

/** The commands, without the flags that belong to the whole process. */
export function createProgram(session: Session): Command {
  const program = new Command("rho").exitOverride().configureOutput({
    writeOut: (text) => session.terminal.stream(block(text)),
    writeErr: (text) => session.terminal.stream(block(text), process.stderr),
    outputError: () => undefined, // It is thrown too, and reported like any other.
    getOutHasColors: () => false,
  });
  for (const [heading, groups] of GROUPS) {
    program.commandsGroup(heading);
    for (const add of groups) add(program, session);
  }
  return program;
}

/** Runs one command line. Whatever fails is reported, and sets the session's status. */
export async function runProgram(program: Command, args: string[], session: Session): Promise<void> {
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) return session.fail(error);
    if (error.exitCode === 0) return;
    const problem =
      error.code === "commander.help" ? "Name one of those commands" : error.message.replace(/^error: /, "");
    const sentence = problem
      .replace(/^(unknown option '--[^=]*)=.*'/, "$1'") // Its value may be a key.
      .replace(/^./, (first) => first.toUpperCase())
      .replace(/\.?(\n|$)/, ". ")
      .trim();
    session.fail(usage(sentence, "`--help` lists what can be given."));
  }
}
