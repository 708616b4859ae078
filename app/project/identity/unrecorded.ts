// State from rho's first release has no identity.json. It stays with the project at its path, barring clear evidence.

import { hash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { isFile, isFolder, openFile } from "../../../base/files.ts";
import { findRepository } from "../../../base/repository.ts";
import { AUDIT_FILE } from "../../../capabilities/audit/files.ts";
import { Lines } from "../../../capabilities/audit/lines.ts";
import { type BuiltSource, peekAtBuilds } from "../../../generations/store/peek.ts";
import { LOCKFILE } from "../../../lockfile/lockfile.ts";
import { snapshotFolder } from "../../../sandbox/compile/snapshot.ts";
import { birthMs, History } from "./evidence.ts";

/** Whether an entry dates from before `timeMs`. Either time counts, since a copy or a backup keeps only the mtime. */
const holdsOlderEntry = (folder: string, timeMs: number): boolean =>
  readdirSync(folder).some((name) => {
    const stats = lstatSync(join(folder, name));
    return Math.min(birthMs(stats), stats.mtimeMs) <= timeMs;
  });

/** Whether the audit log predates the state folder, as after a restore. The folder's times then prove nothing. */
function isRestored(state: string): boolean {
  using file = openFile(join(state, AUDIT_FILE), "r");
  const [line] = new Lines(file.fd).read(1024);
  return JSON.parse(String(line)).time < Math.floor(birthMs(statSync(state)));
}

function isInWorkingTree(root: string, built: BuiltSource[]): boolean {
  const [lockfile, folder] = [join(root, LOCKFILE), join(root, ".rho/plugins")];
  const lock = isFile(lockfile) ? readFileSync(lockfile, "utf8") : "";
  const plugins = isFolder(folder) ? [...snapshotFolder(folder).values()] : [];
  const present = new Set(plugins.flatMap((found) => (Array.isArray(found) ? [] : found.sourceHash)));
  return built.some(({ sourceHash }) => present.has(sourceHash) || lock.includes(sourceHash));
}

const gitBlobId = (text: string): string => hash("sha1", `blob ${Buffer.byteLength(text)}\0${text}`);

/**
 * Whether `root` is a repository that appeared after the state's last run, and has never held a plugin that the state
 * built. This wrongly includes a new clone of the same repository, if none of its plugins was ever committed.
 */
export function isAnotherProject(state: string, root: string, env: NodeJS.ProcessEnv): boolean {
  try {
    const repository = findRepository(root);
    // Every run creates and deletes SQLite's -wal file in the state folder, which updates the folder's ctime.
    const lastRunMs = statSync(state).ctimeMs;
    if (!repository || birthMs(statSync(repository.commonDir)) <= lastRunMs) return false;
    if (holdsOlderEntry(root, lastRunMs) || isRestored(state)) return false;
    const history = new History(repository, env);
    const built = peekAtBuilds(state);
    const isKnown = isInWorkingTree(root, built) || history.hasAnyBlobOf(built.map(({ entry }) => gitBlobId(entry)));
    return !isKnown && history.listKeyCommits().length > 0;
  } catch {
    return false; // Unreadable state is no evidence. Opening it will report the error.
  }
}
