import type { Bounds } from "../../sandbox/effects/files/rules.ts";
import type { Checkpointer } from "../checkpointer.ts";
import type { Emitter } from "../events.ts";
import type { Store } from "../store/store.ts";
import type { Turns } from "../store/turns.ts";

/** What is needed to undo a run's writes, even after the process that made them was killed. */
export interface UndoContext {
  store: Pick<Store, "folder" | "storage">;
  bounds: Bounds;
  checkpoint: Checkpointer;
  events: Emitter;
}

/** What is needed to make and commit a run's writes, as well as to undo them. */
export interface TransactionContext extends UndoContext {
  store: Store;
  turns: Turns;
}
