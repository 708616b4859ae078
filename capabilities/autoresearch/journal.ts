import { existsSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../base/atomic-write.ts";
import { errorMessage, RhoError } from "../../base/errors.ts";
import type { Version } from "./copies.ts";
import type { Head } from "./git.ts";
import type { Entry } from "./log.ts";

export interface Change {
  name: string;
  before?: Version;
  after?: Version;
}

/** A call that can change files: the one file that it writes, or else its input. */
export type Writer = { file: string } | { words: string };

/** The experiment that is under way. It is written before each step, so a kill at any point can be cleaned up after. */
export interface Pending {
  /** Leads to its checkpoint. */
  id?: string;
  iteration: number;
  head: Head;
  /** The log's path, and its text, from before the agent ran. `isSpared` if no command could change it. */
  log: { path: string; text: string; isSpared: boolean };
  /** The folder that takes whatever is undone. */
  undone: string;
  changes: Change[];
  /** What the calls that are running, or the checks and the benchmark, may have changed, as it was before them. */
  open?: { writers: Writer[]; files: [string, Version][]; persons: string[]; ignored: string[] };
  /** Its commit has been made, and HEAD may have been moved to it. */
  kept?: { parent: string; entry: Entry };
}

const VERSION = 1;

export class Journal {
  readonly #file: string;

  constructor(folder: string) {
    this.#file = join(folder, "experiment.json");
  }

  /** `aliveAt` is when the run that wrote it was last known to be running. */
  read(): (Pending & { aliveAt: number }) | undefined {
    if (!existsSync(this.#file)) return undefined;
    try {
      const { version, ...pending } = JSON.parse(readFileSync(this.#file, "utf8"));
      if (version !== VERSION) throw new Error("another version of rho wrote it");
      return { ...pending, aliveAt: statSync(this.#file).mtimeMs };
    } catch (error) {
      throw new RhoError("corrupt", {
        problem: `${this.#file}, the record of an unfinished experiment, can't be read: ${errorMessage(error)}.`,
        remedy: "Look at `git status` for what that experiment left, and then delete the record.",
      });
    }
  }

  write(pending: Pending): void {
    const text = JSON.stringify({ ...pending, version: VERSION });
    replaceFile(this.#file, text, { flush: true, draft: `${this.#file}.new` });
  }

  beat(): void {
    if (existsSync(this.#file)) utimesSync(this.#file, new Date(), new Date());
  }

  clear(): void {
    rmSync(this.#file, { force: true });
  }
}
