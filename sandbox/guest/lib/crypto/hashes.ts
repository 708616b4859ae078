// Hash, Hmac, Sign and Verify: the classes that take data in parts, and give one result at the end.
import { Writable } from "node:stream";
import { KeyObject } from "../crypto-core.ts";
import { toBytes } from "../shared/bytes.ts";
import { codedError } from "../shared/errors.ts";
import { callable } from "./callable.ts";
import { LazyTransform } from "./lazy-transform.ts";
import { NativeObject } from "./native-object.ts";

/** A long text goes to the worker in parts of this size, so that it is never copied whole. */
const PART_CHARS = 65_536;
const ALWAYS_VALID_ENCODINGS: unknown[] = [undefined, "utf8", "utf-8", "buffer"];
/** The worker gives a digest in these, and the bytes can be had back from the text. */
const TEXT_ENCODINGS: unknown[] = ["hex", "base64", "base64url"];

/** The creators and algorithms that have worked, for which the worker need not be asked before the result is wanted. */
const knownToWork = new Set<string>();

function create(creator: string, algorithm: unknown, args: unknown[], areArgsPlain: boolean): NativeObject {
  const object = new NativeObject(creator, algorithm, ...args);
  if (!areArgsPlain || typeof algorithm !== "string") return object.check();
  if (knownToWork.has(creator + algorithm)) return object.sendIfLarge();
  object.check();
  knownToWork.add(creator + algorithm);
  return object;
}

function update(object: NativeObject, data: unknown, encoding: unknown): void {
  if (ArrayBuffer.isView(data)) object.update(toBytes(data));
  else if (typeof data === "string" && ALWAYS_VALID_ENCODINGS.includes(encoding)) {
    for (let at = 0, end = 0; at < data.length; at = end) {
      end = at + PART_CHARS + (Number(data.codePointAt(at + PART_CHARS - 1)) > 0xffff ? 1 : 0);
      object.defer("update", data.slice(at, end));
    }
  } else object.change("update", data, encoding);
}

const finalized = (): Error => codedError(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");

const encode = (bytes: Buffer, encoding: unknown): Buffer | string =>
  encoding && Buffer.isEncoding(`${encoding}`) ? bytes.toString(`${encoding}` as BufferEncoding) : Buffer.from(bytes);

type Done = (error?: Error) => void;

const OBJECT = Symbol("object");
const DIGEST = Symbol("digest");
const IS_FINALIZED = Symbol("isFinalized");

class Digest extends LazyTransform {
  readonly [OBJECT]: NativeObject;
  /** Set once the worker has freed the object. Both `digest()` and the end of the stream give it. */
  [DIGEST]: { value: Buffer | string; encoding: unknown } | undefined;
  /** Whether `digest()` has been called. */
  [IS_FINALIZED] = false;

  constructor(object: NativeObject, options: unknown) {
    super(options);
    this[OBJECT] = object;
  }

  update(data: unknown, encoding?: unknown): this {
    if (this[IS_FINALIZED]) throw finalized();
    if (!this[DIGEST]) update(this[OBJECT], data, encoding);
    return this;
  }

  digest(encoding?: unknown): unknown {
    if (this[IS_FINALIZED]) throw finalized();
    const result = this.#finish(encoding);
    this[IS_FINALIZED] = true;
    return result;
  }

  override _transform(chunk: unknown, encoding: unknown, done: Done): void {
    if (!this[DIGEST]) update(this[OBJECT], chunk, encoding);
    done();
  }

  override _flush(done: Done): void {
    this.push(this.#finish("buffer"));
    done();
  }

  #finish(wanted: unknown): Buffer | string {
    if (!this[DIGEST]) {
      const encoding = TEXT_ENCODINGS.includes(wanted) ? String(wanted) : "buffer";
      this[DIGEST] = { value: this[OBJECT].digest(encoding) as Buffer | string, encoding };
    }
    const { value, encoding } = this[DIGEST];
    if (typeof value !== "string") return encode(value, wanted);
    return wanted === encoding ? value : encode(Buffer.from(value, encoding as BufferEncoding), wanted);
  }
}

export const Hash = callable(
  class Hash extends Digest {
    constructor(algorithm: unknown, options?: unknown) {
      const isCopy = algorithm instanceof NativeObject;
      super(isCopy ? algorithm : create("createHash", algorithm, [options], options === undefined), options);
    }

    copy(options?: unknown): Hash {
      if (this[IS_FINALIZED]) throw finalized();
      return new Hash(this[OBJECT].copy(options), options);
    }
  },
);

export const Hmac = callable(
  class Hmac extends Digest {
    constructor(algorithm: unknown, key: unknown, options?: unknown) {
      const isSecret =
        typeof key === "string" || key instanceof Uint8Array || (key instanceof KeyObject && key.type === "secret");
      super(create("createHmac", algorithm, [key, options], isSecret && options === undefined), options);
    }

    override digest(encoding?: unknown): unknown {
      return this[IS_FINALIZED] ? encode(Buffer.alloc(0), encoding) : super.digest(encoding);
    }
  },
);

class Signature extends Writable {
  readonly #object: NativeObject;
  #isFinished = false;

  constructor(creator: string, algorithm: unknown, options: unknown) {
    const object = create(creator, algorithm, [], true);
    super(options as object);
    this.#object = object;
  }

  update(data: unknown, encoding?: unknown): this {
    if (this.#isFinished) this.#object.query("update", data, encoding);
    else update(this.#object, data, encoding);
    return this;
  }

  override _write(chunk: unknown, encoding: unknown, done: Done): void {
    this.update(chunk, encoding);
    done();
  }

  protected finish(method: string, args: unknown[]): unknown {
    const result = this.#object.change(method, ...args);
    this.#isFinished = true;
    this.#object.release(method, ...args);
    return result;
  }
}

export const Sign = callable(
  class Sign extends Signature {
    constructor(algorithm: unknown, options?: unknown) {
      super("createSign", algorithm, options);
    }

    sign(...args: unknown[]): unknown {
      return this.finish("sign", args);
    }
  },
);

export const Verify = callable(
  class Verify extends Signature {
    constructor(algorithm: unknown, options?: unknown) {
      super("createVerify", algorithm, options);
    }

    verify(...args: unknown[]): unknown {
      return this.finish("verify", args);
    }
  },
);
