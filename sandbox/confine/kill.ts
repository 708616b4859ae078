import { errorCode } from "../../base/errors.ts";
import { succeeds } from "../../base/fallback.ts";
import type { ProcessTree } from "./processes.ts";

/** False if the process has ended. */
const signal = (pid: number, name: NodeJS.Signals): boolean => succeeds(() => process.kill(pid, name));

export function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "EPERM";
  }
}

/** Ends the process group that `leader` started, if anything is left of it. */
export const killGroup = (leader: number): void => void signal(-leader, "SIGKILL");

/** For a program with no namespace to end. Each process is stopped first, so that none forks while they are sought. */
export function killTree(leader: number, tree: ProcessTree): void {
  const found = new Set<number>();
  for (let before = -1; found.size > before; ) {
    before = found.size;
    for (const pid of new Set(tree.list()).difference(found)) {
      found.add(pid);
      signal(pid, "SIGSTOP");
    }
  }
  for (const pid of found) signal(pid, "SIGKILL");
  killGroup(leader);
}
