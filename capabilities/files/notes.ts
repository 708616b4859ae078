import { hash } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../base/atomic-write.ts";
import { tryParseJson } from "../../base/fallback.ts";
import { tryReadText } from "../../base/files.ts";

export const FILES_KEPT = 500;

/** A JSON cache on disk, which tells a later rho process what callers were shown. Any note in it may be lost. */
export class Notes {
  readonly #folder: string;
  #isPruned = false;

  constructor(folder: string) {
    this.#folder = folder;
  }

  load(key: string): unknown {
    return tryParseJson(tryReadText(this.#pathTo(key)) ?? "");
  }

  save(key: string, note: unknown): void {
    try {
      mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
      replaceFile(this.#pathTo(key), JSON.stringify(note));
      if (!this.#isPruned) this.#prune();
    } catch {
      // The caller keeps the same data in memory, so only a later process will miss it.
    }
  }

  #pathTo(key: string): string {
    return join(this.#folder, hash("sha256", key).slice(0, 32));
  }

  /** Deletes the oldest notes. It keeps two for each of `FILES_KEPT`: a session's, and the last reader's. */
  #prune(): void {
    this.#isPruned = true;
    const files = readdirSync(this.#folder).map((name) => join(this.#folder, name));
    if (files.length < 4 * FILES_KEPT) return;
    const dated = files.map((file) => ({ file, time: statSync(file).mtimeMs })).sort((a, b) => b.time - a.time);
    for (const { file } of dated.slice(2 * FILES_KEPT)) rmSync(file, { force: true });
  }
}
