// experiment.json: the running experiment. It is saved before each step, so that the next run can recover from a kill.
import { existsSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../base/atomic-write.ts";
import { errorMessage, RhoError } from "../../base/errors.ts";
import type { Change, Version } from "./copies.ts";
import type { Head } from "./git.ts";
import type { Entry } from "./log.ts";

/** A call that can change files. If rho doesn't know which file it writes, `words` is the text of its input. */
export type Writer = { file: string } | { words: string };

export interface Pending {
  /** The iteration's id, by which its checkpoint is found. */
  id?: string;
  iteration: number;
  head: Head;
  /** The log as it was before the agent ran. `isSpared` means that it was read-only to commands. */
  log: { path: string; text: string; isSpared: boolean };
  /** The folder in which undone changes are saved. */
  undone: string;
  changes: Change[];
  /** Set while a call or a measurement runs. `files` has the earlier versions of the files that it may change. */
  open?: { writers: Writer[]; files: [string, Version][]; persons: string[]; ignored: string[] };
  /** Set once the experiment's commit exists. HEAD may or may not have been moved to it. */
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

  /** Updates the file's time, from which `read` takes `aliveAt`. */
  beat(): void {
    if (existsSync(this.#file)) utimesSync(this.#file, new Date(), new Date());
  }

  clear(): void {
    rmSync(this.#file, { force: true });
  }
}
