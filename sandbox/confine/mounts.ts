// Adds mounts that sandbox-runtime has no setting for to the bubblewrap command line that it generates.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { isWithin } from "../../base/paths.ts";
import type { Job } from "./job.ts";

/** sandbox-runtime puts this right after its last mount. */
const AFTER_MOUNTS = "--unshare-pid";
/** When the mounts are too many for a command line, sandbox-runtime puts this word, then a file that lists them. */
const BEFORE_MOUNTS_FILE = "srt-args";

/** A writable folder to show in place of another. What sandbox-runtime mounts inside `place` stays. */
export interface Cover {
  source: string;
  place: string;
  /** Paths inside `place` that show the real thing, read-only. */
  readOnly?: string[];
  /** Folders inside `place` that are empty and read-only. */
  empty?: string[];
}

export interface ExtraMounts {
  /** The folder to mount at `/dev/shm`, which would otherwise be memory that no process is charged for. */
  sharedMemory: string;
  /** For each of these files, the copy that is read in its place. */
  copies: Map<string, string>;
  /** Leaves the empty `/tmp` writable. */
  scratchTmp?: boolean;
  /** A cover must come after those that contain it. */
  covers: Cover[];
}

/** A bubblewrap option and its arguments. The last is where the mount appears. */
type Mount = string[];

const ARGUMENTS = new Map([
  ["--bind", 2],
  ["--ro-bind", 2],
  ["--tmpfs", 1],
  ["--dev", 1],
]);

const splitAtNuls = (text: string): string[] => text.split("\0").slice(0, -1);
const findPlace = (mount: Mount): string => mount.at(-1) ?? "";

const parseMounts = (words: string[]): Mount[] =>
  words.flatMap((word, index) => {
    const count = ARGUMENTS.get(word);
    return count ? [words.slice(index, index + count + 1)] : [];
  });

/** Finds the folders whose last mount is an empty file system. */
function findEmptyFolders(mounts: Mount[]): string[] {
  let folders: string[] = [];
  for (const mount of mounts) {
    folders = folders.filter((folder) => !isWithin(findPlace(mount), folder));
    if (mount.length === 2) folders.push(findPlace(mount));
  }
  return folders;
}

/** A mount hides all earlier ones inside it, so those are made again: they hide keys and keep paths read-only. */
function mountCover({ source, place, readOnly = [], empty = [] }: Cover, earlier: Mount[]): Mount[] {
  const visible = earlier.slice(earlier.findLastIndex((mount) => isWithin(findPlace(mount), place)) + 1);
  return [
    ["--bind", source, place],
    ...readOnly.map((path) => ["--ro-bind", path, path]),
    ...empty.map((path) => ["--tmpfs", path]),
    ...visible.filter((mount) => isWithin(place, findPlace(mount))),
  ];
}

/** Splits sandbox-runtime's shell `line` into arguments. */
export function splitCommandLine(bash: string, line: string): Job["argv"] {
  const split = execFileSync(bash, ["--norc", "-c", `printf '%s\\0' ${line}`], { env: {}, encoding: "utf8" });
  const [program, ...args] = splitAtNuls(split);
  if (program && args.includes(AFTER_MOUNTS)) return [program, ...args];
  throw new Error("sandbox-runtime made a command line that rho doesn't know");
}

/** Whether the command reads its mounts from a file of the watchdog's, which no other user namespace can open. */
export const hasMountsFile = (argv: Job["argv"]): boolean => argv[3] === BEFORE_MOUNTS_FILE;

/**
 * Adds `wanted` to sandbox-runtime's command. It also makes each hidden folder read-only: those are empty file systems
 * in memory, where a write would seem to succeed and then be lost.
 */
export function addExtraMounts(argv: Job["argv"], wanted: ExtraMounts): Job["argv"] {
  const { sharedMemory, copies, scratchTmp, covers } = wanted;
  const [program, ...args] = argv;
  const end = args.indexOf(AFTER_MOUNTS);
  const inFile = hasMountsFile(argv) ? splitAtNuls(readFileSync(argv[4] ?? "", "utf8")) : [];
  const mounts = parseMounts([...inFile, ...args.slice(0, end)]);
  const given = mounts.length;
  for (const cover of covers) mounts.push(...mountCover(cover, mounts));
  const extra = [
    ...mounts.slice(given).flat(),
    ...["--bind", sharedMemory, "/dev/shm"],
    ...[...copies].flatMap(([original, copy]) => ["--ro-bind", copy, original]),
    ...findEmptyFolders(mounts).flatMap((folder) => (scratchTmp && folder === "/tmp" ? [] : ["--remount-ro", folder])),
  ];
  return [program, ...args.toSpliced(end, 0, ...extra)];
}
