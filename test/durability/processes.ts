// Finds all that a program started, even once it is dead and its children have other parents and no environment.
import { randomInt } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";

/** Linux doesn't enforce the limit on file locks, and every descendant inherits it, so it serves as a family's name. */
export function family() {
  const name = randomInt(1e8, 1e9);
  const limit = new RegExp(`^Max file locks +${name} `, "m");
  return {
    command: (...words: string[]) => ["prlimit", `--locks=${name}`, ...words],
    /** The living. */
    members: () =>
      readdirSync("/proc")
        .filter((pid) => /^\d+$/.test(pid))
        .flatMap((pid) => {
          try {
            if (!limit.test(readFileSync(`/proc/${pid}/limits`, "utf8"))) return [];
            const residentKb = /^VmRSS:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
            if (residentKb === undefined) return []; // A zombie.
            const command = readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ");
            const handles = readdirSync(`/proc/${pid}/fd`).length;
            return [{ pid: Number(pid), command, handles, residentMb: Number(residentKb) / 1024 }];
          } catch {
            return []; // It has just ended.
          }
        }),
  };
}
