import { existsSync, readdirSync, readFileSync } from "node:fs";
import { codeOf } from "../../kernel/errors.ts";

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // It has ended.
  }
}

export function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

/** Ends the process group that `leader` started, if anything is left of it. */
export const killGroup = (leader: number): void => signal(-leader, "SIGKILL");

/**
 * With no namespace to end, a program's processes are known by their session, their parent, or a variable that they
 * inherited and that no other process has. Each is stopped first, so that none forks while they are sought.
 */
export function killTree(leader: number, variable: string): void {
  const found = new Set<number>();
  const belongs = (pid: number): boolean => {
    try {
      const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
      const [, parent, , session] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
      if (Number(session) === leader || found.has(Number(parent))) return true;
      return readFileSync(`/proc/${pid}/environ`, "utf8").split("\0").includes(variable);
    } catch {
      return false; // It has ended, or is another user's.
    }
  };
  for (let before = -1; found.size > before && existsSync("/proc/self/stat"); ) {
    before = found.size;
    for (const pid of readdirSync("/proc").map(Number)) {
      if (!pid || found.has(pid) || !belongs(pid)) continue;
      found.add(pid);
      signal(pid, "SIGSTOP");
    }
  }
  for (const pid of found) signal(pid, "SIGKILL");
  killGroup(leader);
}
