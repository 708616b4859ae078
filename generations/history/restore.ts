import { copyFileSync, existsSync, mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeAtomically } from "../../base/atomic-write.ts";
import { RhoError } from "../../base/errors.ts";
import { realPath } from "../../base/paths.ts";
import { toFileBytes } from "../../sandbox/compile/data-files.ts";
import { pickOwnSources } from "../../sandbox/compile/project/import-map.ts";
import type { Dependencies } from "../dependencies.ts";
import { liftHold, requireGeneration } from "../lifecycle/transitions.ts";
import { newBackupFolder } from "../propose/folder.ts";
import type { Store } from "../store/store.ts";

export interface RestoreResult {
  plugin: string;
  version: string;
  /** The files that were written. */
  files: string[];
  /** The folder in which the replaced files were saved, if any were replaced. */
  saved: string | null;
}

function findLastGenerationWith({ head, history }: Store, plugin: string): number {
  const removed = head.slots.get(plugin)?.build ? undefined : history.changesTo(plugin).find(({ id }) => id !== null);
  return (removed ?? head).generation;
}

/** Writes a plugin's source, as a generation held it, to the plugins folder. Replaced files go to `_saved/`. */
export async function restore(
  { store, manager, folder: plugins }: Dependencies<"store" | "manager" | "folder">,
  plugin: string,
  generation: number = findLastGenerationWith(store, plugin),
): Promise<RestoreResult> {
  requireGeneration(store.head, generation);
  const ref = store.history.heldBy(generation).get(plugin)?.build;
  if (!ref) {
    const problem = `Generation ${generation} holds no plugin named "${plugin}".`;
    throw new RhoError("unknown_plugin", { problem, remedy: "`rho generations` shows when each was added." });
  }
  store.builds.requireKept(plugin, ref);
  // The files that it imported are the project's, and stay as they are.
  const sources = pickOwnSources(plugin, store.builds.get(ref.id).sources());
  using _lock = await plugins.lock();
  mkdirSync(plugins.path, { recursive: true });
  const folder = plugins.read();
  const found = folder instanceof Map ? folder.get(plugin) : [folder];
  if (Array.isArray(found)) {
    const problem = `What is in the folder under that name can't be saved first: ${found[0]?.message}`;
    throw new RhoError("unreadable", { problem, remedy: "Or move it away, and restore again." });
  }
  const current = pickOwnSources(plugin, found?.sources ?? {});
  // A folder whose entry file was deleted is not read as a plugin, but its other files must still be backed up.
  const leftovers = Object.keys(sources).filter((file) => !(file in current) && existsSync(join(plugins.path, file)));
  const replaced = [...Object.keys(current), ...leftovers].filter((file) => current[file] !== sources[file]);
  const saved = newBackupFolder(plugin);
  const place = (...parts: string[]): string => {
    const path = join(plugins.path, ...parts);
    mkdirSync(dirname(path), { recursive: true });
    return path;
  };
  for (const file of replaced) copyFileSync(place(file), place(saved, file));
  const written = Object.entries(sources).filter(([file, text]) => current[file] !== text);
  // A link that was read as one of the plugin's files stays a link, since its imports start where it leads.
  for (const [file, text] of written)
    await writeAtomically(file in current ? realPath(place(file)) : place(file), toFileBytes(file, text));
  for (const file of replaced) if (!Object.hasOwn(sources, file)) rmSync(place(file));
  await manager.commit((head) => liftHold(head, plugin, ref.sourceHash));
  const files = written.map(([file]) => plugins.displayPath(file));
  return { plugin, version: ref.version, files, saved: replaced.length > 0 ? plugins.displayPath(saved) : null };
}
