// Reads and writes rho.lock, which lists each plugin's version, source hash, permissions and pinned packages.
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { Check } from "typebox/schema";
import { writeAtomically } from "../base/atomic-write.ts";
import { errorCode, errorMessage, RhoError } from "../base/errors.ts";
import { orUndefined } from "../base/fallback.ts";
import { isObject } from "../base/json.ts";
import { byName } from "../base/text.ts";
import { listMismatches } from "../base/validate.ts";
import type { Build, Package } from "../sandbox/build.ts";
import { DECLARED_KEYS } from "../sandbox/permissions.ts";

export const LOCKFILE = "rho.lock";
const LOCKFILE_VERSION = 1;

export interface LockEntry {
  version: string;
  sourceHash: string;
  packages?: Package[];
}

export type Lockable = Pick<Build, "sourceHash" | "declaration">;

const text = { type: "string" } as const;
const record = <const T extends object>(properties: T, required: string[] = Object.keys(properties)) =>
  ({ type: "object", properties, required }) as const;
const packages = { type: "array", items: record({ name: text, version: text, integrity: text }) } as const;
const SHAPE = record({
  lockfileVersion: { const: LOCKFILE_VERSION },
  plugins: {
    type: "object",
    additionalProperties: record({ version: text, sourceHash: text, packages }, ["version", "sourceHash"]),
  },
});

const withoutEmpty = (fields: Record<string, object>): object =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => Object.keys(value).length > 0));

const sortedByKey = <T>(entries: [string, T][]): Record<string, T> =>
  Object.fromEntries(entries.toSorted(([a], [b]) => byName(a, b)));

/** The same build gives the same entry, on any machine and in any folder. */
export function toLockEntry({ sourceHash, declaration }: Lockable): LockEntry {
  const { version, permissions, limits, gates, subscriptions, requires, packages } = declaration;
  const rest = withoutEmpty({
    gates: [...new Set(gates.flatMap(({ tools }) => tools))].sort(),
    events: [...new Set(subscriptions.map(({ type }) => type))].sort(),
    requires: sortedByKey(Object.entries(requires)),
    packages,
  });
  const declared = Object.fromEntries(DECLARED_KEYS.map((key) => [key, permissions[key]]));
  const entry = { version, sourceHash, permissions: withoutEmpty(declared), limits, ...rest };
  return entry;
}

/** Names the top-level fields in which two descriptions of a build differ. */
export function listDifferingFields(a: object, b: object): string[] {
  return Object.keys({ ...a, ...b }).filter((key) => !isDeepStrictEqual(Reflect.get(a, key), Reflect.get(b, key)));
}

const invalid = (why: string, remedy = "Fix it, or delete it: `rho propose` writes it again."): RhoError =>
  new RhoError("invalid_lockfile", { problem: `${LOCKFILE} can't be read: ${why}.`, remedy });

// Boundary: project -> host. The repository's author controls rho.lock, so nothing in it counts as an approval.
function parse(content: string): Map<string, LockEntry> {
  let untrusted: unknown;
  try {
    untrusted = JSON.parse(content);
  } catch {
    throw invalid("it is not JSON in UTF-8");
  }
  if (isObject(untrusted) && Number(untrusted.lockfileVersion) > LOCKFILE_VERSION) {
    throw invalid(`its format, version ${Number(untrusted.lockfileVersion)}, is a newer rho's`, "Upgrade rho.");
  }
  if (!Check(SHAPE, untrusted)) throw invalid(listMismatches(SHAPE, untrusted, "it").join("; "));
  return new Map(Object.entries((untrusted as { plugins: Record<string, LockEntry> }).plugins));
}

/** A conflict as git marks it. The part after `|||||||`, if there is one, is what both sides started from. */
const CONFLICT = /^<{7} [^\n]*\n(.*?)(?:^\|{7}[^\n]*\n.*?)?^={7}\r?\n(.*?)^>{7} [^\n]*\n?/gms;

/** The lockfile's entries by plugin: one map normally, two in a merge conflict, and none if there is no file. */
export type LockSides = readonly ReadonlyMap<string, LockEntry>[];

const CONFLICT_MARK = /^[<=>|]{7}(?: |\r?$)/m;

function parseSides(content: string): LockSides {
  if (!CONFLICT_MARK.test(content)) return [parse(content)];
  const sides = ["$1", "$2"].map((side) => content.replace(CONFLICT, side));
  if (sides.some((side) => CONFLICT_MARK.test(side))) throw invalid("it holds part of a merge conflict");
  return sides.map(parse);
}

export const conflictedLockfile = (): RhoError =>
  invalid("it holds a merge conflict", "`rho propose`, without --frozen, resolves it from the plugins folder.");

/** Finds the plugin's entry, preferring the side of a merge conflict that has this source hash. */
export function findEntry(sides: LockSides, plugin: string, sourceHash: string | undefined): LockEntry | undefined {
  const entries = sides.flatMap((side) => side.get(plugin) ?? []);
  return entries.find((entry) => entry.sourceHash === sourceHash) ?? entries[0];
}

/** One project's rho.lock. `read` always reads the file, but parses it only if its text has changed. */
export class Lockfile {
  readonly file: string;
  /** The temporary file has a fixed name, so that one left by a killed writer can be found. */
  readonly #draft: string;
  #known: { content?: string; sides: LockSides } = { sides: [] };

  constructor(root: string) {
    this.file = join(root, LOCKFILE);
    this.#draft = join(root, ".rho-lock.tmp");
  }

  #content(): string | undefined {
    try {
      return new TextDecoder().decode(readFileSync(this.file));
    } catch (error) {
      // While a confined program runs, rho protects a missing rho.lock by putting an empty folder at its path.
      if (errorCode(error) === "ENOENT" || errorCode(error) === "EISDIR") return undefined;
      throw invalid(errorMessage(error));
    }
  }

  /** Returns the same object for as long as the text is the same. */
  read(): LockSides {
    const content = this.#content();
    // A power cut can leave an empty file. It pins no package versions, so it counts as missing and may be overwritten.
    if (content !== this.#known.content) this.#known = { content, sides: content?.trim() ? parseSides(content) : [] };
    return this.#known.sides;
  }

  /** Whether the file still holds the text that was last read or written. */
  isUnchanged(): boolean {
    return orUndefined(() => this.#content() === this.#known.content) ?? false;
  }

  /** The caller must hold the plugins folder's lock. */
  async write(plugins: ReadonlyMap<string, LockEntry>): Promise<void> {
    const content = `${JSON.stringify({ lockfileVersion: LOCKFILE_VERSION, plugins: sortedByKey([...plugins]) }, null, 2)}\n`;
    this.#known = { content, sides: [plugins] };
    this.removeDraft();
    await writeAtomically(this.file, content, { draft: this.#draft });
  }

  hasDraft(): boolean {
    return existsSync(this.#draft);
  }

  /** The caller must hold the plugins folder's lock. */
  removeDraft(): void {
    rmSync(this.#draft, { force: true });
  }
}
