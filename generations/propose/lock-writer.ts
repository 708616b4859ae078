// Keeps rho.lock a description of the plugins folder. What is active, held or rejected on this machine never shows in it.

import { existsSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { GitIndex } from "../../lockfile/git-index.ts";
import { findEntry, type Lockable, type Locked, lockEntry, type Sides } from "../../lockfile/lockfile.ts";
import type { Build } from "../../sandbox/build.ts";
import type { Compiler } from "../../sandbox/compile/compiler.ts";
import type { Snapshot } from "../../sandbox/compile/snapshot.ts";
import type { ActiveGeneration } from "../active/active.ts";
import type { Builds } from "../store/builds.ts";
import { type Folder, fingerprint, isSameFolder, type PluginsFolder } from "./folder.ts";

/** Long enough for an editor's `git status`. A checkout that takes longer wakes the watcher again. */
const GIT_WAIT_MS = 1000;
const LOOK_AGAIN_MS = 20;

/** What one proposal read and built. */
export interface Reading {
  folder: Folder;
  lock: Sides;
  builds: ReadonlyMap<string, Build>;
  /** The plugins that have a problem. */
  failed: ReadonlySet<string>;
}

/** Whether rho.lock asks for other packages than this build of the same source has. */
export const isPinnedOtherwise = (locked: Locked | undefined, build: Lockable | undefined): boolean =>
  build !== undefined &&
  locked?.sourceHash === build.sourceHash &&
  !isDeepStrictEqual(locked.packages ?? [], build.declaration.packages);

interface LockWriterOptions {
  folder: PluginsFolder;
  builds: Builds;
  active(): ActiveGeneration;
  compile: Compiler["compile"];
  /** For running git. */
  env: NodeJS.ProcessEnv;
}

export class LockWriter {
  readonly #options: LockWriterOptions;
  readonly #entries = new WeakMap<Lockable, Locked>();
  /** The folder as it was when rho.lock was last written, or found to need no writing. */
  #settled: Folder = new Map();
  #index: GitIndex | undefined;

  constructor(options: LockWriterOptions) {
    this.#options = options;
  }

  /** For the holder of the "propose" lock. A file that already says the same keeps its bytes. */
  async update(reading: Reading, occasion: "asked" | "watching"): Promise<void> {
    const { folder, lock } = reading;
    const plugins = new Map<string, Locked>();
    for (const [plugin, found] of folder) {
      // A plugin that doesn't build keeps the entry that it had, and so its pins.
      const entry = Array.isArray(found) ? findEntry(lock, plugin, undefined) : await this.#describe(found, reading);
      if (entry) plugins.set(plugin, entry);
    }
    const isConflicted = lock.length > 1;
    if (isConflicted || !isDeepStrictEqual(plugins, lock[0] ?? new Map())) {
      const cause = occasion === "asked" ? "person" : isConflicted ? "git" : await this.#causeOfChange(reading);
      if (cause === "unknown") return;
      if (cause === "person") await this.#options.folder.lockfile.write(plugins);
    }
    this.#settled = folder;
  }

  async #describe(snapshot: Snapshot, { lock, builds, failed }: Reading): Promise<Locked | undefined> {
    const { name, sourceHash } = snapshot;
    const locked = findEntry(lock, name, sourceHash);
    let build: Lockable | undefined = builds.get(name);
    if (!build && !failed.has(name)) {
      const active = this.#options.active().findBuild(name);
      build = active?.sourceHash === sourceHash ? active : await this.#buildOfHeld(snapshot, locked);
      if (isPinnedOtherwise(locked, build)) return locked;
    }
    if (!build) return locked;
    const entry = this.#entries.get(build) ?? lockEntry(build);
    // The file's own entry keeps its order of fields, and is quicker to compare with next time.
    const kept = locked && isDeepStrictEqual(entry, locked) ? locked : entry;
    this.#entries.set(build, kept);
    return kept;
  }

  /** A source that was reverted, rolled back or rejected is in no proposal, and is in the folder all the same. */
  async #buildOfHeld(snapshot: Snapshot, locked: Locked | undefined): Promise<Lockable | undefined> {
    if (locked?.sourceHash === snapshot.sourceHash) return undefined;
    const stored = this.#options.builds.findBySource(snapshot.sourceHash);
    if (stored) return stored;
    const compiled = await this.#options.compile(snapshot, { pinned: locked?.packages });
    return "build" in compiled ? compiled.build : undefined;
  }

  /**
   * A watcher leaves what git checked out as it is, even a lockfile that is stale or absent: a change to it would
   * block the next checkout.
   */
  async #causeOfChange({ folder, lock }: Reading): Promise<"person" | "git" | "unknown"> {
    const { folder: plugins, env } = this.#options;
    const deadline = performance.now() + GIT_WAIT_MS;
    do {
      if (!this.#index?.isCurrent()) {
        this.#index = await GitIndex.read(plugins.root, [plugins.lockfile.file, plugins.path], env);
      }
      const index = this.#index;
      const isPersons =
        !index || (!index.hasConflict && (!index.matches(plugins.lockfile.file) || this.#isEdited(folder, index)));
      // What changed while the plugins were being built is for the next look.
      if (plugins.lockfile.read() !== lock || !isSameFolder(plugins.read(), folder)) return "unknown";
      if (!index || index.isCurrent()) return isPersons ? "person" : "git";
      await sleep(LOOK_AGAIN_MS);
    } while (performance.now() < deadline);
    return "unknown";
  }

  /** Whether a plugin has changed since the last look, to something else than git's index holds. */
  #isEdited(folder: Folder, index: GitIndex): boolean {
    const base = this.#options.folder.path;
    const hasChanged = (plugin: string): boolean =>
      fingerprint(folder.get(plugin)) !== fingerprint(this.#settled.get(plugin));
    for (const [plugin, found] of folder) {
      const files = !Array.isArray(found) && hasChanged(plugin) ? Object.keys(found.sources) : [];
      if (files.some((file) => !index.matches(join(base, file)))) return true;
    }
    const pluginOf = (file: string): string =>
      relative(base, file)
        .split(sep)[0]
        ?.replace(/\.[jt]s$/, "") ?? "";
    const isFirstLook = this.#settled.size === 0;
    return [...index.files()].some((file) => (isFirstLook || hasChanged(pluginOf(file))) && !existsSync(file));
  }
}
