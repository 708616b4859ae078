import { existsSync, readdirSync, readFileSync } from "node:fs";
import { killGroup, sendSignal } from "../../base/processes.ts";

/** Finds one program's processes in /proc: by their session, their parent, or an inherited environment variable. */
export class ProcessTree {
  readonly #leader: number;
  readonly #variable: string | undefined;
  /** Whether each process in the last listing belongs to the program, so that only new ones are read. */
  #known = new Map<number, boolean>();

  /** `variable` is a `NAME=value` unique to the program, to find its orphans. A PID namespace has none to find. */
  constructor(leader: number, variable?: string) {
    this.#leader = leader;
    this.#variable = variable;
  }

  /** Lists the program's process ids. The list is empty where there is no /proc. */
  list(): number[] {
    if (!existsSync("/proc/self/stat")) return [];
    const pids = readdirSync("/proc").map(Number).filter(Boolean);
    this.#known = new Map(pids.map((pid) => [pid, this.#belongs(pid)]));
    return pids.filter((pid) => this.#known.get(pid));
  }

  /** Kills a program that has no PID namespace. Each process is stopped first, so that none forks during the search. */
  kill(): void {
    const found = new Set<number>();
    for (let before = -1; found.size > before; ) {
      before = found.size;
      for (const pid of new Set(this.list()).difference(found)) {
        found.add(pid);
        sendSignal(pid, "SIGSTOP");
      }
    }
    for (const pid of found) sendSignal(pid, "SIGKILL");
    killGroup(this.#leader);
  }

  #belongs(pid: number): boolean {
    if (!this.#known.has(pid)) this.#known.set(pid, this.#read(pid));
    return this.#known.get(pid) === true;
  }

  #read(pid: number): boolean {
    try {
      const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
      const [, parent, , session] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
      if (Number(session) === this.#leader || this.#belongs(Number(parent))) return true;
      // If the parent has just ended, this process has a new one, so it is read again.
      if (Number(parent) > 0 && !existsSync(`/proc/${parent}`) && stat !== readFileSync(`/proc/${pid}/stat`, "utf8"))
        return this.#read(pid);
      return !!this.#variable && readFileSync(`/proc/${pid}/environ`, "utf8").split("\0").includes(this.#variable);
    } catch {
      return false; // The process has ended, or is another user's.
    }
  }
}
