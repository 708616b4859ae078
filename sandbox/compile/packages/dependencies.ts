import npa from "npm-package-arg";
import { errorMessage } from "../../../base/errors.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { isObject } from "../../../base/json.ts";
import { byName } from "../../../base/text.ts";
import { CompileError, compileError, type Fault } from "../problem.ts";
import { isPlatformPackage } from "./native.ts";

// Boundary: package.json -> host. The plugin and its packages say what to download. Only a name and a range are read
// from each entry, so no entry can name a host, a repository or a folder.

/** One dependency in a package.json. */
export interface Dependency {
  /** The name that imports use. It differs from `name` in `"alias": "npm:name@range"`. */
  alias: string;
  name: string;
  /** A semver range, or a tag such as "latest". */
  range: string;
  isPeer: boolean;
  /** It is left out if it is native, or the registry doesn't have it. */
  isOptional?: boolean;
}

/** An error that is reported at one dependency in the plugin's package.json. */
export class DependencyError extends CompileError {
  readonly entry: string;

  constructor(entry: string, ...faults: Fault[]) {
    super(...faults);
    this.entry = entry;
  }
}

/** Never installed: the type check supplies rho's own copy, and a second would clash with it. */
const NODE_TYPES = "@types/node";

const INVALID = "invalid_package_json";

function parseEntry(alias: string, spec: unknown, isPeer: boolean): Dependency {
  const quoted = JSON.stringify({ [alias]: spec }).slice(1, -1);
  const entryError = (code: string, why: string): CompileError =>
    new DependencyError(alias, { code, message: `${quoted.slice(0, 300)} ${why}` });
  const malformed = entryError(INVALID, 'is not a package and a version. Write it like "zod": "^4.0.0".');
  if (typeof spec !== "string" || !alias) throw malformed;
  let parsed: npa.Result | undefined;
  try {
    parsed = npa.resolve(alias, spec.trim() || "*", "/");
  } catch {
    if (!spec.includes(":")) throw malformed; // With a colon, it is an unknown protocol, reported below.
  }
  const { registry, name, fetchSpec } = (parsed as npa.AliasResult | undefined)?.subSpec ?? parsed ?? {};
  if (registry && name && fetchSpec) return { alias, name, range: fetchSpec, isPeer };
  const remedy = 'rho installs only those, like "^1.2.0": use one, or another package.';
  throw entryError("bad_dependency", `is not a version in the registry. ${remedy}`);
}

const listEntries = (table: unknown): [string, unknown][] => (isObject(table) ? Object.entries(table) : []);

function parseAll(plain: [string, unknown][], peers: [string, unknown][] = []): Dependency[] {
  const isPlain = new Set(plain.map(([alias]) => alias));
  return [...new Map([...peers, ...plain])]
    .filter(([alias]) => alias !== NODE_TYPES)
    .sort(([a], [b]) => byName(a, b))
    .map(([alias, spec]) => parseEntry(alias, spec, !isPlain.has(alias)));
}

/** Leaves out what can't be installed, as npm does, and the packages that hold machine code for one platform. */
const parseOptional = (entries: [string, unknown][]): Dependency[] =>
  entries
    .filter(([alias]) => !isPlatformPackage(alias))
    .flatMap((entry) => orUndefined(() => parseAll([entry])) ?? [])
    .map((dependency) => ({ ...dependency, isOptional: true }));

/** Parses a plugin's `dependencies` and `optionalDependencies`, and the `@types` packages among its `devDependencies`. */
export function parsePluginDependencies(packageJson: string): Dependency[] {
  let manifest: unknown;
  try {
    manifest = JSON.parse(packageJson);
  } catch (error) {
    throw compileError(INVALID, `package.json is not JSON: ${errorMessage(error)}. Correct it.`);
  }
  if (!isObject(manifest) || !isObject(manifest.dependencies ?? {})) {
    throw compileError(INVALID, 'package.json must be an object like { "dependencies": { "zod": "^4.0.0" } }.');
  }
  const types = listEntries(manifest.devDependencies).filter(([alias]) => alias.startsWith("@types/"));
  return [
    ...parseAll([...types, ...listEntries(manifest.dependencies)]),
    ...parseOptional(listEntries(manifest.optionalDependencies)),
  ];
}

/** Parses the dependencies that npm would install for a package. */
export function parsePackageDependencies(manifest: Record<string, unknown>): Dependency[] {
  const bundled = manifest.bundleDependencies ?? manifest.bundledDependencies;
  const optional = new Map(listEntries(manifest.optionalDependencies));
  const notes = new Map(listEntries(manifest.peerDependenciesMeta));
  const isBundled = (alias: string): boolean => bundled === true || (Array.isArray(bundled) && bundled.includes(alias));
  const isOptionalPeer = (alias: string): boolean => new Map(listEntries(notes.get(alias))).get("optional") === true;
  const required = parseAll(
    listEntries(manifest.dependencies).filter(([alias]) => !optional.has(alias) && !isBundled(alias)),
    listEntries(manifest.peerDependencies).filter(([alias]) => !isOptionalPeer(alias)),
  );
  return [...required, ...parseOptional([...optional].filter(([alias]) => !isBundled(alias)))];
}
