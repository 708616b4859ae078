import type { Fate, Step, Tagged } from "../../../worker/native/crypto/wire.ts";
import { fromNative, native, SMALL_BYTES, toArguments } from "../crypto-core.ts";
import { Owners } from "../shared/owners.ts";

/** What a step counts for, apart from its data. */
const STEP_BYTES = 64;

const owners = new Owners((id) => native.free(id));
let lastId = 0;
let window: Uint8Array | undefined;

const sizeOf = (value: unknown): number =>
  typeof value === "string" ? value.length : ((value as Partial<ArrayBuffer> | undefined)?.byteLength ?? 0);

/**
 * A hash, a cipher or the like in the worker. While its steps are few and small, they are remembered here, and the
 * worker may drop the object at any time: it is then rebuilt. So a plugin can abandon any number of them.
 * Once the steps have grown large, the worker holds the object until it is finished.
 */
export class NativeObject {
  readonly #id = ++lastId;
  /** All the steps so far. For an object that is held, only those that have yet to be sent. */
  #steps: Step[] = [];
  #bytes = 0;
  /** How many of `#steps` the worker has run. */
  #sent = 0;
  #isHeld = false;
  readonly #creation: Step;

  /** The worker creates the object with the first step that is sent, or on `check`. */
  constructor(creator: string, ...args: unknown[]) {
    this.#creation = this.#add(creator, args);
  }

  get isHeld(): boolean {
    return this.#isHeld;
  }

  /** Runs the steps that have been put off, and throws if one of them fails. */
  check(): this {
    this.#send();
    return this;
  }

  /** Puts off a step that can't fail and has no result, to save a call to the worker. */
  defer(method: string, ...args: unknown[]): void {
    this.#add(method, args);
    this.sendIfLarge();
  }

  /** Large data isn't copied, so it must be sent before the plugin can change it. */
  sendIfLarge(): this {
    return this.#bytes > SMALL_BYTES ? this.check() : this;
  }

  /** Gives data to a hash or a signature. */
  update(bytes: Uint8Array): void {
    if (bytes.length <= SMALL_BYTES) {
      this.defer("update", bytes);
      return;
    }
    if (!this.#isHeld || this.#steps.length > 0) this.#hold();
    window ??= native.openWindow();
    for (let at = 0; at < bytes.length; at += window.length) {
      const part = bytes.subarray(at, at + window.length);
      window.set(part);
      native.updateFromWindow(this.#id, part.length);
    }
  }

  /** Ends a hash or an HMAC. Most have had one update, no options, and no need of the worker so far. */
  digest(encoding: string): unknown {
    const [, algorithm, key] = this.#creation;
    const [, update, more] = this.#steps;
    if (this.#isHeld || this.#sent > 0 || more || update?.[0] !== "update") return this.end("digest", encoding);
    return fromNative(native.digest(algorithm as string, update[1] as string, encoding as "hex", key as string));
  }

  /** Runs a step that changes the object. */
  change(method: string, ...args: unknown[]): unknown {
    this.#add(method, args);
    return fromNative(this.#send());
  }

  /** Runs a step that need not be repeated when the object is rebuilt. */
  query(method: string, ...args: unknown[]): unknown {
    return fromNative(this.#send([method, ...toArguments(args)]));
  }

  /** Runs a last step, and frees the object. */
  end(method: string, ...args: unknown[]): unknown {
    const result = this.#send([method, ...toArguments(args)], "free");
    if (this.#isHeld) owners.delete(this.#id);
    return fromNative(result);
  }

  /** Call this once the object is finished. If it must be rebuilt to throw an error, `method` finishes it again. */
  release(method: string, ...args: unknown[]): void {
    if (!this.#isHeld) return;
    native.release(this.#id);
    owners.delete(this.#id);
    this.#steps = [this.#creation, [method, ...toArguments(args)]];
    [this.#bytes, this.#sent, this.#isHeld] = [0, this.#steps.length, false];
  }

  /** Copies a hash. */
  copy(options: unknown): NativeObject {
    if (this.#isHeld) {
      this.#send();
      return new NativeObject("copyOf", this.#id, options).#hold();
    }
    const copy = new NativeObject(...this.#creation);
    [copy.#steps, copy.#bytes] = [[...this.#steps], this.#bytes];
    copy.change("copy", options);
    return copy;
  }

  #hold(): this {
    this.#bytes = Number.POSITIVE_INFINITY;
    return this.check();
  }

  #add(name: string, args: unknown[]): Step {
    const step: Step = [name, ...toArguments(args)];
    this.#steps.push(step);
    this.#bytes += args.reduce<number>((sum, arg) => sum + sizeOf(arg), STEP_BYTES);
    return step;
  }

  #send(unrecorded?: Step, ending?: Fate): unknown {
    const [steps, sent] = [this.#steps, this.#sent];
    const isLarge = this.#isHeld || this.#bytes > SMALL_BYTES;
    const fate = ending ?? (isLarge ? "hold" : "cache");
    const run = (from: number): unknown =>
      native.run(this.#id, unrecorded ? [...steps.slice(from), unrecorded] : steps.slice(from), sent - from, fate);
    if (fate === "hold" && !this.#isHeld) owners.add(this.#id, this);
    if (isLarge) [this.#steps, this.#bytes, this.#isHeld] = [[], 0, true];
    this.#sent = this.#steps.length;
    const isMissing = (result: unknown): boolean => (result as Tagged | undefined)?.nativeKind === "missing";
    const result = run(sent);
    if (!isMissing(result)) return result;
    const rebuilt = run(0);
    if (isMissing(rebuilt)) throw new Error("This object of node:crypto can't be used after its earlier error.");
    return rebuilt;
  }
}
