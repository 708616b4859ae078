// Recognizes a project's own SQLite databases, and finds who has one open.
import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { basename } from "node:path";
import { orUndefined } from "../fallback.ts";
import { readStart } from "../files.ts";
import { findProgram } from "../paths.ts";

const HEADER = "SQLite format 3\0";
const SMALLEST_PAGE_BYTES = 512;

export function hasDatabaseHeader(path: fs.PathLike, size: number): boolean {
  if (size === 0 || size % SMALLEST_PAGE_BYTES !== 0) return false;
  const flags = fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK;
  // A file that can't be read can't be copied either.
  return orUndefined(() => readStart(path, HEADER.length, flags))?.toString("latin1") === HEADER;
}

/** Finds a process that has the file open, and describes it, as in "Process 12 (node)". */
export function findHolder(path: string, root: string): string | undefined {
  if (process.platform !== "linux") {
    const lsof = findProgram("lsof", process.env, root);
    const pid = lsof && spawnSync(lsof, ["-t", "--", path], { encoding: "utf8" }).stdout.split("\n")[0];
    return pid ? `Process ${pid}` : undefined;
  }
  // Skips processes that can't be inspected: another user's, or one that has just ended.
  const holds = (pid: string): boolean | undefined =>
    orUndefined(() => fs.readdirSync(`/proc/${pid}/fd`))?.some(
      (fd) => orUndefined(() => fs.readlinkSync(`/proc/${pid}/fd/${fd}`)) === path,
    );
  const pid = fs.readdirSync("/proc").find((name) => /^\d+$/.test(name) && holds(name));
  return pid && `Process ${pid} (${basename(orUndefined(() => fs.readlinkSync(`/proc/${pid}/exe`)) ?? "ended")})`;
}
