// Finishes with the calls that a killed rho left half done. Each has a folder in `pending/`, named SLOT-UUID.
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Keeper } from "../keeper.ts";
import type { Store } from "../store/store.ts";

const pendingFolder = (store: Store): string => join(store.folder, "pending");

const pendingIds = (store: Store): string[] =>
  existsSync(pendingFolder(store)) ? readdirSync(pendingFolder(store)) : [];

/** Where the undo log of this owner of turns goes. */
export const newLogFolder = (store: Store, owner: string): string =>
  join(pendingFolder(store), `${Number.parseInt(owner, 10)}-${randomUUID()}`);

/** Inside the transaction that commits a call's storage. From then on, a recovery keeps the call's files. */
export function markCommitted(store: Store, id: string): void {
  store.db.run(
    "DELETE FROM commits WHERE id NOT IN (SELECT value FROM json_each(?))",
    JSON.stringify(pendingIds(store)),
  );
  store.db.run("INSERT INTO commits VALUES (?)", id);
}

/** The caller holds the lock of the slot, so its last process is dead. A log that can't be undone stays, for the next try. */
export async function recoverSlot(keeper: Keeper, slot: number): Promise<void> {
  const { store } = keeper;
  for (const id of pendingIds(store).filter((name) => name.startsWith(`${slot}-`))) {
    try {
      const { recoverCall } = await import("./recover-call.ts");
      const isCommitted = store.db.get("SELECT 1 FROM commits WHERE id = ?", id) !== undefined;
      await recoverCall(keeper, join(pendingFolder(store), id), isCommitted);
    } catch (error) {
      keeper.report("undoing the file writes of a call that was killed", error);
    }
  }
}

export async function recoverAtStart(keeper: Keeper): Promise<void> {
  for (const slot of new Set(pendingIds(keeper.store).map((id) => Number.parseInt(id, 10)))) {
    await keeper.turns.clearIfDead(slot).catch((error) => keeper.report("looking for calls that were killed", error));
  }
}
