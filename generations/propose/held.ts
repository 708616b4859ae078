// Finds the sources in the plugins folder that are not proposed because they were rejected, reverted or rolled back.
import type { Dependencies } from "../dependencies.ts";
import type { Hold, Slot } from "../lifecycle/state.ts";
import { differs, findHold, isProposed } from "../lifecycle/transitions.ts";

export type Held = Pick<Hold, "why" | "reason"> & { plugin: string };

/** Returns the hold on a source, if a person should hear of it. A `source` of null is the plugin's removal. */
export function describeHold(plugin: string, slot: Slot, source: string | null): Held | undefined {
  const hold = isProposed(slot, source) ? undefined : findHold(slot, source);
  return hold && (differs(slot, source) || slot.suspended) ? { plugin, why: hold.why, reason: hold.reason } : undefined;
}

/** What proposing would report as held now. It builds nothing. */
export function listHeld({ store, folder }: Dependencies<"store" | "folder">): Held[] {
  const slots = [...store.head.slots].filter(([, { holds }]) => holds.length > 0);
  const found = slots.length > 0 ? folder.read() : undefined;
  if (!(found instanceof Map)) return [];
  return slots.flatMap(([plugin, slot]) => {
    const snapshot = found.get(plugin);
    return Array.isArray(snapshot) ? [] : (describeHold(plugin, slot, snapshot?.sourceHash ?? null) ?? []);
  });
}
