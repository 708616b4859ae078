import { createHash } from "node:crypto";
import { createReadStream, lstatSync } from "node:fs";
import { join } from "node:path";
import { ripgrep } from "../files/ripgrep.ts";

/** A run ends after this many iterations in a row that finish no item and write nothing new. */
export const MAX_IDLE = 3;
/** A run ends after this many iterations in a row that finish no item, however many files they change. */
const MAX_UNFINISHED = 10;

/** The hash of each file that git wouldn't ignore, by its path. */
type Digests = Map<string, string>;

/** Returns a function that hashes each file's content, so that a mere save or commit isn't seen as a change. */
export function createHasher(root: string, leftOut: string[]): (signal: AbortSignal) => Promise<Digests> {
  const cache = new Map<string, { stamp: string; digest: string }>();
  return async (signal) => {
    const digests = new Map<string, string>();
    for await (const [, name = ""] of ripgrep(root, ["--files"], /^([^\0]*)\0/, signal)) {
      const path = join(root, name);
      const entry = lstatSync(path, { throwIfNoEntry: false });
      if (!entry?.isFile() || leftOut.includes(path)) continue;
      const stamp = `${entry.size} ${entry.ctimeMs}`;
      const known = cache.get(name);
      const digest = known?.stamp === stamp ? known.digest : await hashFile(path).catch(() => stamp);
      cache.set(name, { stamp, digest });
      digests.set(name, digest);
    }
    return digests;
  };
}

async function hashFile(path: string): Promise<string> {
  const digest = createHash("sha256");
  for await (const chunk of createReadStream(path)) digest.update(chunk);
  return digest.digest("hex");
}

/** Detects a stalled run from files and finished items, never from what the agent says. */
export class Progress {
  #mostDone: number;
  /** Every pair of a file's hash and name seen so far, so that reverting to an earlier version is not progress. */
  readonly #seen = new Set<string>();
  #idle = 0;
  #unfinished = 0;

  constructor(done: number | undefined) {
    this.#mostDone = done ?? -1;
  }

  /** Records an iteration, and returns whether it made progress. `done` is undefined while validation fails. */
  judge(before: Digests, after: Digests, done: number | undefined): boolean {
    for (const [name, digest] of before) this.#seen.add(`${digest} ${name}`);
    const known = this.#seen.size;
    for (const [name, digest] of after) this.#seen.add(`${digest} ${name}`);
    for (const name of before.keys()) if (!after.has(name)) this.#seen.add(`gone ${name}`);
    const hasFinished = done !== undefined && done > this.#mostDone;
    if (hasFinished) this.#mostDone = done;
    this.#unfinished = hasFinished ? 0 : this.#unfinished + 1;
    this.#idle = hasFinished || this.#seen.size > known ? 0 : this.#idle + 1;
    return this.#idle === 0;
  }

  /** Why the run should give up, if it should. */
  get stall(): string | undefined {
    if (this.#idle >= MAX_IDLE) return `${MAX_IDLE} iterations in a row finished no item and wrote nothing new.`;
    if (this.#unfinished >= MAX_UNFINISHED) return `${MAX_UNFINISHED} iterations in a row finished no item.`;
    return undefined;
  }
}
