import type { BlobHandle } from "./node/bindings/blob.ts";

const { kHandle } = require("node/internal/blob") as { kHandle: symbol };

/** Returns a blob's bytes without copying them. The caller must not change them. */
export const getBlobBytes = (blob: Blob): Uint8Array => (Reflect.get(blob, kHandle) as BlobHandle).bytes;
