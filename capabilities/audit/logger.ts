// Writes entries to one open file of the audit log, with pino. Each becomes one line, linked into the hash chain.
import type { Logger } from "pino";
import { loadPino } from "../../base/load-packages.cjs";
import { type Links, seal } from "./chain.ts";

export interface Entry {
  type: string;
  [field: string]: unknown;
}

type WrittenLine = Links & { bytes: number };

export class ChainLogger {
  readonly #logger: Logger;
  #prev = "";
  #line: WrittenLine = { prev: "", hash: "", bytes: 0 };
  #error: unknown;

  /** `run` identifies this process in each line. The caller closes `fd`. */
  constructor(fd: number, run: string) {
    const pino = loadPino();
    const destination = pino.destination({ dest: fd, sync: true });
    destination.on("error", (error) => (this.#error ??= error));
    // Fails on a partial write. pino would write the rest separately, maybe after another process's line.
    destination.on("write", (bytes: number) => {
      if (bytes < this.#line.bytes) throw new Error("only part of a line fitted");
    });
    this.#logger = pino(
      {
        base: { run },
        timestamp: false, // An entry has its own time.
        formatters: { level: () => ({ v: 1 }) }, // pino's level field is replaced by the format's version.
        hooks: { streamWrite: (json) => this.#addLinks(json) },
      },
      destination,
    );
  }

  #addLinks(json: string): string {
    const { line, prev, hash } = seal(json, this.#prev);
    this.#line = { prev, hash, bytes: Buffer.byteLength(line) };
    return line;
  }

  /** Writes the entry in one system call, linked to the chain state `prev`. Once it has thrown, make a new logger. */
  write(entry: Entry, prev: string): WrittenLine {
    this.#prev = prev;
    this.#logger.info(entry);
    if (this.#error) throw this.#error;
    return this.#line;
  }
}
