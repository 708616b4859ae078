const NEWLINE = 0x0a;

/** Splits a program's output into lines, and rewrites each one before a library such as MCP's SDK parses it. */
export class LineRewriter {
  readonly #rewrite: (line: string) => string;
  readonly #maxBytes: number;
  #held: Buffer[] = [];
  #heldBytes = 0;

  /** A line of over `maxBytes` is passed on without rewriting or waiting for its end, to bound memory. */
  constructor(rewrite: (line: string) => string, maxBytes: number) {
    this.#rewrite = rewrite;
    this.#maxBytes = maxBytes;
  }

  /** Returns the rewritten lines that `chunk` completes. */
  push(chunk: Buffer): Buffer[] {
    const lines: Buffer[] = [];
    let from = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, from)) {
      this.#held.push(chunk.subarray(from, end));
      lines.push(Buffer.from(`${this.#rewrite(this.rest().toString())}\n`));
      from = end + 1;
    }
    this.#held.push(chunk.subarray(from));
    this.#heldBytes += chunk.length - from;
    return this.#heldBytes > this.#maxBytes ? [...lines, this.rest()] : lines;
  }

  /** Removes and returns the unfinished line. */
  rest(): Buffer {
    const rest = Buffer.concat(this.#held);
    this.#held = [];
    this.#heldBytes = 0;
    return rest;
  }
}
