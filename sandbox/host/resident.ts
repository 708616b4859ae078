import { execFile } from "node:child_process";
import { closeSync, openSync, readSync } from "node:fs";
import { KB } from "../limits.ts";

/** Tells a process's resident memory, from outside it. */
export interface Meter extends Disposable {
  residentMb(): number;
}

const status = Buffer.alloc(4 * KB);

function procMeter(pid: number): Meter {
  const fd = openSync(`/proc/${pid}/status`, "r");
  return {
    residentMb() {
      try {
        const text = status.toString("latin1", 0, readSync(fd, status, 0, status.length, 0));
        return Number(/VmRSS:\s+(\d+)/.exec(text)?.[1] ?? 0) / KB;
      } catch {
        return 0; // It has just ended.
      }
    },
    [Symbol.dispose]: () => closeSync(fd),
  };
}

/** Without /proc, each reading is the one that `ps` gave last, and asks for the next. */
function psMeter(pid: number): Meter {
  let lastMb = 0;
  let asking = false;
  return {
    residentMb() {
      if (!asking) {
        asking = true;
        execFile("/bin/ps", ["-o", "rss=", "-p", String(pid)], (_error, stdout) => {
          lastMb = Number(stdout) / KB || 0;
          asking = false;
        });
      }
      return lastMb;
    },
    [Symbol.dispose]: () => undefined,
  };
}

export const meter: (pid: number) => Meter = process.platform === "linux" ? procMeter : psMeter;
