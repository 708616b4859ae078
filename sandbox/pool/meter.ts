import { execFile } from "node:child_process";
import { closeSync, openSync, readSync } from "node:fs";
import { KB } from "../../base/bytes.ts";
import { orUndefined } from "../../base/fallback.ts";
import { tryReadText } from "../../base/files.ts";

export interface Usage {
  /** The processor time that all the process's threads have used so far. */
  cpuMs: number;
  /** The process is not running, ready to run, or stopped by a signal. */
  isAsleep: boolean;
}

/** Measures a process's resident memory and processor time, from outside it. */
export interface Meter extends Disposable {
  residentMb(): number;
  usage(): Usage | undefined;
  /** Whether the process has used up a large part of the memory mappings that the system allows it. */
  isShortOfMappings(): boolean;
}

/** /proc counts processor time in hundredths of a second. */
const TICK_MS = 10;
const isAsleep = (state: string): boolean => !/^[RTt]/.test(state);

/** Linux allows 65,530. Each WebAssembly memory and resizable buffer takes some, even if it uses no memory. */
const MAX_MAPPINGS = 16_000;
/** Counting mappings is slow. It takes more processor time and address space than this to add enough of them to matter. */
const RECOUNT_AFTER = { cpuMs: 50, kb: 32 * KB };

const status = Buffer.alloc(4 * KB);

function read(fd: number): string {
  // Reading fails once the process has ended.
  return orUndefined(() => status.toString("latin1", 0, readSync(fd, status, 0, status.length, 0))) ?? "";
}

function createProcMeter(pid: number): Meter {
  const statusFd = openSync(`/proc/${pid}/status`, "r");
  let statFd: number | undefined;
  let lastStatus = read(statusFd);
  const readKb = (field: RegExp): number => Number(field.exec(lastStatus)?.[1] ?? 0);
  function usage(): Usage | undefined {
    statFd ??= orUndefined(() => openSync(`/proc/${pid}/stat`, "r"));
    if (statFd === undefined) return undefined;
    const text = read(statFd);
    const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
    const cpuMs = (Number(fields[11]) + Number(fields[12])) * TICK_MS;
    return Number.isFinite(cpuMs) ? { cpuMs, isAsleep: isAsleep(fields[0] ?? "") } : undefined;
  }
  let counted = { cpuMs: 0, kb: readKb(/VmSize:\s+(\d+)/) };
  return {
    residentMb() {
      lastStatus = read(statusFd);
      return readKb(/VmRSS:\s+(\d+)/) / KB;
    },
    isShortOfMappings() {
      const kb = readKb(/VmSize:\s+(\d+)/);
      if (Math.abs(kb - counted.kb) < RECOUNT_AFTER.kb) return false;
      const cpuMs = usage()?.cpuMs ?? 0;
      if (cpuMs - counted.cpuMs < RECOUNT_AFTER.cpuMs) return false;
      counted = { cpuMs, kb };
      return (tryReadText(`/proc/${pid}/maps`) ?? "").split("\n", MAX_MAPPINGS).length === MAX_MAPPINGS;
    },
    usage,
    [Symbol.dispose]() {
      closeSync(statusFd);
      if (statFd !== undefined) closeSync(statFd);
    },
  };
}

/** For systems without /proc. Each reading returns the last result of `ps`, and runs `ps` again in the background. */
function createPsMeter(pid: number): Meter {
  let lastMb = 0;
  let lastUsage: Usage | undefined;
  let asking = false;
  return {
    residentMb() {
      if (!asking) {
        asking = true;
        execFile("/bin/ps", ["-o", "rss=", "-o", "time=", "-o", "state=", "-p", String(pid)], (_error, stdout) => {
          const [residentKb, time = "", state] = stdout.trim().split(/\s+/);
          const seconds = time.split(":").reduce((sum, part) => sum * 60 + Number(part), 0);
          lastMb = Number(residentKb) / KB || 0;
          lastUsage =
            state && Number.isFinite(seconds) ? { cpuMs: seconds * 1000, isAsleep: isAsleep(state) } : undefined;
          asking = false;
        });
      }
      return lastMb;
    },
    usage: () => lastUsage,
    isShortOfMappings: () => false,
    [Symbol.dispose]: () => undefined,
  };
}

export const createMeter: (pid: number) => Meter = process.platform === "linux" ? createProcMeter : createPsMeter;
