// Writes a plugin that `rho add` has found into the plugins folder.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { RhoError } from "../../base/errors.ts";
import { listSome } from "../../base/text.ts";
import { snapshotFolder } from "../../sandbox/compile/snapshot.ts";
import { newBackupFolder, type PluginsFolder } from "../propose/folder.ts";
import type { FoundPlugin } from "./find.ts";
import { treeOnDisk } from "./tree.ts";

export interface PlaceResult {
  /** The files that were written. None, if the folder had them already. */
  files: string[];
  /** The folder to which the replaced plugin was moved, if there was one. */
  saved: string | null;
}

const MAX_NAMED = 5;

/** Lists the folder's entries that have this plugin's name. Case is ignored, as some file systems ignore it. */
function findEntriesNamed(folder: string, name: string): string[] {
  const fold = (text: string): string => text.normalize("NFC").toLowerCase();
  const taken = ["", ".ts", ".js"].map((end) => fold(name + end));
  return existsSync(folder) ? readdirSync(folder).filter((entry) => taken.includes(fold(entry))) : [];
}

/** Normalizes line ends, as `snapshotFolder` does, so that a checkout's CRLF doesn't count as an edit. */
const decodeText = (bytes: Uint8Array): string => new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");

/** Compares a plugin with the folder's plugin of the same name. Returns `undefined` if there is none. */
export async function listDifferingFiles(folder: string, { name, files }: FoundPlugin): Promise<string[] | undefined> {
  const entries = findEntriesNamed(folder, name);
  if (entries.length === 0) return undefined;
  const there = new Map([...treeOnDisk(folder, entries)].map(([path, entry]) => [path.normalize("NFC"), entry]));
  const differing: string[] = [];
  for (const path of new Set([...files.keys(), ...there.keys()])) {
    const [ours, theirs] = [there.get(path), files.get(path)];
    if (!ours || !theirs || ours.isLink || decodeText(await ours.read()) !== decodeText(theirs)) differing.push(path);
  }
  return differing.sort();
}

/** Writes the plugin completely or not at all. With `force`, a plugin of the same name is moved to `_saved/` first. */
export async function place(
  plugins: PluginsFolder,
  found: FoundPlugin,
  force: boolean,
  signal: AbortSignal,
): Promise<PlaceResult> {
  const { path: folder, displayPath } = plugins;
  using _lock = await plugins.lock(signal);
  const differing = await listDifferingFiles(folder, found);
  if (differing?.length === 0) return { files: [], saved: null };
  if (differing && !force) {
    const paths = differing.map(displayPath);
    throw new RhoError("already_exists", {
      problem: `The plugins folder has another "${found.name}", which differs in ${listSome(paths, MAX_NAMED)}. Nothing was changed.`,
      remedy: `With --force, yours is moved to ${displayPath("_saved")} and this one takes its place.`,
    });
  }
  mkdirSync(folder, { recursive: true });
  const staging = mkdtempSync(join(folder, ".add-"));
  try {
    for (const [path, bytes] of found.files) {
      mkdirSync(dirname(join(staging, path)), { recursive: true });
      writeFileSync(join(staging, path), bytes, { flag: "wx" });
    }
    const snapshot = snapshotFolder(staging).get(found.name);
    const [problem] = Array.isArray(snapshot) ? snapshot : [];
    if (problem) throw new RhoError(problem.code, { problem: `${problem.file}: ${problem.message}` });

    const saved = newBackupFolder(found.name);
    for (const name of findEntriesNamed(folder, found.name)) {
      mkdirSync(join(folder, saved), { recursive: true });
      renameSync(join(folder, name), join(folder, saved, name));
    }
    for (const entry of readdirSync(staging)) renameSync(join(staging, entry), join(folder, entry));
    const files = [...found.files.keys()].sort().map(displayPath);
    return { files, saved: differing ? displayPath(saved) : null };
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}
