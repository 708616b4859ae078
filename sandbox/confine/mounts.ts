// Adds mounts that sandbox-runtime has no setting for to the bubblewrap command line that it generates.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { isWithin } from "../../base/paths.ts";
import type { Job } from "./job.ts";

/** sandbox-runtime puts this right after its last mount. */
const AFTER_MOUNTS = "--unshare-pid";
/** When the mounts are too many for a command line, sandbox-runtime puts this word, then a file that lists them. */
const BEFORE_MOUNTS_FILE = "srt-args";

export interface ExtraMounts {
  /** The folder to mount at `/dev/shm`, which would otherwise be memory that no process is charged for. */
  sharedMemory: string;
  /** For each of these files, the copy that is read in its place. */
  copies: Map<string, string>;
  /** Leaves the empty `/tmp` writable. */
  scratchTmp?: boolean;
}

const splitAtNuls = (text: string): string[] => text.split("\0").slice(0, -1);

/** Finds the folders whose last mount is an empty file system. */
function findEmptyFolders(words: string[]): string[] {
  let folders: string[] = [];
  for (const [index, word] of words.entries()) {
    const isEmpty = word === "--tmpfs" || word === "--dev";
    const place = isEmpty ? words[index + 1] : /^--(ro-)?bind$/.test(word) && words[index + 2];
    if (!place) continue;
    folders = folders.filter((folder) => !isWithin(place, folder));
    if (isEmpty) folders.push(place);
  }
  return folders;
}

/**
 * Splits sandbox-runtime's shell `line` into arguments, and adds `wanted`. It also makes each hidden folder read-only:
 * those are empty file systems in memory, where a write would seem to succeed and then be lost.
 */
export function addExtraMounts(bash: string, line: string, wanted: ExtraMounts): Job["argv"] {
  const { sharedMemory, copies, scratchTmp } = wanted;
  const split = execFileSync(bash, ["--norc", "-c", `printf '%s\\0' ${line}`], { env: {}, encoding: "utf8" });
  const [program, ...args] = splitAtNuls(split);
  const end = args.indexOf(AFTER_MOUNTS);
  if (!program || end < 0) throw new Error("sandbox-runtime made a command line that rho doesn't know");
  const file = args[2] === BEFORE_MOUNTS_FILE && args[3];
  const mounts = [...(file ? splitAtNuls(readFileSync(file, "utf8")) : []), ...args.slice(0, end)];
  const extra = [
    ...["--bind", sharedMemory, "/dev/shm"],
    ...[...copies].flatMap(([original, copy]) => ["--ro-bind", copy, original]),
    ...findEmptyFolders(mounts).flatMap((folder) => (scratchTmp && folder === "/tmp" ? [] : ["--remount-ro", folder])),
  ];
  return [program, ...args.toSpliced(end, 0, ...extra)];
}
