import { hash } from "node:crypto";
import { mkdir, readdir, readFile, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { replaceFile } from "../../base/atomic-write.ts";
import { errorCode, RhoError } from "../../base/errors.ts";

export const ARTIFACTS_FOLDER = "artifacts";

/** `chars` limits one artifact, and `totalBytes` all of a project's. The oldest are deleted first. */
const LIMITS = { chars: 16_000_000, totalBytes: 256 * 2 ** 20 };
const ID = /^[0-9a-f]{16}$/;

export const describeOmission = (start: number, end: number): string => `${end - start} characters are left out here.`;

/** Keeps the start and the end of a long text, where errors tend to be, and says between them what is left out. */
export function abridge(text: string, maxChars: number, describe = describeOmission): string {
  if (text.length <= maxChars) return text;
  const start = Math.floor(maxChars * 0.6);
  const end = text.length - (maxChars - start);
  return `${text.slice(0, start)}\n[${describe(start, end)}]\n${text.slice(end)}`.toWellFormed();
}

/** Outputs that were too long for a model, kept so that it can page through them. */
export class Artifacts {
  readonly #folder: string;
  readonly #limits: typeof LIMITS;

  constructor(folder: string, limits: typeof LIMITS = LIMITS) {
    this.#folder = folder;
    this.#limits = limits;
  }

  /** Saves a text that is already redacted, and returns its id. */
  async save(text: string): Promise<string> {
    const kept = abridge(text, this.#limits.chars);
    const id = hash("sha256", kept).slice(0, 16);
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    replaceFile(join(this.#folder, id), kept, { mode: 0o600 });
    await this.#prune(id);
    return id;
  }

  // Boundary: model -> disk. The model picks the id, which must never lead to another file.
  async read(id: string): Promise<string> {
    try {
      if (ID.test(id)) return await readFile(join(this.#folder, id), "utf8");
    } catch (error) {
      if (errorCode(error) !== "ENOENT") throw error;
    }
    throw new RhoError("no_artifact", {
      problem: "No artifact has that id. The oldest are deleted to make room.",
      remedy: "Give the id from a shortened result, or make that call again.",
    });
  }

  async #prune(newest: string): Promise<void> {
    const files = await Promise.all(
      (await readdir(this.#folder)).map(async (name) => {
        const stats = await stat(join(this.#folder, name)).catch(() => undefined);
        return { name, bytes: stats?.size ?? 0, time: name === newest ? Number.MAX_VALUE : (stats?.mtimeMs ?? 0) };
      }),
    );
    let totalBytes = 0;
    for (const { name, bytes } of files.sort((a, b) => b.time - a.time)) {
      totalBytes += bytes;
      if (totalBytes > this.#limits.totalBytes && name !== newest) await rm(join(this.#folder, name), { force: true });
    }
  }
}
