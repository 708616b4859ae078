import { copyFileSync, existsSync, mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeAtomically } from "../base/atomic-write.ts";
import { RhoError } from "../base/errors.ts";
import { readFolder } from "./folder.ts";
import type { Keeper } from "./keeper.ts";
import { liftHold } from "./lifecycle/transitions.ts";
import { heldBy, requireKept } from "./review/review.ts";

export interface Restored {
  plugin: string;
  version: string;
  /** The files that were written. */
  files: string[];
  /** Where the files that it replaced were saved, if it replaced any. */
  saved: string | null;
}

/** A new place in the plugins folder for a plugin's files that are about to be replaced. */
export const savedFolder = (plugin: string): string =>
  join("_saved", `${plugin}-${new Date().toISOString().replace(/[:.]/g, "-")}`);

/** The newest generation that held the plugin. */
function lastHeld({ store }: Keeper, plugin: string): number {
  const sql = "SELECT max(generation) AS generation FROM placements WHERE plugin = ? AND build IS NOT NULL";
  const { generation, slots } = store.head;
  return slots.get(plugin)?.build
    ? generation
    : (store.db.get<{ generation: number }>(sql, plugin)?.generation ?? generation);
}

/** Puts a generation's source of a plugin back in the folder. What it replaces is saved first, under `_saved/`. */
export async function restore(
  keeper: Keeper,
  plugin: string,
  generation: number = lastHeld(keeper, plugin),
): Promise<Restored> {
  const ref = heldBy(keeper, generation).get(plugin)?.build;
  if (!ref) {
    const problem = `Generation ${generation} holds no plugin named "${plugin}".`;
    throw new RhoError("unknown_plugin", { problem, remedy: "`rho generations` shows when each was added." });
  }
  requireKept(keeper, plugin, ref);
  const sources = keeper.store.builds.get(ref.id).sources();
  using _lock = await keeper.store.locks.take("propose"); // No watcher sees it half done.
  mkdirSync(keeper.folder, { recursive: true });
  const folder = readFolder(keeper);
  const found = folder instanceof Map ? folder.get(plugin) : [folder];
  if (Array.isArray(found)) {
    const problem = `What is in the folder under that name can't be saved first: ${found[0]?.message}`;
    throw new RhoError("unreadable", { problem, remedy: "Or move it away, and restore again." });
  }
  const current = found?.sources ?? {};
  // What is left of a plugin whose code is gone counts as no plugin, and may still be somebody's work.
  const leftovers = Object.keys(sources).filter((file) => !(file in current) && existsSync(join(keeper.folder, file)));
  const replaced = [...Object.keys(current), ...leftovers].filter((file) => current[file] !== sources[file]);
  const saved = savedFolder(plugin);
  const place = (...parts: string[]): string => {
    const path = join(keeper.folder, ...parts);
    mkdirSync(dirname(path), { recursive: true });
    return path;
  };
  for (const file of replaced) copyFileSync(place(file), place(saved, file));
  const written = Object.entries(sources).filter(([file, text]) => current[file] !== text);
  for (const [file, text] of written) await writeAtomically(place(file), text);
  for (const file of replaced) if (!Object.hasOwn(sources, file)) rmSync(place(file));
  await keeper.commit((head) => liftHold(head, plugin, ref.sourceHash));
  const files = written.map(([file]) => keeper.pathOf(file));
  return { plugin, version: ref.version, files, saved: replaced.length > 0 ? keeper.pathOf(saved) : null };
}
