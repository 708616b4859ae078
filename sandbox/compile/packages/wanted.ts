import npa from "npm-package-arg";
import { errorMessage } from "../../../base/errors.ts";
import { isObject } from "../../../base/json.ts";
import { byName } from "../../../base/text.ts";
import { CompileError, type Fault } from "../problem.ts";

// Boundary: package.json -> host. The plugin and each of its packages say what to download. All that is read of
// theirs is a name and a range, so nothing they write can name a host, a repository or a folder.

/** One entry of a package.json. */
export interface Wanted {
  /** What imports call it. It differs from `name` in `"alias": "npm:name@range"`. */
  alias: string;
  name: string;
  /** A semver range, or a tag such as "latest". */
  range: string;
  isPeer: boolean;
}

/** A refusal that one entry of the plugin's package.json leads to. */
export class DependencyError extends CompileError {
  readonly entry: string;

  constructor(entry: string, ...faults: Fault[]) {
    super(...faults);
    this.entry = entry;
  }
}

/** A guest's Node types are rho's own, and a second copy would clash with them. */
const NODE_TYPES = "@types/node";

const invalid = (message: string): CompileError => new CompileError({ code: "invalid_package_json", message });

function parseEntry(alias: string, spec: unknown, isPeer: boolean): Wanted {
  const refusal = (code: string, why: string): CompileError =>
    new DependencyError(alias, {
      code,
      message: `${JSON.stringify({ [alias]: spec })
        .slice(1, -1)
        .slice(0, 300)} ${why}`,
    });
  const malformed = refusal("invalid_package_json", 'is not a package and a version. Write it like "zod": "^4.0.0".');
  if (typeof spec !== "string" || !alias) throw malformed;
  let parsed: npa.Result | undefined;
  try {
    parsed = npa.resolve(alias, spec.trim() || "*", "/");
  } catch {
    if (!spec.includes(":")) throw malformed; // With one, it is a protocol that npm doesn't know, such as workspace:.
  }
  const { registry, name, fetchSpec } = (parsed as npa.AliasResult | undefined)?.subSpec ?? parsed ?? {};
  if (registry && name && fetchSpec) return { alias, name, range: fetchSpec, isPeer };
  const remedy = 'rho installs only those, like "^1.2.0": use one, or another package.';
  throw refusal("bad_dependency", `is not a version in the registry. ${remedy}`);
}

const entriesOf = (table: unknown): [string, unknown][] => (isObject(table) ? Object.entries(table) : []);

function parseAll(plain: [string, unknown][], peers: [string, unknown][] = []): Wanted[] {
  const isPlain = new Set(plain.map(([alias]) => alias));
  return [...new Map([...peers, ...plain])]
    .filter(([alias]) => alias !== NODE_TYPES)
    .sort(([a], [b]) => byName(a, b))
    .map(([alias, spec]) => parseEntry(alias, spec, !isPlain.has(alias)));
}

/** Its `dependencies`, and the types among its `devDependencies`. */
export function wantedByPlugin(packageJson: string): Wanted[] {
  let manifest: unknown;
  try {
    manifest = JSON.parse(packageJson);
  } catch (error) {
    throw invalid(`package.json is not JSON: ${errorMessage(error)}. Correct it.`);
  }
  if (!isObject(manifest) || !isObject(manifest.dependencies ?? {})) {
    throw invalid('package.json must be an object like { "dependencies": { "zod": "^4.0.0" } }.');
  }
  const types = entriesOf(manifest.devDependencies).filter(([alias]) => alias.startsWith("@types/"));
  return parseAll([...types, ...entriesOf(manifest.dependencies)]);
}

/** What a package can't do without. Optional dependencies are left out: nearly all of them are native addons. */
export function wantedByPackage(manifest: Record<string, unknown>): Wanted[] {
  const bundled = manifest.bundleDependencies ?? manifest.bundledDependencies;
  const optional = new Map(entriesOf(manifest.optionalDependencies));
  const notes = new Map(entriesOf(manifest.peerDependenciesMeta));
  const isBundled = (alias: string): boolean => bundled === true || (Array.isArray(bundled) && bundled.includes(alias));
  const isOptionalPeer = (alias: string): boolean => new Map(entriesOf(notes.get(alias))).get("optional") === true;
  return parseAll(
    entriesOf(manifest.dependencies).filter(([alias]) => !optional.has(alias) && !isBundled(alias)),
    entriesOf(manifest.peerDependencies).filter(([alias]) => !isOptionalPeer(alias)),
  );
}
