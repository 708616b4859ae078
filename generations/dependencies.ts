import type { Compiler } from "../sandbox/compile/compiler.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { GenerationManager } from "./active/manager.ts";
import type { Emitter } from "./events.ts";
import type { PluginsFolder } from "./propose/folder.ts";
import type { Store } from "./store/store.ts";
import type { Turns } from "./store/turns.ts";

/** The objects that this folder's operations share. generations.ts creates them, once for each running rho. */
export interface AllDependencies {
  store: Store;
  manager: GenerationManager;
  folder: PluginsFolder;
  sandbox: Sandbox;
  turns: Turns;
  events: Emitter;
  compile: Compiler["compile"];
}

/** Each operation names the ones that it uses, as in `Dependencies<"store" | "events">`. */
export type Dependencies<Name extends keyof AllDependencies> = Pick<AllDependencies, Name>;
