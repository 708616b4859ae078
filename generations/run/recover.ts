// Undoes or completes the calls that a killed rho left half done. Each has a folder in `pending/`, named SLOT-UUID,
// where SLOT is the number that `CallLocks` gave its process.
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Dependencies, UndoContext } from "../dependencies.ts";
import { reportFailure } from "../events.ts";

export const listUndoLogs = (state: string): string[] =>
  existsSync(join(state, "pending")) ? readdirSync(join(state, "pending")) : [];

/** Names the folder for a new undo log. The process's slot is the first number in the owner's name. */
export const newLogFolder = (state: string, owner: string): string =>
  join(state, "pending", `${Number.parseInt(owner, 10)}-${randomUUID()}`);

/** The caller must hold the slot's lock, which proves its process dead. A log that can't be undone is kept. */
export async function recoverSlot(context: UndoContext, slot: number): Promise<void> {
  const { store, events } = context;
  for (const id of listUndoLogs(store.folder).filter((name) => name.startsWith(`${slot}-`))) {
    try {
      const { recoverCall } = await import("./recover-call.ts");
      await recoverCall(context, join(store.folder, "pending", id), store.storage.isCommitted(id));
    } catch (error) {
      reportFailure(events, "undoing the file writes of a call that was killed", error);
    }
  }
}

export async function recoverAtStart({
  store,
  callLocks,
  events,
}: Dependencies<"store" | "callLocks" | "events">): Promise<void> {
  for (const slot of new Set(listUndoLogs(store.folder).map((id) => Number.parseInt(id, 10)))) {
    await callLocks
      .clearIfDead(slot)
      .catch((error) => reportFailure(events, "looking for calls that were killed", error));
  }
}
