import { hash } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../base/atomic-write.ts";
import { tryParseJson } from "../../base/fallback.ts";
import { tryReadText } from "../../base/files.ts";

export const FILES_KEPT = 500;

export function keepNewest<K, V>(map: Map<K, V>, key: K, value: V, most: number): void {
  map.delete(key);
  map.set(key, value);
  if (map.size > most) map.delete(map.keys().next().value as K);
}

/** What readers were shown, left on disk for the next process. Only the newest notes are kept, and any may be lost. */
export class Notes {
  readonly #folder: string;
  #isTidy = false;

  constructor(folder: string) {
    this.#folder = folder;
  }

  load(key: string): unknown {
    return tryParseJson(tryReadText(this.#fileOf(key)) ?? "");
  }

  save(key: string, note: unknown): void {
    try {
      mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
      replaceFile(this.#fileOf(key), JSON.stringify(note));
      if (!this.#isTidy) this.#tidy();
    } catch {
      // This process still knows.
    }
  }

  #fileOf(key: string): string {
    return join(this.#folder, hash("sha256", key).slice(0, 32));
  }

  /** A file can have two notes: a session's own, and that of its last reader. */
  #tidy(): void {
    this.#isTidy = true;
    const files = readdirSync(this.#folder).map((name) => join(this.#folder, name));
    if (files.length < 4 * FILES_KEPT) return;
    const dated = files.map((file) => ({ file, time: statSync(file).mtimeMs })).sort((a, b) => b.time - a.time);
    for (const { file } of dated.slice(2 * FILES_KEPT)) rmSync(file, { force: true });
  }
}
