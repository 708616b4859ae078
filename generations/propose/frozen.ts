import { isDeepStrictEqual } from "node:util";
import { LOCKFILE, type Locked, lockEntry } from "../../lockfile/lockfile.ts";
import type { Build } from "../../sandbox/build.ts";
import type { Problem } from "../../sandbox/compile/problem.ts";
import type { Folder } from "./folder.ts";

const mismatch = (plugin: string, how: string): Problem => ({
  plugin,
  code: "lockfile_mismatch",
  message: `${how} Run \`rho propose\` and commit ${LOCKFILE} with the change, or undo it.`,
});

/** Where the folder's sources and the lockfile disagree. */
export function sourceMismatches(folder: Folder, locked: ReadonlyMap<string, Locked>): Problem[] {
  return [...new Set([...folder.keys(), ...locked.keys()])].sort().flatMap((plugin) => {
    const [found, entry] = [folder.get(plugin), locked.get(plugin)];
    if (Array.isArray(found)) return [];
    if (!found) return mismatch(plugin, `${LOCKFILE} lists it, and it is not in the plugins folder.`);
    if (!entry) return mismatch(plugin, `It is in the plugins folder, and ${LOCKFILE} doesn't list it.`);
    return entry.sourceHash === found.sourceHash ? [] : mismatch(plugin, `Its source is not the one in ${LOCKFILE}.`);
  });
}

/** Where a build of the right source is still not what the lockfile says of it. */
export function buildMismatches(
  build: Pick<Build, "sourceHash" | "declaration">,
  entry: Locked | undefined,
): Problem[] {
  const [built, locked] = [new Map(Object.entries(lockEntry(build))), new Map(Object.entries(entry ?? {}))];
  const fields = [...new Set([...built.keys(), ...locked.keys()])].filter(
    (field) => !isDeepStrictEqual(built.get(field), locked.get(field)),
  );
  return fields.length === 0
    ? []
    : [mismatch(build.declaration.name, `It differs from ${LOCKFILE} in: ${fields.join(", ")}.`)];
}
