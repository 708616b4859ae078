import { StringDecoder } from "node:string_decoder";
import { orUndefined } from "../../../../base/fallback.ts";
import { codedError } from "../shared/errors.ts";
import { callable } from "./callable.ts";
import { LazyTransform } from "./lazy-transform.ts";
import { NativeObject } from "./native-object.ts";

const OBJECT = Symbol("object");

type Done = (error?: Error) => void;

class Cipher extends LazyTransform {
  readonly [OBJECT]: NativeObject;
  #decoder: (StringDecoder & { encoding?: string }) | undefined;

  constructor(creator: string, args: unknown[]) {
    const object = new NativeObject(creator, ...args).check();
    super(args[3]);
    this[OBJECT] = object;
  }

  update(data: unknown, inputEncoding?: unknown, outputEncoding?: BufferEncoding | "buffer"): Buffer | string {
    const bytes = this[OBJECT].change("update", data, inputEncoding) as Buffer;
    return this.#getDecoder(outputEncoding)?.write(bytes) ?? bytes;
  }

  final(outputEncoding?: BufferEncoding | "buffer"): Buffer | string {
    const bytes = this[OBJECT].change("final") as Buffer;
    this.finish();
    return this.#getDecoder(outputEncoding)?.end(bytes) ?? bytes;
  }

  setAAD(...args: unknown[]): this {
    this[OBJECT].change("setAAD", ...args);
    return this;
  }

  setAutoPadding(isOn?: unknown): this {
    this[OBJECT].change("setAutoPadding", Boolean(isOn));
    return this;
  }

  override _transform(chunk: unknown, encoding: unknown, done: Done): void {
    this.push(this[OBJECT].change("update", chunk, encoding));
    done();
  }

  override _flush(done: Done): void {
    try {
      this.push(this.final());
    } catch (error) {
      done(error as Error);
      return;
    }
    done();
  }

  protected finish(): void {
    this[OBJECT].release("final");
  }

  #getDecoder(encoding: BufferEncoding | "buffer" | undefined): StringDecoder | undefined {
    if (!encoding || encoding === "buffer") return undefined;
    const wanted: StringDecoder & { encoding?: string } = new StringDecoder(encoding);
    this.#decoder ??= wanted;
    if (this.#decoder.encoding === wanted.encoding) return this.#decoder;
    throw codedError(Error, "ERR_INTERNAL_ASSERTION", "Cannot change encoding");
  }
}

export const Cipheriv = callable(
  class Cipheriv extends Cipher {
    #authTag: Buffer | undefined;

    constructor(...args: unknown[]) {
      super("createCipheriv", args);
    }

    getAuthTag(): Buffer {
      return Buffer.from(this.#authTag ?? (this[OBJECT].query("getAuthTag") as Buffer));
    }

    /** A cipher that is rebuilt after its release has lost its data, and would give the wrong tag. */
    protected override finish(): void {
      if (this[OBJECT].isHeld) this.#authTag = orUndefined(() => this.getAuthTag());
      super.finish();
    }
  },
);

export const Decipheriv = callable(
  class Decipheriv extends Cipher {
    constructor(...args: unknown[]) {
      super("createDecipheriv", args);
    }

    setAuthTag(...args: unknown[]): this {
      this[OBJECT].change("setAuthTag", ...args);
      return this;
    }
  },
);
