// The objects with state that one isolate has in its worker: hashes, ciphers, signatures and key exchanges.
import crypto, { createHash, type Hash } from "node:crypto";
import { MAX } from "../../../limits.ts";
import { CREATORS, useMember } from "./allowed.ts";
import { addToLabel, type Values } from "./values.ts";
import type { Fate, Step, Tagged } from "./wire.ts";

const CACHED_OBJECTS = 256;
const CREATOR_NAMES: ReadonlySet<unknown> = new Set(CREATORS.keys());

interface Entry {
  creator: string;
  object: object;
  /** For a Sign: a digest of all its steps, which labels the signature. */
  label?: Hash;
}

/**
 * The worker can't tell when a guest has dropped an object. So the guest remembers the steps that made each small one,
 * and the worker keeps only the latest of those. It holds on to the rest, up to a limit, until the guest frees them.
 */
export class Objects {
  readonly #cached = new Map<unknown, Entry>();
  readonly #held = new Map<unknown, Entry>();
  readonly #values: Values;

  constructor(values: Values) {
    this.#values = values;
  }

  get isHeavy(): boolean {
    return this.#held.size > MAX.cryptoObjects / 2;
  }

  /** Returns the result of the last step. The first `repeated` steps have run before, and may fail as they did then. */
  run(id: number, steps: Step[], repeated: number, fate: Fate): unknown {
    const [first] = steps;
    const isNew = first !== undefined && (CREATORS.has(first[0]) || first[0] === "copyOf");
    const entry = isNew ? this.#create(first) : (this.#held.get(id) ?? this.#cached.get(id));
    if (!entry) return { nativeKind: "missing" } satisfies Tagged;
    this.#store(id, entry, fate);
    let result: unknown;
    for (let index = isNew ? 1 : 0; index < steps.length; index++) {
      try {
        result = this.#apply(entry, steps[index] as Step);
      } catch (error) {
        if (index >= repeated) throw error;
      }
    }
    if (fate === "free") this.free(id);
    return result;
  }

  free(id: unknown): void {
    if (!this.#held.delete(id)) this.#cached.delete(id);
  }

  /** Lets the worker drop an object that it was holding, when it needs the room. */
  release(id: number): void {
    const entry = this.#held.get(id);
    if (entry && this.#held.delete(id)) this.#store(id, entry, "cache");
  }

  #create(step: Step): Entry | undefined {
    const [creator, ...args] = this.#values.fromGuest(step) as Step;
    if (creator === "copyOf") {
      const source = this.#held.get(args[0]);
      if (source?.creator !== "createHash") return undefined;
      return { creator: source.creator, object: (source.object as Hash).copy(args[1] as object) };
    }
    const object = useMember(crypto, CREATOR_NAMES, creator, args) as object;
    return { creator, object, label: creator === "createSign" ? addToLabel(createHash("sha256"), step) : undefined };
  }

  #apply(entry: Entry, step: Step): unknown {
    const [name, ...args] = this.#values.fromGuest(step) as Step;
    if (name === "copy" && entry.creator === "createHash") {
      entry.object = (entry.object as Hash).copy(args[0] as object);
      return undefined;
    }
    const value = useMember(entry.object, CREATORS.get(entry.creator), name, args);
    if (entry.label) addToLabel(entry.label, step);
    if (value === entry.object) return undefined;
    if (!entry.label) return value;
    return { nativeKind: "random", label: entry.label.copy().digest("base64url"), value } satisfies Tagged;
  }

  #store(id: number, entry: Entry, fate: Fate): void {
    if (this.#held.has(id)) {
      this.#held.set(id, entry);
      return;
    }
    if (fate === "hold" && this.#held.size >= MAX.cryptoObjects) {
      const message = `A plugin may have ${MAX.cryptoObjects.toLocaleString("en")} large hashes, ciphers and signatures unfinished at once. Finish each with digest(), final(), sign() or verify().`;
      throw Object.assign(new RangeError(message), { code: "too_large" });
    }
    this.#cached.delete(id);
    if (fate !== "free") (fate === "hold" ? this.#held : this.#cached).set(id, entry);
    if (this.#cached.size > CACHED_OBJECTS) this.#cached.delete(this.#cached.keys().next().value);
  }
}
