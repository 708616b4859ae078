// The first release recorded no identity. Its state is another project's only where all that can be seen says so.

import { hash } from "node:crypto";
import { closeSync, lstatSync, openSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { isFile, isFolder } from "../../../base/files.ts";
import { findRepository } from "../../../base/repository.ts";
import { AUDIT_FILE } from "../../../capabilities/audit/files.ts";
import { Lines } from "../../../capabilities/audit/lines.ts";
import { type BuiltSource, peekAtBuilds } from "../../../generations/store/peek.ts";
import { LOCKFILE } from "../../../lockfile/lockfile.ts";
import { snapshotFolder } from "../../../sandbox/compile/snapshot.ts";
import { birthMs, History } from "./evidence.ts";

/** A copy or a backup keeps the times of its files' last changes, and a folder that was moved keeps their births too. */
const holdsOlderEntry = (folder: string, timeMs: number): boolean =>
  readdirSync(folder).some((name) => {
    const stats = lstatSync(join(folder, name));
    return Math.min(birthMs(stats), stats.mtimeMs) <= timeMs;
  });

/** Whether the state is older than its folder, as on a new machine. Its times then say nothing of the project's. */
function isRestored(state: string): boolean {
  using opened = new DisposableStack();
  const [line] = new Lines(opened.adopt(openSync(join(state, AUDIT_FILE), "r"), closeSync)).read(1024);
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
 * Whether `root` is a repository that arrived after the state's last run, and has never held a plugin that the state built.
 * A new clone of the state's own repository passes for one too, if none of its plugins was ever committed.
 */
export function isAnotherProject(state: string, root: string, env: NodeJS.ProcessEnv): boolean {
  try {
    const repository = findRepository(root);
    // Every run adds and removes the database's log in the state folder.
    const lastRunMs = statSync(state).ctimeMs;
    if (!repository || birthMs(statSync(repository.commonDir)) <= lastRunMs) return false;
    if (holdsOlderEntry(root, lastRunMs) || isRestored(state)) return false;
    const history = new History(repository, env);
    const built = peekAtBuilds(state);
    const isKnown = isInWorkingTree(root, built) || history.hasAnyBlobOf(built.map(({ entry }) => gitBlobId(entry)));
    return !isKnown && history.landmarks().length > 0;
  } catch {
    return false; // Nothing can be told from state that can't be read. Opening it will say what is wrong.
  }
}
