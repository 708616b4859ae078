import { LOCKFILE, type Lockable, type LockEntry, listDifferingFields, toLockEntry } from "../../lockfile/lockfile.ts";
import type { Problem } from "../../sandbox/compile/problem.ts";
import type { Folder } from "./folder.ts";

const mismatch = (plugin: string, how: string): Problem => ({
  plugin,
  code: "lockfile_mismatch",
  message: `${how} Run \`rho propose\` and commit ${LOCKFILE} with the change, or undo it.`,
});

/** Reports each plugin whose source in the folder is not the one that the lockfile lists. */
export function sourceMismatches(folder: Folder, locked: ReadonlyMap<string, LockEntry>): Problem[] {
  return [...new Set([...folder.keys(), ...locked.keys()])].sort().flatMap((plugin) => {
    const [found, entry] = [folder.get(plugin), locked.get(plugin)];
    if (Array.isArray(found)) return [];
    if (!found) return mismatch(plugin, `${LOCKFILE} lists it, and it is not in the plugins folder.`);
    if (!entry) return mismatch(plugin, `It is in the plugins folder, and ${LOCKFILE} doesn't list it.`);
    return entry.sourceHash === found.sourceHash ? [] : mismatch(plugin, `Its source is not the one in ${LOCKFILE}.`);
  });
}

/** Reports a build that has the right source, but differs from its entry in some other field. */
export function buildMismatches(build: Lockable, entry: LockEntry | undefined): Problem[] {
  const fields = listDifferingFields(toLockEntry(build), entry ?? {});
  return fields.length === 0
    ? []
    : [mismatch(build.declaration.name, `It differs from ${LOCKFILE} in: ${fields.join(", ")}.`)];
}
