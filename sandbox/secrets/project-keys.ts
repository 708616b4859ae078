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
/** `expireLazily` allows a full search only after this many times the last one's duration, or `MAX_REST_MS` if less. */
const REST_PER_SEARCH = 50;
const MAX_REST_MS = 5000;

/** Folders of third-party code, whose `.env` files are fixtures. */
const SKIPPED = /^(node_modules|\.venv|venv|site-packages|__pycache__)$/;

interface Listing {
  stamp: Stamp | undefined;
  folders: string[];
  keyFiles: string[];
}

/** An unreadable file counts as empty: a command that rho runs can't print it either. */
const readText = (path: string): string => orUndefined(() => new TextDecoder().decode(readFileSync(path))) ?? "";

/** What must be scanned again before the secrets are next used. */
type PendingScan = "nothing" | "known places" | "everything";

/**
 * Finds the secrets in a project's key files, for redaction. The disk is read again only after `expire` or
 * `expireLazily`, so a call that runs no program and reads no file costs nothing. A secret is never forgotten.
 */
export class ProjectKeys {
  readonly #root: string;
  readonly #listings = new Map<string, Listing>();
  /** The root, and each folder that has had a key file. */
  readonly #keyFolders: Set<string>;
  readonly #stamps = new Map<string, Stamp>();
  readonly #ids = new Set<string>();
  #secrets: readonly Secret[] = [];
  #pending: PendingScan = "known places";
  #nextSearchAt = 0;

  constructor(root: string) {
    this.#root = root;
    this.#keyFolders = new Set([root]);
  }

  /** Returns the same array until a secret is added. */
  get secrets(): readonly Secret[] {
    if (this.#pending === "everything") this.search();
    else if (this.#pending === "known places") for (const folder of this.#keyFolders) this.#visit(folder);
    this.#pending = "nothing";
    return this.#secrets;
  }

  /** Schedules a full search. Call this after a program has run, since it may have printed a new key file. */
  expire(): void {
    this.#pending = "everything";
  }

  /**
   * A cheaper `expire`: rereads only the folders known to have key files, unless a full search is due. Call this before
   * redacting text that could hold a copy of a key, such as a source file.
   */
  expireLazily(): void {
    if (performance.now() >= this.#nextSearchAt) this.#pending = "everything";
    else if (this.#pending === "nothing") this.#pending = "known places";
  }

  /** Reads the key files that are new or have changed. */
  search(): void {
    const startedAt = performance.now();
    const folders = [this.#root];
    for (const folder of folders) {
      for (const inner of this.#visit(folder)) if (folders.length < MAX_FOLDERS) folders.push(inner);
    }
    this.#pending = "nothing";
    const now = performance.now();
    this.#nextSearchAt = now + Math.min(MAX_REST_MS, (now - startedAt) * REST_PER_SEARCH);
  }

  /** Call this when a plugin reads the file at this absolute path. */
  noteRead(path: string): void {
    this.expireLazily();
    if (isWithin(this.#root, path) && this.#holdsKeys(path)) this.#read(path);
  }

  /**
   * Adds the secrets in `text()`, a present or past content of `path`. Does nothing unless such a file may hold keys.
   */
  learn(path: string, text: () => string | undefined): void {
    if (!this.#holdsKeys(path)) return;
    const example = join(dirname(path), ".env.example");
    const published = isFile(example) ? readText(example) : "";
    const added = findSecrets(path, text() ?? "").filter(([, value, label]) => {
      const id = `${value}\n${label ?? ""}`;
      // A value that was copied from the example and not filled in, such as "your-key-here", is not a secret.
      if (this.#ids.has(id) || (published.includes(`=${value}`) && /^[a-z_ <>-]+$/i.test(value))) return false;
      this.#ids.add(id);
      return true;
    });
    if (added.length > 0) this.#secrets = [...this.#secrets, ...added];
  }

  #holdsKeys(path: string): boolean {
    return isKeyFile(relative(this.#root, path)) || mayHoldKeys(basename(path));
  }

  /** Reads a folder's key files, and returns its subfolders. */
  #visit(folder: string): string[] {
    const { keyFiles, folders } = this.#list(folder);
    if (keyFiles.length > 0) this.#keyFolders.add(folder);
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

/** Returns the project's one instance, which the code that reads files shares with the code that redacts. */
export function projectKeys(root: string): ProjectKeys {
  const keys = known.get(root) ?? new ProjectKeys(root);
  known.set(root, keys);
  return keys;
}
