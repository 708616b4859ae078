import { lstatSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { orUndefined } from "../../base/fallback.ts";

const MAX_MESSAGE_CHARS = 500;
const POLL_MS = 250;

type ReadText = (path: string) => string | undefined;

/** The `.stop` file, in the project's root or the working directory, by which a person or the agent ends a run. */
export class StopFile {
  readonly paths: string[];
  readonly #readText: ReadText;

  constructor(folders: string[], readText: ReadText) {
    this.#readText = readText;
    this.paths = [...new Set(folders)].map((folder) => join(folder, ".stop"));
  }

  #present(): string[] {
    return this.paths.filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isDirectory() === false);
  }

  /** Removes the file, so that it ends only one run, and returns its text. Returns `undefined` if there is no file. */
  take(): string | undefined {
    const present = this.#present();
    if (present.length === 0) return undefined;
    // A file that can't be read still stops the run.
    const message = present.map((path) => orUndefined(() => this.#readText(path)) ?? "").join(" ");
    for (const path of present) rmSync(path, { force: true });
    return message.replace(/\s+/g, " ").trim().slice(0, MAX_MESSAGE_CHARS).toWellFormed();
  }

  /** Waits for `ms`, or until the file appears. */
  async wait(ms: number, signal: AbortSignal): Promise<void> {
    const until = performance.now() + ms;
    while (performance.now() < until && this.#present().length === 0)
      await sleep(Math.min(POLL_MS, until - performance.now()), undefined, { signal });
  }
}

export const describeStop = (message: string): string =>
  `A .stop file ended the run.${message && ` It said: ${message}`}`;
