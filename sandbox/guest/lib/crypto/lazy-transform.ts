import type { Transform } from "node:stream";

/** Node's base for hashes and ciphers: a Transform that sets itself up only if it is used as a stream. */
export const LazyTransform: new (options: unknown) => Transform = require("node/internal/streams/lazy_transform");
