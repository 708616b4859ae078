import { readSync } from "node:fs";
import { openFile } from "../../base/files.ts";

const NEWLINE = 0x0a;
const CHUNK_BYTES = 64 * 1024;

/** Reads a file's lines, a chunk at a time, and can go on later from where it stopped. */
export class Lines {
  readonly fd: number;
  offset: number;

  constructor(fd: number, offset = 0) {
    this.fd = fd;
    this.offset = offset;
  }

  /** Yields lines without their newline. A last line that has none yet is left for a later call. */
  *read(chunkBytes: number = CHUNK_BYTES): Generator<Buffer> {
    for (let room = chunkBytes; ; ) {
      const buffer = Buffer.allocUnsafe(room);
      const chunk = buffer.subarray(0, readSync(this.fd, buffer, 0, room, this.offset));
      let start = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
        const line = chunk.subarray(start, end);
        start = end + 1;
        this.offset += line.length + 1;
        yield line;
      }
      if (chunk.length < room) return;
      if (start === 0) room *= 4;
    }
  }
}

export function* readLines(path: string): Generator<Buffer> {
  using file = openFile(path, "r");
  yield* new Lines(file.fd).read();
}
