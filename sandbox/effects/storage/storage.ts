// `call.storage`: a plugin's own key-value store. It needs no permission.
import type { Json } from "../../../base/json.ts";
import { dictionary } from "../../../base/schema.ts";
import { byteSize } from "../../frames.ts";
import type { Handler } from "../handler.ts";
import type { EffectKind } from "../kind.ts";
import type { Recorder } from "../recording.ts";
import { createStorageView, OPERATIONS, StorageDraft, type StorageEffect } from "./draft.ts";
import { replay } from "./replay.ts";

const inMemory =
  (draft: StorageDraft): Handler<StorageEffect> =>
  async (effect) =>
    draft.perform(effect);

/** Records the storage as it was before the call, not each reply, so that a replay may read and write in another order. */
function record(handler: Handler<StorageEffect>, recorder: Recorder): Handler<StorageEffect> {
  const written = new Set<string>();
  const [seen, listed] = [new Set<string>(), new Set<string>()];
  /** True if the call hasn't written or seen `key`, so a read shows its earlier state. Adds the key to `known`. */
  const isFirstRead = (known: Set<string>, key: string): boolean =>
    !written.has(key) && !known.has(key) && !!known.add(key);
  return async (effect, context) => {
    const reply = await handler(effect, context);
    const { payload: _, ...asked } = effect;
    if (!recorder.fits(byteSize(reply.payload) + JSON.stringify([asked, reply.value]).length)) return reply;
    const { stored } = recorder.recording;
    if (effect.op === "storage.get") {
      if (isFirstRead(seen, effect.key)) stored.values.push([effect.key, reply.payload?.toString() ?? null]);
    } else if ("prefix" in effect) {
      const entries: [string, Json][] = effect.op === "storage.entries" ? JSON.parse(String(reply.payload)) : [];
      for (const [key, value] of entries) if (isFirstRead(seen, key)) stored.values.push([key, JSON.stringify(value)]);
      const keys = effect.op === "storage.list" ? (reply.value as string[]) : entries.map(([key]) => key);
      for (const key of keys) if (isFirstRead(listed, key)) stored.keys.push(key);
      stored.listed.push(effect.prefix);
    } else written.add(effect.key);
    return reply;
  };
}

export const storage: EffectKind<typeof OPERATIONS, object, { storage: Record<string, Json> }> = {
  operations: OPERATIONS,
  performer: "host",
  permissions: {},
  exampleFields: { storage: dictionary({}) },
  guard: (_call, handler) => handler,
  live: (run) => (effect, context) => run.performStorage(effect, context),
  example({ given }) {
    const entries = Object.entries(given.storage ?? {}).map(([key, value]) => [key, JSON.stringify(value)] as const);
    return inMemory(new StorageDraft(createStorageView(new Map(entries))));
  },
  trial: (run) => inMemory(run.storage),
  record,
  replay,
};
