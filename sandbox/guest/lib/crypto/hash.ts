import type { Transform } from "node:stream";
import type { CHash } from "@noble/hashes/utils.js";
import { decode, encode, isEncoding, isUtf8Name, utf8Pieces } from "../codec.ts";
import { bufferOf, isBinary, viewOf } from "../shared/bytes.ts";
import { coded, invalidType } from "../shared/errors.ts";

export const hashes = (): typeof import("../hashes.ts") => require("../hashes.ts");

export function hashOf(name: unknown, unknown: (name: string) => Error = invalidDigest): CHash {
  if (typeof name !== "string") throw invalidType("algorithm", "of type string", name);
  const hash = hashes().findHash(name);
  if (!hash) throw unknown(name);
  return hash;
}

const invalidDigest = (name: string): Error => coded(TypeError, "ERR_CRYPTO_INVALID_DIGEST", `Invalid digest: ${name}`);

export function bytesOf(name: string, data: unknown, encoding?: string): Uint8Array {
  if (typeof data === "string") return encode(data, isEncoding(encoding) ? encoding : "utf8");
  if (!isBinary(data))
    throw invalidType(name, "of type string or an instance of Buffer, TypedArray, or DataView", data);
  return viewOf(data);
}

interface State {
  update(bytes: Uint8Array): unknown;
  digest(): Uint8Array;
  clone(): State;
}

export class Hash {
  #state: State | undefined;

  constructor(state: State) {
    this.#state = state;
  }

  #live(): State {
    if (!this.#state) throw coded(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
    return this.#state;
  }

  update(data: unknown, encoding?: string): this {
    const state = this.#live();
    const pieces =
      typeof data === "string" && isUtf8Name(encoding) ? utf8Pieces(data) : [bytesOf("data", data, encoding)];
    for (const piece of pieces) state.update(piece);
    return this;
  }

  digest(encoding?: string): string | Buffer {
    const bytes = this.#live().digest();
    this.#state = undefined;
    return isEncoding(encoding) ? decode(bytes, encoding) : bufferOf(bytes);
  }

  copy(): Hash {
    return new Hash(this.#live().clone());
  }
}

/** In Node a hash is also a Transform. Here it becomes one when first used as one, so that most hashes load no streams. */
function becomeStream(hash: Hash): Transform {
  const streams = require("../stream.ts") as typeof import("../stream.ts");
  const { update, digest, copy } = Hash.prototype;
  Object.setPrototypeOf(Object.assign(hash, { update, digest, copy }), streams.Transform.prototype);
  const stream = hash as Hash & Transform;
  // The state outlives the stream's end, since `digest()` may still be called after a pipeline.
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
