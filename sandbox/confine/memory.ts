// Limits the memory of a program and all that it starts. A limit on address space would break V8, Go and the JVM, which
// reserve far more than they use, and few users may create a cgroup. The watchdog therefore polls usage.

import { execFileSync } from "node:child_process";
import { KB } from "../../base/bytes.ts";
import { RhoError } from "../../base/errors.ts";
import { tryReadText } from "../../base/files.ts";
import { MAX, PROGRAM_MEMORY_FACTOR, programMemoryMb } from "../limits.ts";
import type { ProcessTree } from "./processes.ts";

const READ_EVERY_MS = process.platform === "linux" ? 20 : 200;
/** The /proc fields that count as memory in use. File pages are left out, since the system can reclaim them. */
const RESIDENT = /^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)/gm;
/** Like `RESIDENT`, but a shared page is divided among the processes that share it. These are slow to read. */
const PROPORTIONAL = /^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)/gm;

/** Returns undefined if the process has ended, or its file can't be read. */
function readMb(file: string, fields: RegExp): number | undefined {
  const sizes = [...(tryReadText(file) ?? "").matchAll(fields)].map(([, size]) => Number(size) / KB);
  return sizes.length === 3 ? sum(sizes) : undefined;
}

const sum = (sizes: number[]): number => sizes.reduce((total, size) => total + size, 0);
const residentMb = (pid: number): number => readMb(`/proc/${pid}/status`, RESIDENT) ?? 0;
const proportionalMb = (pid: number): number => readMb(`/proc/${pid}/smaps_rollup`, PROPORTIONAL) ?? residentMb(pid);

/** Measures the program's process group, for systems without /proc. */
function groupMb(leader: number): number {
  const rows = execFileSync("/bin/ps", ["-axo", "pgid=,rss="], { encoding: "utf8" }).matchAll(/(\d+) +(\d+)/g);
  return sum([...rows].map(([, group, size]) => (Number(group) === leader ? Number(size) / KB : 0)));
}

function isOver(limitMb: number, leader: number, tree: ProcessTree): boolean {
  if (process.platform !== "linux") return groupMb(leader) > limitMb;
  const pids = tree.list();
  const sizes = pids.map(residentMb);
  if (sum(sizes) <= limitMb) return false;
  // The sum counts pages shared after a fork once for each process, so the slower, exact measure must confirm it.
  return sizes.some((size) => size > limitMb) || sum(pids.map(proportionalMb)) > limitMb;
}

function overLimit(limitMb: number): RhoError {
  const canRaise = limitMb < programMemoryMb(MAX.memoryMb);
  const raise = `, or raise limits.memoryMb above ${limitMb / PROGRAM_MEMORY_FACTOR}: a program gets ${PROGRAM_MEMORY_FACTOR} times that`;
  return new RhoError("memory", {
    problem: `The program and those that it started used more than ${limitMb} MB of memory, and were killed.`,
    remedy: `Give it less to do at once${canRaise ? raise : ""}.`,
  });
}

/** Calls `onFailure` when the program is over its limit, or can't be measured. */
export function watchMemory(
  limitMb: number,
  leader: number,
  tree: ProcessTree,
  onFailure: (error: unknown) => void,
): Disposable {
  return setInterval(() => {
    try {
      if (isOver(limitMb, leader, tree)) onFailure(overLimit(limitMb));
    } catch (error) {
      onFailure(error);
    }
  }, READ_EVERY_MS);
}
