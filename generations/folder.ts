import { setTimeout as sleep } from "node:timers/promises";
import { errorCode, errorMessage } from "../base/errors.ts";
import type { Problem } from "../sandbox/compile/problem.ts";
import type { Snapshot } from "../sandbox/compile/snapshot.ts";
import type { Keeper } from "./keeper.ts";
import { holdOn } from "./lifecycle/transitions.ts";

/** Every plugin in the folder: its files, or why they can't be read. */
export type Folder = Map<string, Snapshot | Problem[]>;

const LOOK_AGAIN_MS = 25;

/** The folder as it is now, or the problem of its not being there. */
export function readFolder(keeper: Keeper): Folder | Problem {
  try {
    return keeper.reader.read();
  } catch (error) {
    const file = keeper.pathOf(".");
    if (errorCode(error) !== "ENOENT") {
      const message = `The plugins folder can't be read: ${errorMessage(error)}. Check that it is a folder of yours.`;
      return { plugin: "", code: "unreadable", message, file };
    }
    const message = "The plugins folder is not there, so nothing was proposed. `rho init` makes it.";
    return { plugin: "", code: "missing_folder", message, file };
  }
}

/** Editors and git delete a file and then write it. A plugin counts as gone only if it stays away for `graceMs`. */
export async function settledFolder(keeper: Keeper, graceMs: number, signal?: AbortSignal): Promise<Folder | Problem> {
  const deadline = performance.now() + graceMs;
  for (;;) {
    const folder = readFolder(keeper);
    const justLeft = keeper.store.head.slots.entries().some(([plugin, slot]) => {
      if (folder instanceof Map && folder.has(plugin)) return false;
      return slot.proposed ? slot.proposed.build : !holdOn(slot, null) && slot.build;
    });
    if (!justLeft || performance.now() >= deadline) return folder;
    await sleep(LOOK_AGAIN_MS, undefined, { signal });
  }
}

/** Equal for the same source. */
export const markOf = (found: Snapshot | Problem[] | undefined): unknown => Array.isArray(found) || found?.sourceHash;

export function isSameFolder(a: Folder | Problem, b: Folder | Problem): boolean {
  if (!(a instanceof Map && b instanceof Map)) return a instanceof Map === b instanceof Map;
  return a.size === b.size && a.entries().every(([name, found]) => markOf(found) === markOf(b.get(name)));
}
