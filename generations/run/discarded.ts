// rho can't tell a person's save from the work of a plugin's program that is running, so a failed call undoes both.
// Before that undo, the current files are copied to `discarded/`, for the person to recover.

import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { MB } from "../../base/bytes.ts";
import type { UndoContext } from "../dependencies.ts";
import { backUp } from "./backups.ts";
import { readStats } from "./file-versions.ts";
import type { UndoLog } from "./undo-log.ts";

const DISCARDED = { calls: 30, callBytes: 32 * MB } as const;
const NAMED_FILES = 5;

/** Call this just before the undo. `cause` starts a sentence, such as "lint failed". Returns the emitted warning. */
export async function saveDiscarded(
  { store, bounds: { root }, events }: UndoContext,
  log: UndoLog,
  cause: string,
): Promise<string | undefined> {
  const files = log.paths
    .filter((real) => log.isFromProgram(real) && log.isOwn(real))
    .flatMap((real) => {
      const stats = readStats(real);
      return stats?.isFile() ? [{ real, name: relative(root, real), size: Number(stats.size) }] : [];
    });
  if (files.length === 0) return undefined;
  const all = join(store.folder, "discarded");
  const folder = join(all, `${new Date().toISOString().replaceAll(":", "")}-${randomUUID().slice(0, 8)}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  let roomBytes: number = DISCARDED.callBytes;
  let saved = 0;
  // Files that a person writes are small, so the smallest are saved first.
  for (const { real, name, size } of files.toSorted((a, b) => a.size - b.size)) {
    roomBytes -= size;
    if (roomBytes < 0) break;
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    await backUp(real, join(folder, name), false);
    saved++;
  }
  for (const old of readdirSync(all).sort().slice(0, -DISCARDED.calls)) {
    await rm(join(all, old), { recursive: true, force: true });
  }
  const names = files.slice(0, NAMED_FILES).map(({ name }) => name);
  if (files.length > NAMED_FILES) names.push(`${files.length - NAMED_FILES} more`);
  const which = saved === files.length ? "The discarded versions" : `The smallest ${saved} of the discarded versions`;
  const message = `${cause}, so what changed while its programs ran is taken back: ${names.join(", ")}. ${which} are in ${folder}.`;
  events.emit("checkpoint.warning", { message });
  return message;
}
