import type { Keeper } from "./keeper.ts";
import type { Hold, Slot } from "./lifecycle/state.ts";

declare module "../kernel/events.ts" {
  interface Events {
    /** Without a plugin, every plugin's were. */
    "records.cleared": { plugin?: string };
  }
}

/** A revert's reason is the message of a crash, which may quote the call's input. */
const quotesCrash = ({ why, reason }: Hold): boolean => why === "reverted" && reason !== undefined;

/** Erases one plugin's recorded calls, or every plugin's, with all else in the database that quotes them. */
export async function clearRecords(keeper: Keeper, plugin: string | undefined): Promise<void> {
  await keeper.commit((head) => {
    keeper.journal.records.clear(plugin);
    const slots = new Map<string, Slot>();
    for (const [name, slot] of head.slots) {
      if ((plugin ?? name) !== name || !slot.holds.some(quotesCrash)) continue;
      const holds = slot.holds.map((hold) => (quotesCrash(hold) ? { ...hold, reason: undefined } : hold));
      slots.set(name, { ...slot, holds });
    }
    return { slots };
  });
  await keeper.store.db.eraseDeleted();
  keeper.ctx.emit("records.cleared", { plugin });
}
