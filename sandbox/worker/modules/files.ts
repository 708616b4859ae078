import { MB } from "../../../base/bytes.ts";
import { CHUNK_BYTES, type Extent, type FileIndex } from "../../modules/stored-files.ts";
import { requireStackRoom } from "../stack.ts";
import { RecentValues } from "./recent.ts";

/** Decompressed chunks, by hash. A guest reaches only those that its own build lists. */
const recentChunks = new RecentValues<Buffer>(16 * MB);

/** Asks the host process for a compressed chunk of the running build, and waits for it. */
export type FetchChunk = (hash: string) => Uint8Array;

/** Reads the files of one build. */
export class BuildFiles {
  readonly listing: Extent | undefined;
  readonly #chunks: string[];
  readonly #fetch: FetchChunk;

  constructor(index: FileIndex | undefined, fetch: FetchChunk) {
    this.listing = index?.listing;
    this.#chunks = index?.chunks ?? [];
    this.#fetch = fetch;
  }

  // Boundary: guest -> worker. The guest picks the numbers, which must stay within its own build's chunks.
  parseExtent(untrusted: unknown): Extent {
    const [position, size] = Array.isArray(untrusted) ? untrusted : [];
    const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && Number(value) >= 0;
    if (isCount(position) && isCount(size) && position + size <= this.#chunks.length * CHUNK_BYTES)
      return [position, size];
    throw new RangeError("That is not a part of the build's files.");
  }

  #listChunks([position, size]: Extent): string[] {
    return this.#chunks.slice(Math.floor(position / CHUNK_BYTES), Math.ceil((position + size) / CHUNK_BYTES));
  }

  /** Two extents with the same key have the same content, even in different builds. */
  toKey(extent: Extent): string {
    return `${this.#listChunks(extent)} ${extent[0] % CHUNK_BYTES} ${extent[1]}`;
  }

  /** The result shares its memory with other files, so copy it before a guest gets it. */
  read(extent: Extent): Buffer {
    const chunks = this.#listChunks(extent).map((hash) => this.#loadChunk(hash));
    const start = extent[0] % CHUNK_BYTES;
    return (chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks)).subarray(start, start + extent[1]);
  }

  #loadChunk(hash: string): Buffer {
    let chunk = recentChunks.get(hash);
    if (!chunk) {
      requireStackRoom();
      const { zstdDecompressSync } = process.getBuiltinModule("node:zlib");
      chunk = zstdDecompressSync(this.#fetch(hash), { maxOutputLength: CHUNK_BYTES });
      recentChunks.add(hash, chunk, chunk.buffer.byteLength);
    }
    return chunk;
  }
}
