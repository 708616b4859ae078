// A plugin may hand a secret that it holds to its program, as a variable or as input, but not on the command line.
import { denied } from "../../../base/errors.ts";
import { isShellName } from "../../confine/environment.ts";
import { LeakCheck } from "../secrets/leaks.ts";
import type { Command } from "./command.ts";

const REMEDY =
  "Pass it in the `env` option of node:child_process, or as input. For psql, give a URL with no password and `env: { PGPASSWORD: value }`. Others read MYSQL_PWD, REDISCLI_AUTH, or stdin, as `curl --config -` does.";

// Boundary: plugin -> machine. Every user can read a process's arguments, but only its owner can read its variables.
export function requireCleanCommandLine(command: Command, held: ReadonlyMap<string, string>): void {
  if (held.size === 0) return;
  const leaks = new LeakCheck([...held.keys()], held);
  // A variable that the shell can't set becomes an argument of `env`.
  const variables = Object.entries(command.env ?? {}).flatMap(([name, value]) =>
    isShellName(name) ? [name] : [name, value],
  );
  for (const word of [command.program, ...command.args, command.cwd ?? "", ...variables]) {
    const name = leaks.find(Buffer.from(word));
    if (!name) continue;
    const problem = `The command line holds the value of the secret ${name}, which every user of this machine could read in its list of processes.`;
    throw denied(problem, REMEDY);
  }
}
