import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Check } from "typebox/schema";
import { codeOf, messageOf, RhoError } from "../kernel/errors.ts";
import { writeAtomically } from "../sandbox/atomic-write.ts";
import { type Build, byName, type Package } from "../sandbox/build.ts";
import { isObject, mismatches } from "../sandbox/validate.ts";

export const LOCKFILE = "rho.lock";
export const LOCKFILE_VERSION = 1;

export interface Locked {
  version: string;
  sourceHash: string;
  packages?: Package[];
}

type Lockable = Pick<Build, "sourceHash" | "declaration">;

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

export function lockEntry({ sourceHash, declaration }: Lockable): Locked {
  const { version, permissions, limits, gates, subscriptions, requires, packages } = declaration;
  const rest = withoutEmpty({
    gates: [...new Set(gates.flatMap(({ tools }) => tools))].sort(),
    events: [...new Set(subscriptions.map(({ type }) => type))].sort(),
    requires: sortedByKey(Object.entries(requires)),
    packages,
  });
  const entry = { version, sourceHash, permissions: withoutEmpty({ ...permissions }), limits, ...rest };
  return entry;
}

const invalid = (why: string, remedy = "Mend it, or delete it: the next approval writes it again."): RhoError =>
  new RhoError("invalid_lockfile", { problem: `${LOCKFILE} can't be read: ${why}.`, remedy });

// Boundary: project -> host. Whoever wrote the repository wrote this file, so it can ask for things and approve none.
function parse(content: string): Map<string, Locked> {
  let untrusted: unknown;
  try {
    untrusted = JSON.parse(content);
  } catch {
    throw invalid(/^<{7} /m.test(content) ? "it holds a merge conflict" : "it is not JSON in UTF-8");
  }
  if (isObject(untrusted) && Number(untrusted.lockfileVersion) > LOCKFILE_VERSION) {
    throw invalid(`its format, version ${Number(untrusted.lockfileVersion)}, is a newer rho's`, "Upgrade rho.");
  }
  if (!Check(SHAPE, untrusted)) throw invalid(mismatches(SHAPE, untrusted, "it").join("; "));
  return new Map(Object.entries((untrusted as { plugins: Record<string, Locked> }).plugins));
}

/** One project's lockfile. It is read each time, and parsed only if it is not the text that was last read or written. */
export class Lockfile {
  readonly #root: string;
  readonly #entries = new WeakMap<Lockable, Locked>();
  #known: { content: string; plugins: ReadonlyMap<string, Locked> } | undefined;

  constructor(root: string) {
    this.#root = root;
  }

  /** What it lists, by plugin, or `undefined` if there is none. */
  read(): ReadonlyMap<string, Locked> | undefined {
    let content: string;
    try {
      content = new TextDecoder().decode(readFileSync(join(this.#root, LOCKFILE)));
    } catch (error) {
      // While a confined program runs, an empty folder can stand in the place of a protected name.
      if (codeOf(error) === "ENOENT" || codeOf(error) === "EISDIR") return undefined;
      throw invalid(messageOf(error));
    }
    if (this.#known?.content !== content) this.#known = { content, plugins: parse(content) };
    return this.#known.plugins;
  }

  /** One writer at a time. The same builds give the same text, on any machine and in any folder. */
  async write(builds: Lockable[]): Promise<void> {
    const entries = builds.map((build): [string, Locked] => {
      const entry = this.#entries.get(build) ?? lockEntry(build);
      this.#entries.set(build, entry);
      return [build.declaration.name, entry];
    });
    const content = `${JSON.stringify({ lockfileVersion: LOCKFILE_VERSION, plugins: sortedByKey(entries) }, null, 2)}\n`;
    this.#known = { content, plugins: new Map(entries) };
    // The temporary file has one name, so that this clears away what a killed writer left.
    const temporary = join(this.#root, ".rho-lock.tmp");
    rmSync(temporary, { force: true });
    await writeAtomically(join(this.#root, LOCKFILE), content, false, undefined, temporary);
  }
}
