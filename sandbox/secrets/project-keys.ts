import { type Dirent, readdirSync, readFileSync, type Stats, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { Redactor, type Secret } from "../host/secrets.ts";
import { isKeyFile } from "../key-files.ts";
import { MB } from "../limits.ts";
import { isWithin } from "../paths.ts";
import { findSecrets } from "./key-values.ts";

/** The search goes breadth first, and stops after this many folders. */
const MAX_FOLDERS = 20_000;
const MAX_FILE_BYTES = MB;
const MAX_AGE_MS = 2000;
/** File times are coarse, so what changed this recently could change again and keep its time. */
const SETTLED_MS = 2000;

/** Other people's code, whose `.env` files are fixtures. */
const SKIPPED = /^(node_modules|\.venv|venv|site-packages|__pycache__)$/;

interface Listing {
  version: string | undefined;
  folders: string[];
  keyFiles: string[];
}

function statOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined; // What rho can't open, no command of its own can print.
  }
}

/** Differs after any change. Undefined while that can't be relied on. */
const versionOf = ({ ino, size, ctimeMs }: Stats): string | undefined =>
  Date.now() - ctimeMs > SETTLED_MS ? `${ino} ${size} ${ctimeMs}` : undefined;

function readText(path: string): string {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch {
    return "";
  }
}

/**
 * The secrets in a project's files of keys. It touches the disk only when it is told that it may be out of date, so a
 * call that runs no program and reads no such file pays nothing. A secret stays known after its file has changed.
 */
export class ProjectKeys {
  readonly #root: string;
  readonly #listings = new Map<string, Listing>();
  readonly #versions = new Map<string, string | undefined>();
  readonly #secrets = new Map<string, Secret>();
  #redactor: Redactor | undefined;
  #isExpired = false;
  #searchedAt = Number.NEGATIVE_INFINITY;

  constructor(root: string) {
    this.#root = root;
  }

  get redactor(): Redactor {
    if (this.#isExpired) this.search();
    this.#redactor ??= new Redactor(this.#secrets.values());
    return this.#redactor;
  }

  /** A program has printed something, perhaps from a file that it has just made. */
  expire(): void {
    this.#isExpired = true;
  }

  /** For text that comes from no file of keys, and may still hold a copy of a key. */
  expireIfOld(): void {
    this.#isExpired ||= performance.now() - this.#searchedAt > MAX_AGE_MS;
  }

  /** Reads the files of keys that are new or have changed. */
  search(): void {
    const folders = [this.#root];
    for (const folder of folders) {
      const listing = this.#list(folder);
      for (const file of listing.keyFiles) this.#read(file);
      for (const inner of listing.folders) if (folders.length < MAX_FOLDERS) folders.push(inner);
    }
    this.#isExpired = false;
    this.#searchedAt = performance.now();
  }

  /** A plugin is reading the file at this absolute path. */
  noteRead(path: string): void {
    if (isWithin(this.#root, path) && isKeyFile(relative(this.#root, path))) this.#read(path);
  }

  #list(folder: string): Listing {
    const stats = statOf(folder);
    const version = stats && versionOf(stats);
    const known = this.#listings.get(folder);
    if (version && known?.version === version) return known;
    const listing: Listing = { version, folders: [], keyFiles: [] };
    let entries: Dirent[] = [];
    try {
      entries = readdirSync(folder, { withFileTypes: true });
    } catch {
      // It is gone, or not ours to read.
    }
    const fromRoot = relative(this.#root, folder);
    const holdsKeys = isKeyFile(`${fromRoot}/`);
    for (const entry of entries) {
      const { name } = entry;
      if (!entry.isDirectory()) {
        if (holdsKeys || (name.startsWith(".") && isKeyFile(name))) listing.keyFiles.push(join(folder, name));
      } else if (name === ".git") listing.keyFiles.push(join(folder, name, "config"));
      else if (!SKIPPED.test(name)) listing.folders.push(join(folder, name));
    }
    this.#listings.set(folder, listing);
    return listing;
  }

  #read(file: string): void {
    const stats = statOf(file);
    if (!stats?.isFile() || stats.size > MAX_FILE_BYTES) return;
    const version = versionOf(stats);
    if (version && this.#versions.get(file) === version) return;
    this.#versions.set(file, version);
    const example = join(dirname(file), ".env.example");
    const published = statOf(example)?.isFile() ? readText(example) : "";
    for (const secret of findSecrets(file, readText(file))) {
      const [, value, label] = secret;
      const id = `${value}\n${label ?? ""}`;
      // What was copied from the example and not filled in, such as "your-key-here", is no secret.
      if (this.#secrets.has(id) || (published.includes(`=${value}`) && /^[a-z_ <>-]+$/i.test(value))) continue;
      this.#secrets.set(id, secret);
      this.#redactor = undefined;
    }
  }
}

const known = new Map<string, ProjectKeys>();

/** One for each project in this process: whatever runs a program or reads a file tells it, and the exits ask it. */
export function projectKeys(root: string): ProjectKeys {
  const keys = known.get(root) ?? new ProjectKeys(root);
  known.set(root, keys);
  return keys;
}
