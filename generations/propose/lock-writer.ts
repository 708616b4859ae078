// Keeps rho.lock in step with the plugins folder. It is shared through git, so it ignores what is approved locally.

import { existsSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { isWithin, realPath } from "../../base/paths.ts";
import { GitIndex } from "../../lockfile/git-index.ts";
import { findEntry, type Lockable, type LockEntry, type LockSides, toLockEntry } from "../../lockfile/lockfile.ts";
import type { Build } from "../../sandbox/build.ts";
import type { Problem } from "../../sandbox/compile/problem.ts";
import { pickOwnSources } from "../../sandbox/compile/project/import-map.ts";
import type { Snapshot } from "../../sandbox/compile/snapshot.ts";
import type { Dependencies } from "../dependencies.ts";
import { type Folder, fingerprint, isSameFolder } from "./folder.ts";

/** How long to wait for git to release its index. If a checkout takes longer, the watcher proposes again afterwards. */
const GIT_WAIT_MS = 1000;
const POLL_MS = 20;

/** What one proposal read and built. */
export interface FolderScan {
  folder: Folder;
  lock: LockSides;
  builds: ReadonlyMap<string, Build>;
  /** The plugins that have a problem. */
  failed: ReadonlySet<string>;
}

/** Whether rho.lock lists this build's source, but pins other packages than the build has. */
export const hasDifferentPins = (locked: LockEntry | undefined, build: Lockable | undefined): boolean =>
  build !== undefined &&
  locked?.sourceHash === build.sourceHash &&
  !isDeepStrictEqual(locked.packages ?? [], build.declaration.packages);

/** Whether a person or an agent asked for the proposal, or the folder's watcher made it. */
export type Trigger = "asked" | "watching";

type LockWriterDependencies = Dependencies<"store" | "manager" | "folder" | "sandbox" | "compile">;

export class LockWriter {
  readonly #deps: LockWriterDependencies;
  readonly #entries = new WeakMap<Lockable, LockEntry>();
  /** The folder as it was when rho.lock was last written, or found to need no writing. */
  #settled: Folder = new Map();
  #index: GitIndex | undefined;

  constructor(deps: LockWriterDependencies) {
    this.#deps = deps;
  }

  /** The caller must hold the plugins folder's lock. A file that is already up to date is not rewritten. */
  async update(scan: FolderScan, trigger: Trigger): Promise<void> {
    const { folder, lock } = scan;
    const plugins = new Map<string, LockEntry>();
    for (const [plugin, found] of folder) {
      // A plugin that doesn't build keeps its old entry, so that its pinned package versions aren't lost.
      const entry = Array.isArray(found) ? findEntry(lock, plugin, undefined) : await this.#describe(found, scan);
      if (entry) plugins.set(plugin, entry);
    }
    const isConflicted = lock.length > 1;
    if (isConflicted || !isDeepStrictEqual(plugins, lock[0] ?? new Map())) {
      const cause = trigger === "asked" ? "person" : isConflicted ? "git" : await this.#findCauseOfChange(scan);
      if (cause === "unknown") return;
      if (cause === "person") await this.#deps.folder.lockfile.write(plugins);
    }
    this.#settled = folder;
  }

  async #describe(snapshot: Snapshot, { lock, builds, failed }: FolderScan): Promise<LockEntry | undefined> {
    const { name, sourceHash } = snapshot;
    const locked = findEntry(lock, name, sourceHash);
    let build: Lockable | undefined = builds.get(name);
    if (!build && !failed.has(name)) {
      const active = this.#deps.manager.active().findBuild(name);
      build = active?.sourceHash === sourceHash ? active : await this.#findHeldBuild(snapshot, locked);
      if (hasDifferentPins(locked, build)) return locked;
    }
    if (!build) return locked;
    const entry = this.#entries.get(build) ?? toLockEntry(build);
    // Reusing the file's own entry keeps its order of fields, and makes the next comparison quicker.
    const kept = locked && isDeepStrictEqual(entry, locked) ? locked : entry;
    this.#entries.set(build, kept);
    return kept;
  }

  /** Finds or builds a source that was rejected or reverted. It is not proposed, but rho.lock must still list it. */
  async #findHeldBuild(snapshot: Snapshot, locked: LockEntry | undefined): Promise<Lockable | undefined> {
    if (locked?.sourceHash === snapshot.sourceHash) return undefined;
    const stored = this.#deps.store.builds.findBySource(snapshot.sourceHash);
    if (stored) return stored;
    const compiled = await this.#deps.compile(snapshot, { pinned: locked?.packages });
    return "build" in compiled ? compiled.build : undefined;
  }

  /**
   * Finds out who changed the folder. The watcher must not touch a lockfile that git checked out, even a stale or
   * missing one, since a local change to it would block the next checkout.
   */
  async #findCauseOfChange({ folder, lock }: FolderScan): Promise<"person" | "git" | "unknown"> {
    const { folder: plugins, sandbox } = this.#deps;
    const deadline = performance.now() + GIT_WAIT_MS;
    const reachesOut = plugins.listReached().size > 0;
    const elsewhere = reachesOut ? [...folder.values()].flatMap((found) => this.#listFilesElsewhere(found)) : [];
    if (elsewhere.length > 0) this.#index = undefined;
    do {
      if (!this.#index?.isCurrent()) {
        this.#index = await GitIndex.read(
          plugins.root,
          [plugins.lockfile.file, plugins.path, ...elsewhere],
          sandbox.env,
        );
      }
      const index = this.#index;
      const isByPerson =
        !index || (!index.hasConflict && (!index.matches(plugins.lockfile.file) || this.#isEdited(folder, index)));
      // If files changed while the plugins were being built, the next scan deals with them.
      if (plugins.lockfile.read() !== lock || !isSameFolder(plugins.read(), folder)) return "unknown";
      if (!index || index.isCurrent()) return isByPerson ? "person" : "git";
      await sleep(POLL_MS);
    } while (performance.now() < deadline);
    return "unknown";
  }

  /** The real paths of the sources that a plugin reaches outside the plugins folder, through imports and links. */
  #listFilesElsewhere(found: Snapshot | Problem[]): string[] {
    const { path } = this.#deps.folder;
    if (Array.isArray(found)) return [];
    return Object.keys(found.sources)
      .map((file) => realPath(join(path, file)))
      .filter((file) => !isWithin(path, file));
  }

  /** Whether a plugin has changed since the last scan, and now differs from git's index. */
  #isEdited(folder: Folder, index: GitIndex): boolean {
    const base = this.#deps.folder.path;
    const hasChanged = (plugin: string): boolean =>
      fingerprint(folder.get(plugin)) !== fingerprint(this.#settled.get(plugin));
    for (const [plugin, found] of folder) {
      if (Array.isArray(found) || !hasChanged(plugin)) continue;
      const own = Object.keys(pickOwnSources(plugin, found.sources)).map((file) => realPath(join(base, file)));
      // An imported file that git doesn't track, such as a build's output, says nothing of who made the change.
      const tracked = this.#listFilesElsewhere(found).filter((file) => index.has(file));
      if ([...own, ...tracked].some((file) => !index.matches(file))) return true;
    }
    const toPluginName = (file: string): string => (relative(base, file).split(sep)[0] ?? "").replace(/\.[jt]s$/, "");
    const isFirstScan = this.#settled.size === 0;
    return [...index.files()].some((file) => (isFirstScan || hasChanged(toPluginName(file))) && !existsSync(file));
  }
}
