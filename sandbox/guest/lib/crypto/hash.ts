import type { Transform } from "node:stream";
import type { CHash } from "@noble/hashes/utils.js";
import { decode, encode, isEncoding, isUtf8Name, utf8Pieces } from "../codec.ts";
import { isBinary, toBuffer, toBytes } from "../shared/bytes.ts";
import { codedError, invalidType } from "../shared/errors.ts";

export const loadHashes = (): typeof import("../hashes.ts") => require("../hashes.ts");

export function requireHash(name: unknown, unknown: (name: string) => Error = invalidDigest): CHash {
  if (typeof name !== "string") throw invalidType("algorithm", "of type string", name);
  const hash = loadHashes().findHash(name);
  if (!hash) throw unknown(name);
  return hash;
}

const invalidDigest = (name: string): Error =>
  codedError(TypeError, "ERR_CRYPTO_INVALID_DIGEST", `Invalid digest: ${name}`);

export function inputBytes(name: string, data: unknown, encoding?: string): Uint8Array {
  if (typeof data === "string") return encode(data, isEncoding(encoding) ? encoding : "utf8");
  if (!isBinary(data))
    throw invalidType(name, "of type string or an instance of Buffer, TypedArray, or DataView", data);
  return toBytes(data);
}

interface HashState {
  update(bytes: Uint8Array): unknown;
  digest(): Uint8Array;
  clone(): HashState;
}

export class Hash {
  #state: HashState | undefined;

  constructor(state: HashState) {
    this.#state = state;
  }

  #requireState(): HashState {
    if (!this.#state) throw codedError(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
    return this.#state;
  }

  update(data: unknown, encoding?: string): this {
    const state = this.#requireState();
    const pieces =
      typeof data === "string" && isUtf8Name(encoding) ? utf8Pieces(data) : [inputBytes("data", data, encoding)];
    for (const piece of pieces) state.update(piece);
    return this;
  }

  digest(encoding?: string): string | Buffer {
    const bytes = this.#requireState().digest();
    this.#state = undefined;
    return isEncoding(encoding) ? decode(bytes, encoding) : toBuffer(bytes);
  }

  copy(): Hash {
    return new Hash(this.#requireState().clone());
  }
}

/** Makes a hash a Transform, as Node's is. This runs at its first `pipe` or the like, so most never load streams. */
function becomeStream(hash: Hash): Transform {
  const streams = require("../stream.ts") as typeof import("../stream.ts");
  const { update, digest, copy } = Hash.prototype;
  Object.setPrototypeOf(Object.assign(hash, { update, digest, copy }), streams.Transform.prototype);
  const stream = hash as Hash & Transform;
  // `flush` digests a copy, because code may still call `hash.digest()` after the stream has ended.
  Reflect.apply(streams.Transform, stream, [
    {
      transform(chunk: Buffer, _encoding: string, done: () => void): void {
        hash.update(chunk);
        done();
      },
      flush: (done: (error: null, digest: unknown) => void): void => done(null, hash.copy().digest()),
    },
  ]);
  return stream;
}

for (const name of ["_readableState", "_writableState", "on", "once", "write", "end", "read", "pipe", "setEncoding"]) {
  Object.defineProperty(Hash.prototype, name, {
    get(this: Hash): unknown {
      return this === Hash.prototype ? undefined : Reflect.get(becomeStream(this), name);
    },
  });
}
