// Finds out what a program changed in an overlay, by comparing it with the real folder.
import { lstatSync, readdirSync, readlinkSync, readSync, type Stats } from "node:fs";
import { join } from "node:path";
import { KB } from "../../../base/bytes.ts";
import { tooLarge } from "../../../base/errors.ts";
import { entryAt, openFile } from "../../../base/files.ts";
import { MAX } from "../../limits.ts";

/** Three names for one folder. */
export interface Layers {
  real: string;
  /** Holds only what the program wrote. */
  upper: string;
  /** What the program saw at its end. */
  merged: string;
}

export interface Change {
  real: string;
  isFolder: boolean;
  /** Whether the project has something at this path. */
  existed: boolean;
  /** Where the new version is. A removal has none. */
  source?: string;
}

function haveSameBytes(one: string, other: string): boolean {
  using first = openFile(one, "r");
  using second = openFile(other, "r");
  const [left, right] = [Buffer.alloc(64 * KB), Buffer.alloc(64 * KB)];
  for (;;) {
    const count = readSync(first.fd, left);
    if (!left.subarray(0, count).equals(right.subarray(0, readSync(second.fd, right)))) return false;
    if (count === 0) return true;
  }
}

/** A file is copied into the overlay as soon as it is opened for writing, and formatters rewrite what they don't change. */
function isUnchanged({ real, upper }: Layers, before: Stats, after: Stats): boolean {
  if (before.mode !== after.mode || before.size !== after.size) return false;
  return after.isFile() ? haveSameBytes(real, upper) : readlinkSync(real) === readlinkSync(upper);
}

function* listRemovals(real: string): Generator<Change> {
  const entry = entryAt(real);
  if (!entry) return;
  if (entry.isDirectory()) for (const name of readdirSync(real)) yield* listRemovals(join(real, name));
  yield { real, isFolder: entry.isDirectory(), existed: true };
}

function* compareFolder({ real, upper, merged }: Layers, existed: boolean): Generator<Change> {
  // A folder that was removed and made again hides its old entries by an attribute that Node can't read, so removals
  // are found in the merged listing.
  const before = existed ? readdirSync(real) : [];
  const after = new Set(readdirSync(merged));
  for (const name of before) if (!after.has(name)) yield* listRemovals(join(real, name));
  if (!existed && after.size === 0) yield { real, isFolder: true, existed, source: upper };
  for (const name of readdirSync(upper).filter((one) => after.has(one))) {
    const inner = { real: join(real, name), upper: join(upper, name), merged: join(merged, name) };
    yield* compareEntry(inner, existed ? entryAt(inner.real) : undefined);
  }
}

function* compareEntry(layers: Layers, before: Stats | undefined): Generator<Change> {
  const after = lstatSync(layers.upper);
  const isStorable = after.isDirectory() || after.isFile() || after.isSymbolicLink();
  const isReplaced = before !== undefined && (!isStorable || before.isDirectory() !== after.isDirectory());
  if (isReplaced) yield* listRemovals(layers.real);
  if (after.isDirectory()) yield* compareFolder(layers, before !== undefined && !isReplaced);
  else if (isStorable && !(before && isUnchanged(layers, before, after))) {
    yield { real: layers.real, isFolder: false, existed: before !== undefined, source: layers.upper };
  }
}

/** Lists the changes in an order in which they can be applied. Call it once all the program's processes have ended. */
export function listChanges(overlays: Layers[]): Change[] {
  const all = overlays.values().flatMap((layers) => compareFolder(layers, true));
  const changes = all.take(MAX.programFiles + 1).toArray();
  if (changes.length <= MAX.programFiles) return changes;
  throw tooLarge(
    `The program changed more than ${MAX.programFiles.toLocaleString("en")} files, and rho discarded the changes.`,
    'Grant the folder that it fills as "DIR/**" in permissions.write. A plugin with secretValues writes no folder directly.',
  );
}
