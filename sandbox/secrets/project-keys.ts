import { readFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { MB } from "../../base/bytes.ts";
import { orUndefined } from "../../base/fallback.ts";
import { COARSEST_TICK_MS, hasStamp, type Stamp, takeStamp } from "../../base/file-stamp.ts";
import { isFile, tryListFolder, tryStat } from "../../base/files.ts";
import { isWithin } from "../../base/paths.ts";
import type { Secret } from "../../base/secrets/redactor.ts";
import { isKeyFile } from "./key-files.ts";
import { findSecrets, mayHoldKeys } from "./key-values.ts";

/** The search goes breadth first, and stops after this many folders. */
const MAX_FOLDERS = 20_000;
const MAX_FILE_BYTES = MB;
/** A search that no program has called for waits this many times as long as the last one took, up to `MAX_REST_MS`. */
const REST_PER_SEARCH = 50;
const MAX_REST_MS = 5000;

/** Other people's code, whose `.env` files are fixtures. */
const SKIPPED = /^(node_modules|\.venv|venv|site-packages|__pycache__)$/;

interface Listing {
  stamp: Stamp | undefined;
  folders: string[];
  keyFiles: string[];
}

/** What rho can't read, no command of its own can print. */
const readText = (path: string): string => orUndefined(() => new TextDecoder().decode(readFileSync(path))) ?? "";

/** How much has to be looked at again before the secrets are next used. */
type Due = "nothing" | "known places" | "everything";

/**
 * The secrets in a project's files of keys. It touches the disk only when it is told that it may be out of date, so a
 * warm call that runs no program and reads no file pays nothing. A secret stays known after its file has changed.
 */
export class ProjectKeys {
  readonly #root: string;
  readonly #listings = new Map<string, Listing>();
  /** The root, and each folder that has had a file of keys. */
  readonly #places: Set<string>;
  readonly #stamps = new Map<string, Stamp>();
  readonly #ids = new Set<string>();
  #secrets: readonly Secret[] = [];
  #due: Due = "known places";
  #nextSearchAt = 0;

  constructor(root: string) {
    this.#root = root;
    this.#places = new Set([root]);
  }

  /** The same list, for as long as no secret is added. */
  get secrets(): readonly Secret[] {
    if (this.#due === "everything") this.search();
    else if (this.#due === "known places") for (const folder of this.#places) this.#visit(folder);
    this.#due = "nothing";
    return this.#secrets;
  }

  /** A program has printed something, perhaps from a file that it has just made. */
  expire(): void {
    this.#due = "everything";
  }

  /** For text that comes from no file of keys, and may still hold a copy of a key. */
  expireLazily(): void {
    if (performance.now() >= this.#nextSearchAt) this.#due = "everything";
    else if (this.#due === "nothing") this.#due = "known places";
  }

  /** Reads the files of keys that are new or have changed. */
  search(): void {
    const startedAt = performance.now();
    const folders = [this.#root];
    for (const folder of folders) {
      for (const inner of this.#visit(folder)) if (folders.length < MAX_FOLDERS) folders.push(inner);
    }
    this.#due = "nothing";
    const now = performance.now();
    this.#nextSearchAt = now + Math.min(MAX_REST_MS, (now - startedAt) * REST_PER_SEARCH);
  }

  /** A plugin is reading the file at this absolute path. */
  noteRead(path: string): void {
    this.expireLazily();
    if (isWithin(this.#root, path) && this.#holdsKeys(path)) this.#read(path);
  }

  /** Takes the keys from a text that the file at this absolute path has, or had. `text` is called only if it may hold any. */
  learn(path: string, text: () => string | undefined): void {
    if (!this.#holdsKeys(path)) return;
    const example = join(dirname(path), ".env.example");
    const published = isFile(example) ? readText(example) : "";
    const added = findSecrets(path, text() ?? "").filter(([, value, label]) => {
      const id = `${value}\n${label ?? ""}`;
      // What was copied from the example and not filled in, such as "your-key-here", is no secret.
      if (this.#ids.has(id) || (published.includes(`=${value}`) && /^[a-z_ <>-]+$/i.test(value))) return false;
      this.#ids.add(id);
      return true;
    });
    if (added.length > 0) this.#secrets = [...this.#secrets, ...added];
  }

  #holdsKeys(path: string): boolean {
    return isKeyFile(relative(this.#root, path)) || mayHoldKeys(basename(path));
  }

  /** Reads a folder's files of keys, and returns the folders in it. */
  #visit(folder: string): string[] {
    const { keyFiles, folders } = this.#list(folder);
    if (keyFiles.length > 0) this.#places.add(folder);
    for (const file of keyFiles) this.#read(file);
    return folders;
  }

  #list(folder: string): Listing {
    const stats = tryStat(folder);
    const known = this.#listings.get(folder);
    if (known?.stamp && hasStamp(known.stamp, stats)) return known;
    const listing: Listing = { stamp: stats && takeStamp(stats, COARSEST_TICK_MS), folders: [], keyFiles: [] };
    const fromRoot = relative(this.#root, folder);
    const holdsKeys = isKeyFile(`${fromRoot}/`);
    for (const entry of tryListFolder(folder)) {
      const { name } = entry;
      if (!entry.isDirectory()) {
        if (holdsKeys || mayHoldKeys(name)) listing.keyFiles.push(join(folder, name));
      } else if (name === ".git") listing.keyFiles.push(join(folder, name, "config"));
      else if (!SKIPPED.test(name)) listing.folders.push(join(folder, name));
    }
    this.#listings.set(folder, listing);
    return listing;
  }

  #read(file: string): void {
    const stats = tryStat(file);
    if (!stats?.isFile() || stats.size > MAX_FILE_BYTES) return;
    const known = this.#stamps.get(file);
    if (known && hasStamp(known, stats)) return;
    this.#stamps.set(file, takeStamp(stats, COARSEST_TICK_MS));
    this.learn(file, () => readText(file));
  }
}

const known = new Map<string, ProjectKeys>();

/** One for each project in this process: whatever runs a program or reads a file tells it, and the exits ask it. */
export function projectKeys(root: string): ProjectKeys {
  const keys = known.get(root) ?? new ProjectKeys(root);
  known.set(root, keys);
  return keys;
}
