import { decode, encode } from "./codec.ts";
import { concat, isBinary, toBytes } from "./shared/bytes.ts";
import { invalidType } from "./shared/errors.ts";
import { labelClass, pick } from "./shared/inspectable.ts";

/** Returns a blob's bytes without copying them. The caller must not change them. */
export let getBlobBytes: (blob: Blob) => Uint8Array;

export class Blob {
  readonly #bytes: Uint8Array<ArrayBuffer>;
  readonly #type: string;

  static {
    getBlobBytes = (blob) => blob.#bytes;
  }

  constructor(parts: Iterable<unknown> = [], options?: { type?: string }) {
    if (typeof parts !== "object" || !parts?.[Symbol.iterator]) throw invalidType("sources", "a sequence", parts);
    this.#bytes = concat(
      Array.from(parts, (part) => {
        if (part instanceof Blob) return part.#bytes;
        return isBinary(part) ? toBytes(part) : encode(String(part));
      }),
    );
    const type = String(options?.type ?? "");
    this.#type = /[^ -~]/.test(type) ? "" : type.toLowerCase();
  }

  get size(): number {
    return this.#bytes.length;
  }

  get type(): string {
    return this.#type;
  }

  slice(start?: number, end?: number, type?: string): Blob {
    return new Blob([this.#bytes.subarray(start, end)], { type });
  }

  async text(): Promise<string> {
    return decode(this.#bytes).replace(/^\ufeff/, "");
  }

  async bytes(): Promise<Uint8Array> {
    return this.#bytes.slice();
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return this.#bytes.slice().buffer;
  }

  stream(): ReadableStream {
    return new ReadableStream({
      type: "bytes",
      start: (controller) => {
        if (this.size > 0) controller.enqueue(this.#bytes.slice());
        controller.close();
      },
    });
  }
}

export class File extends Blob {
  readonly #name: string;
  readonly #lastModified: number;

  constructor(parts: Iterable<unknown>, name: string, options?: { type?: string; lastModified?: number }) {
    super(parts, options);
    this.#name = String(name);
    this.#lastModified = Number(options?.lastModified ?? Date.now());
  }

  get name(): string {
    return this.#name;
  }

  get lastModified(): number {
    return this.#lastModified;
  }
}

labelClass(Blob, (blob) => pick(blob, "size", "type"));
labelClass(File, (file) => pick(file, "size", "type", "name", "lastModified"));
