// Replays a call's storage: as the record shows it, and as it is today for keys of which the record says nothing.
import type { Handler } from "../handler.ts";
import type { Playback } from "../playback.ts";
import { StorageDraft, type StorageEffect, type StorageView } from "./draft.ts";

/** `getPrefix` gives the prefix of the listing that is being made. */
function createRecordedView(playback: Playback, getPrefix: () => string): StorageView {
  const { today, carried } = playback.options;
  const isAllToday = playback.usesOnlyToday("storage");
  const { listed, keys, values: entries } = isAllToday ? { listed: [], keys: [], values: [] } : playback.record.stored;
  const [values, listedKeys] = [new Map(entries.toReversed()), new Set(keys)]; // Of several gates, the first saw the start.
  const wasListed = (start: string): boolean => listed.some((prefix) => start.startsWith(prefix));

  /** That a key is absent today shows no more than the record may: it fits any past. */
  function consult<T>(asked: string, read: (storage: StorageView) => T, isFound: (found: T) => boolean): T {
    if (!today) throw playback.missing(asked, "key of storage");
    const found = read(today.storage);
    playback.consulted.add("storage");
    if (isFound(found)) playback.doubted.add("storage");
    return found;
  }

  return {
    get(key) {
      const recorded = values.get(key);
      if (typeof recorded === "string") {
        playback.taken.set(`get ${key}`, 1);
        return recorded;
      }
      if (!listedKeys.has(key) && (carried?.has(key) || recorded === null || wasListed(key))) return carried?.get(key);
      const asked = `get ${JSON.stringify(key)} from storage`;
      const isFound = (value: string | undefined): boolean => value !== undefined || listedKeys.has(key);
      const value = consult(asked, (storage) => storage.get(key), isFound);
      if (value === undefined && listedKeys.has(key)) throw playback.missing(asked, "key of storage");
      return value;
    },
    keys() {
      const prefix = getPrefix();
      const known = [
        ...keys,
        ...entries.flatMap(([key, json]) => (json === null ? [] : key)),
        ...(carried?.keys() ?? []),
      ];
      if (wasListed(prefix)) return known;
      const isOpen = (key: string): boolean => key.startsWith(prefix) && !values.has(key) && !wasListed(key);
      const list = (storage: StorageView): string[] => [...storage.keys()].filter(isOpen);
      playback.hasListedStorage = true;
      return [...known, ...consult(`list storage under ${JSON.stringify(prefix)}`, list, ({ length }) => length > 0)];
    },
    bytes: () => 0,
  };
}

export function replay(playback: Playback): Handler<StorageEffect> {
  let effect: StorageEffect;
  const recorded = createRecordedView(playback, () => ("prefix" in effect ? effect.prefix : ""));
  // A write looks up the old value only to count its size.
  const isWrite = (): boolean => effect.op === "storage.set" || effect.op === "storage.delete";
  const view = playback.options.storage ?? { ...recorded, get: (key) => (isWrite() ? undefined : recorded.get(key)) };
  const draft = new StorageDraft(view);
  const { writes, read, wereSet } = playback.storage;
  // A plugin's gates run in turn, and each finds what the ones before it stored.
  for (const [key, value] of writes) draft.writes.set(key, value);
  return async (given) => {
    effect = given;
    const reply = draft.perform(given);
    if ("key" in given && isWrite()) writes.set(given.key, draft.writes.get(given.key));
    if (given.op === "storage.set") wereSet.add(given.key);
    const found: [string, unknown][] = given.op === "storage.entries" ? JSON.parse(String(reply.payload)) : [];
    for (const [key, value] of found) if (!draft.writes.has(key)) read.set(key, JSON.stringify(value));
    if (given.op === "storage.get" && !draft.writes.has(given.key)) read.set(given.key, reply.payload?.toString());
    return reply;
  };
}
