// What /proc tells of processes. Where there is none, no process has descendants.
import { existsSync, readFileSync } from "node:fs";

export function procFile(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return ""; // It has ended.
  }
}

const statOf = (pid) =>
  procFile(pid, "stat")
    .replace(/^.*\) /, "")
    .split(" ");
export const isRunning = (pid) => existsSync(`/proc/${pid}`) && !["", "Z", "X"].includes(statOf(pid)[0]);
export const isStopped = (pid) => statOf(pid)[0] === "T";
export const cpuTicks = (pid) => Number(statOf(pid)[11] ?? 0) + Number(statOf(pid)[12] ?? 0);

export const descendants = (pid = process.pid) =>
  (procFile(pid, `task/${pid}/children`).match(/\d+/g) ?? [])
    .map(Number)
    .flatMap((child) => [child, ...descendants(child)]);

/** The worker processes under a host, without bubblewrap's own. */
export const workersOf = (pid = process.pid) =>
  descendants(pid).filter(
    (child) => /^[^\0]*node\0.*worker\.cjs/s.test(procFile(child, "cmdline")) && isRunning(child),
  );
