import { lstatSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { orUndefined } from "../../base/fallback.ts";

const MAX_WORDS_CHARS = 500;
const LOOK_EVERY_MS = 250;

interface Folders {
  root: string;
  cwd: string;
  readText(path: string): string | undefined;
}

/** `.stop`, in the project's root or where the run was started. A person or the agent makes it. */
export class StopFile {
  readonly paths: string[];
  readonly #folders: Folders;

  constructor(folders: Folders) {
    this.#folders = folders;
    this.paths = [...new Set([folders.root, folders.cwd])].map((folder) => join(folder, ".stop"));
  }

  #present(): string[] {
    return this.paths.filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isDirectory() === false);
  }

  #read(path: string): string {
    return orUndefined(() => this.#folders.readText(path)) ?? ""; // A file that can't be read still stops the run.
  }

  /** Removes it, so that it ends only one run, and gives what it said. Undefined if there is none. */
  take(): string | undefined {
    const present = this.#present();
    if (present.length === 0) return undefined;
    const words = present.map((path) => this.#read(path)).join(" ");
    for (const path of present) rmSync(path, { force: true });
    return words.replace(/\s+/g, " ").trim().slice(0, MAX_WORDS_CHARS).toWellFormed();
  }

  /** Waits that long, or until the file is there. */
  async wait(ms: number, signal: AbortSignal): Promise<void> {
    const until = performance.now() + ms;
    while (performance.now() < until && this.#present().length === 0)
      await sleep(Math.min(LOOK_EVERY_MS, until - performance.now()), undefined, { signal });
  }
}

export const stoppedBy = (words: string): string => `A .stop file ended the run.${words && ` It said: ${words}`}`;
