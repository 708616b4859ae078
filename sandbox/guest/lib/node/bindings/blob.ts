import { concat as concatBytes } from "../../shared/bytes.ts";

const END = 0;
const MORE = 1;

interface Reader {
  pull(receive: (status: number, chunk?: ArrayBuffer) => void): void;
  setWakeup(): void;
}

/** A blob's contents, which never change. */
export class BlobHandle {
  readonly bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
  }

  slice(start: number, end: number): BlobHandle {
    return new BlobHandle(this.bytes.subarray(start, end));
  }

  getReader(): Reader {
    let unread = this.bytes.length > 0;
    return {
      pull: (receive) => {
        const chunk = unread ? this.bytes.slice().buffer : undefined;
        unread = false;
        receive(chunk ? MORE : END, chunk);
      },
      setWakeup() {},
    };
  }
}

/** Node has already copied each source that isn't a blob. */
export function createBlob(sources: (Uint8Array | BlobHandle)[]): BlobHandle {
  const parts = sources.map((source) => (source instanceof BlobHandle ? source.bytes : source));
  return new BlobHandle(parts.length === 1 && parts[0] ? parts[0] : concatBytes(parts));
}

/** A reader gives one chunk at most. */
export const concat = ([chunk = new ArrayBuffer(0)]: ArrayBuffer[]): ArrayBuffer => chunk;

/** The blobs of `URL.createObjectURL`: each one's handle, length and type. */
const stored = new Map<string, unknown[]>();

export const storeDataObject = (id: string, ...blob: unknown[]): void => void stored.set(id, blob);
export const getDataObject = (id: string): unknown[] | undefined => stored.get(id);
export const revokeObjectURL = (url: string): void => void stored.delete(url.replace("blob:nodedata:", ""));
