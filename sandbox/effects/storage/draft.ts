import { formatBytes } from "../../../base/bytes.ts";
import { invalidInput, tooLarge } from "../../../base/errors.ts";
import { byName } from "../../../base/text.ts";
import { MAX } from "../../limits.ts";
import type { EffectReply } from "../handler.ts";
import { type EffectOf, text } from "../schema.ts";

export const OPERATIONS = {
  /** Replies with the value's JSON text as its payload, or with none. */
  "storage.get": { fields: { key: text } },
  /** The payload is the value's JSON text. */
  "storage.set": { fields: { key: text }, isWrite: true },
  "storage.delete": { fields: { key: text }, isWrite: true },
  /** Replies with the sorted keys. */
  "storage.list": { fields: { prefix: text } },
  /** Replies with the JSON text of `[key, value][]` as its payload. */
  "storage.entries": { fields: { prefix: text } },
};

export type StorageEffect = EffectOf<typeof OPERATIONS>;

/** A read-only view of a plugin's storage. Values are JSON text. */
export interface StorageView {
  get(key: string): string | undefined;
  keys(): Iterable<string>;
  bytes(): number;
}

const measure = (key: string, value: string | undefined): number =>
  value === undefined ? 0 : Buffer.byteLength(key) + Buffer.byteLength(value);

export const createStorageView = (values: ReadonlyMap<string, string>): StorageView => ({
  get: (key) => values.get(key),
  keys: () => values.keys(),
  bytes: () => [...values].reduce((sum, [key, value]) => sum + measure(key, value), 0),
});

/** Holds one call's storage writes in memory, on top of `base`. The caller commits `writes`, or discards them. */
export class StorageDraft implements StorageView {
  /** `undefined` is a deletion. */
  readonly writes = new Map<string, string | undefined>();
  readonly #base: StorageView;
  #bytes: number | undefined;

  constructor(base: StorageView) {
    this.#base = base;
  }

  get(key: string): string | undefined {
    return this.writes.has(key) ? this.writes.get(key) : this.#base.get(key);
  }

  keys(): string[] {
    const all = new Set([...this.#base.keys(), ...this.writes.keys()]);
    return [...all].filter((key) => !this.writes.has(key) || this.writes.get(key) !== undefined);
  }

  bytes(): number {
    this.#bytes ??= this.#base.bytes();
    return this.#bytes;
  }

  write(key: string, value: string | undefined): void {
    this.writeAll(new Map([[key, value]]));
  }

  /** Makes all of the writes, or none if together they would exceed the limit. */
  writeAll(writes: ReadonlyMap<string, string | undefined>): void {
    let growth = 0;
    for (const [key, value] of writes) growth += measure(key, value) - measure(key, this.get(key));
    if (growth > 0 && this.bytes() + growth > MAX.storageBytes) {
      const problem = `This would take the plugin's storage over its limit of ${formatBytes(MAX.storageBytes)}.`;
      throw tooLarge(problem, "Delete keys that are no longer needed.");
    }
    this.#bytes = this.bytes() + growth;
    for (const [key, value] of writes) this.writes.set(key, value);
  }

  perform(effect: StorageEffect): EffectReply {
    const { payload } = effect;
    if ("prefix" in effect) {
      const keys = this.keys()
        .filter((key) => key.startsWith(effect.prefix))
        .sort(byName);
      if (effect.op === "storage.list") return { value: keys };
      return { payload: `[${keys.map((key) => `[${JSON.stringify(key)},${this.get(key)}]`).join(",")}]` };
    }
    if (Buffer.byteLength(effect.key) > MAX.storageKeyBytes) {
      throw tooLarge(`A storage key may be ${formatBytes(MAX.storageKeyBytes)} at most.`, "Use a hash of it.");
    }
    if (effect.op === "storage.get") return { payload: this.get(effect.key) };
    if (effect.op === "storage.delete") this.write(effect.key, undefined);
    else if (typeof payload !== "string") throw invalidInput("A value must be JSON.");
    else if (Buffer.byteLength(payload) > MAX.storageValueBytes) {
      const problem = `A stored value may be ${formatBytes(MAX.storageValueBytes)} at most.`;
      throw tooLarge(problem, "Spread it over several keys.");
    } else this.write(effect.key, payload);
    return {};
  }
}
