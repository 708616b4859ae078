import type { Compiler } from "../sandbox/compile/compiler.ts";
import type { Bounds } from "../sandbox/effects/files/rules.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { GenerationManager } from "./active/manager.ts";
import type { Checkpointer } from "./checkpointer.ts";
import type { Emitter } from "./events.ts";
import type { PluginsFolder } from "./propose/folder.ts";
import type { CallLocks } from "./store/call-locks.ts";
import type { Store } from "./store/store.ts";

/** The objects that this folder's operations share. generations.ts creates them, once for each running rho. */
export interface AllDependencies {
  store: Store;
  manager: GenerationManager;
  folder: PluginsFolder;
  sandbox: Sandbox;
  bounds: Bounds;
  callLocks: CallLocks;
  checkpoint: Checkpointer;
  events: Emitter;
  compile: Compiler["compile"];
}

/** Each operation names the ones that it uses, as in `Dependencies<"store" | "events">`. */
export type Dependencies<Name extends keyof AllDependencies> = Pick<AllDependencies, Name>;

/** What is needed to undo a run's writes, even after the process that made them was killed. */
export type UndoContext = Dependencies<"store" | "bounds" | "checkpoint" | "events">;

/** What is needed to make and commit a run's writes, as well as to undo them. */
export type TransactionContext = UndoContext & Dependencies<"callLocks">;
