// One run's use of storage: holds its writes until the commit, and records what it reads.
import { hash } from "node:crypto";
import type { EffectReply } from "../../sandbox/effects/handler.ts";
import { StorageDraft, type StorageEffect, type StorageView } from "../../sandbox/effects/storage/draft.ts";
import { lockName } from "../store/call-lock-names.ts";
import type { Store } from "../store/store.ts";
import type { Footprint, WaitOptions } from "./footprint.ts";

/** The first part of the lock name of each of a plugin's storage keys. */
export const storageScope = (plugin: string): string => `${plugin}'s storage key`;

const keyName = (plugin: string, key: string): string => lockName(storageScope(plugin), JSON.stringify(key));

const listName = (plugin: string, prefix: string): string =>
  lockName(`${plugin}'s list of storage keys that start with`, JSON.stringify(prefix));

const SHORT_CHARS = 256;

/** Hashes a long value, so that it can be compared later without being held in memory. */
const digest = (value: string | undefined): string | undefined =>
  value !== undefined && value.length > SHORT_CHARS ? hash("sha1", value) : value;

export class LiveStorage {
  readonly #store: Store;
  readonly #footprint: Footprint;
  readonly #caller: LiveStorage | undefined;
  /** The writes are held by plugin, since they include those of nested calls to other plugins. */
  readonly #drafts = new Map<string, StorageDraft>();
  readonly #listed = new Map<string, Set<string>>();

  /** With a `caller`, this run sees that run's uncommitted writes. */
  constructor(store: Store, footprint: Footprint, caller: LiveStorage | undefined) {
    this.#store = store;
    this.#footprint = footprint;
    this.#caller = caller;
  }

  #base(plugin: string): StorageView {
    return this.#caller?.draft(plugin) ?? this.#store.storage.view(plugin);
  }

  draft(plugin: string): StorageDraft {
    const draft = this.#drafts.get(plugin) ?? new StorageDraft(this.#base(plugin));
    this.#drafts.set(plugin, draft);
    return draft;
  }

  /** Whether this run, or one that it is nested in, has used that plugin's storage. */
  uses(plugin: string): boolean {
    return this.#drafts.has(plugin) || this.#caller?.uses(plugin) === true;
  }

  async perform(plugin: string, effect: StorageEffect, waiting: WaitOptions): Promise<EffectReply> {
    const draft = this.draft(plugin);
    if ("prefix" in effect) return this.#list(plugin, effect, waiting);
    const { key } = effect;
    const name = keyName(plugin, key);
    if (draft.writes.has(key) || this.#footprint.has(name)) return draft.perform(effect);
    if (effect.op === "storage.get") {
      await this.#footprint.takeToRead(() => [name], waiting);
      const reply = draft.perform(effect);
      this.#note(plugin, key, reply.payload as string | undefined);
      return reply;
    }
    // If an earlier listing lacked the key, the run has in effect read that the key is absent.
    const wasAbsent = this.#listed.entries().some(([prefix, keys]) => key.startsWith(prefix) && !keys.has(key));
    if (wasAbsent) this.#note(plugin, key, undefined, false);
    return draft.perform(effect);
  }

  #note(plugin: string, key: string, value: string | undefined, isCurrent = true): void {
    const seen = digest(value);
    const hasChanged = (): boolean => digest(this.#base(plugin).get(key)) !== seen;
    this.#footprint.note(keyName(plugin, key), { hasChanged }, isCurrent);
  }

  async #list(
    plugin: string,
    effect: Extract<StorageEffect, { prefix: string }>,
    waiting: WaitOptions,
  ): Promise<EffectReply> {
    const [footprint, base, draft] = [this.#footprint, this.#base(plugin), this.draft(plugin)];
    const { prefix } = effect;
    const name = listName(plugin, prefix);
    const hasValues = effect.op === "storage.entries";
    const findKeys = (): string[] => [...base.keys()].filter((key) => key.startsWith(prefix));
    await footprint.takeToRead(() => [name], waiting);
    if (hasValues) await footprint.takeToRead(() => findKeys().map((key) => keyName(plugin, key)), waiting);
    return this.#store.read(() => {
      const keys = new Set(findKeys());
      if (!footprint.has(name)) {
        this.#listed.set(prefix, keys);
        footprint.note(name, {
          isList: true,
          hasChanged: () => new Set(findKeys()).symmetricDifference(keys).size > 0,
        });
      }
      for (const key of hasValues ? keys : []) {
        if (!draft.writes.has(key) && !footprint.has(keyName(plugin, key))) this.#note(plugin, key, base.get(key));
      }
      return draft.perform(effect);
    });
  }

  /** The names of the locks on the keys that the run has written. */
  written(): string[] {
    return [...this.#drafts].flatMap(([plugin, { writes }]) => [...writes.keys()].map((key) => keyName(plugin, key)));
  }

  /** A nested call hands its writes to its caller. Any other writes to the database, so call this in a transaction. */
  commit(): void {
    for (const [plugin, { writes }] of this.#drafts) {
      if (this.#caller) this.#caller.draft(plugin).writeAll(writes);
      else if (writes.size > 0) this.#store.storage.write(plugin, writes);
    }
  }
}
