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

export function lockEntry({ sourceHash, declaration }: Lockable): object {
  const { version, permissions, limits, gates, subscriptions, requires, packages } = declaration;
  const rest = withoutEmpty({
    gates: [...new Set(gates.flatMap(({ tools }) => tools))].sort(),
    events: [...new Set(subscriptions.map(({ type }) => type))].sort(),
    requires: sortedByKey(Object.entries(requires)),
    packages,
  });
  return { version, sourceHash, permissions: withoutEmpty({ ...permissions }), limits, ...rest };
}

/** The same builds give the same text, on any machine and in any folder. */
export function formatLockfile(builds: Lockable[]): string {
  const plugins = builds.map((build): [string, object] => [build.declaration.name, lockEntry(build)]);
  return `${JSON.stringify({ lockfileVersion: LOCKFILE_VERSION, plugins: sortedByKey(plugins) }, null, 2)}\n`;
}

/** One writer at a time. Its temporary file has one name, so that it clears away what a killed writer left. */
export async function writeLockfile(root: string, builds: Lockable[]): Promise<void> {
  const temporary = join(root, ".rho-lock.tmp");
  rmSync(temporary, { force: true });
  await writeAtomically(join(root, LOCKFILE), formatLockfile(builds), false, undefined, temporary);
}

const invalid = (why: string, remedy = "Mend it, or delete it: the next approval writes it again."): RhoError =>
  new RhoError("invalid_lockfile", { problem: `${LOCKFILE} can't be read: ${why}.`, remedy });

// Boundary: project -> host. Whoever wrote the repository wrote this file, so it can ask for things and approve none.
/** What the lockfile lists, by plugin, or `undefined` if there is none. */
export function readLockfile(root: string): Map<string, Locked> | undefined {
  let content = "";
  let untrusted: unknown;
  try {
    content = new TextDecoder().decode(readFileSync(join(root, LOCKFILE)));
    untrusted = JSON.parse(content);
  } catch (error) {
    // While a confined program runs, an empty folder can stand in the place of a protected name.
    if (codeOf(error) === "ENOENT" || codeOf(error) === "EISDIR") return undefined;
    if (/^<{7} /m.test(content)) throw invalid("it holds a merge conflict");
    throw invalid(error instanceof SyntaxError ? "it is not JSON in UTF-8" : messageOf(error));
  }
  if (isObject(untrusted) && Number(untrusted.lockfileVersion) > LOCKFILE_VERSION) {
    throw invalid(`its format, version ${Number(untrusted.lockfileVersion)}, is a newer rho's`, "Upgrade rho.");
  }
  if (!Check(SHAPE, untrusted)) throw invalid(mismatches(SHAPE, untrusted, "it").join("; "));
  return new Map(Object.entries((untrusted as { plugins: Record<string, Locked> }).plugins));
}
