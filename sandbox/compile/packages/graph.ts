// Chooses a version of every package that a plugin needs, directly or through other packages.
import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import semver from "semver";
import { formatBytes } from "../../../base/bytes.ts";
import { isObject } from "../../../base/json.ts";
import { byName } from "../../../base/text.ts";
import type { Package } from "../../build.ts";
import { CompileError, compileError } from "../problem.ts";
import type { PackageCache, Release } from "./cache.ts";
import { type Dependency, DependencyError, parsePackageDependencies } from "./dependencies.ts";
import { MAX_PACKAGES, overLimit } from "./limits.ts";
import { looksNative } from "./native.ts";

/** The plugin or one of its packages, with the package that each of its imports resolves to. */
export interface Dependent {
  /** The chain of `name@version` from the plugin's dependency down to this package. It is empty for the plugin. */
  trail: string[];
  dependencies: Map<string, ResolvedPackage>;
}

export type ResolvedPackage = Release & Dependent & { usedBy: string[] };

/** A dependency of `by`. `entry` is the dependency in the plugin's own package.json that leads to it. */
type Requirement = Dependency & { by: Dependent; entry: string };

export const formatPackage = ({ name, version }: Package): string => `${name}@${version}`;

/** Names one dependency in one package.json, as rho.lock's `usedBy` does. */
const formatRequirement = ({ by, alias }: Requirement): string => `${by.trail.at(-1) ?? "package.json"} > ${alias}`;

/** Boundary: rho.lock -> host. Anyone may edit the pins, but a pin can only pick a version within a declared range. */
function parsePins(untrusted: unknown): Package[] {
  const isPin = (pin: unknown): pin is Package =>
    isObject(pin) &&
    [pin.name, pin.version, pin.integrity].every((field) => typeof field === "string") &&
    semver.valid(String(pin.version)) === pin.version &&
    (pin.usedBy === undefined || Array.isArray(pin.usedBy));
  if (Array.isArray(untrusted) && untrusted.length <= MAX_PACKAGES.count && untrusted.every(isPin)) return untrusted;
  const problem = `The pinned packages must be ${MAX_PACKAGES.count} at most, each with a name, an exact version and an integrity.`;
  throw compileError("invalid_pin", `${problem} Restore rho.lock, or remove this plugin's entry.`);
}

/** A tag such as "latest" doesn't constrain the version, so any version fits it. */
const fits = (version: string, range: string): boolean =>
  semver.validRange(range, true) === null || range === "*" || semver.satisfies(version, range, true);

/** Adds to a `CompileError` the chain of packages that led to it. */
function addTrail(error: unknown, { trail }: Dependent, entry: string): unknown {
  if (!(error instanceof CompileError)) return error;
  const suffix = trail.length > 0 ? ` It is needed by ${trail.join(" -> ")}.` : "";
  return new DependencyError(entry, ...error.faults.map((fault) => ({ ...fault, message: fault.message + suffix })));
}

class Graph {
  readonly chosen = new Map<string, ResolvedPackage[]>();
  readonly #cache: PackageCache;
  readonly #pins: Package[];
  #count = 0;
  #bytes = 0;

  /** Of the `pins` that fit a range, earlier ones are preferred. */
  constructor(cache: PackageCache, pins: Package[]) {
    this.#cache = cache;
    this.#pins = pins;
  }

  /**
   * Resolves the requirements for one package name, and returns the requirements of any packages that this added. They
   * are resolved one at a time, so that the result never depends on which download ends first.
   */
  async resolve(requirements: Requirement[]): Promise<Requirement[]> {
    const further: Requirement[] = [];
    for (const requirement of requirements) {
      const { name, range, alias, by, entry } = requirement;
      const known = this.chosen.get(name) ?? [];
      const version = this.#pickVersion(requirement, known);
      let chosen = known.find((other) => other.version === version);
      try {
        if (!chosen) {
          const release = await this.#download(requirement, version ?? range);
          if (!release) continue;
          chosen = this.#add(release, by);
          for (const wanted of parsePackageDependencies(chosen.manifest))
            further.push({ ...wanted, by: chosen, entry });
        }
      } catch (error) {
        throw addTrail(error, chosen ?? by, entry);
      }
      by.dependencies.set(alias, chosen);
      chosen.usedBy.push(formatRequirement(requirement));
    }
    return further;
  }

  /** Returns nothing for an optional package that is left out. A failed download is no reason: the build would vary. */
  async #download({ name, isOptional }: Requirement, range: string): Promise<Release | undefined> {
    try {
      const release = await this.#cache.get(name, range);
      return isOptional && looksNative(release.manifest) ? undefined : release;
    } catch (error) {
      if (isOptional && error instanceof CompileError && error.faults[0]?.code === "package_not_found")
        return undefined;
      throw error;
    }
  }

  /**
   * Prefers the pin whose `usedBy` lists this requirement, then other pins, then versions already chosen. A peer
   * dependency must be shared, so it takes an already chosen version whenever one fits.
   */
  #pickVersion(requirement: Requirement, known: ResolvedPackage[]): string | undefined {
    const fitting = (packages: Package[]): string[] =>
      packages
        .filter(({ name, version }) => name === requirement.name && fits(version, requirement.range))
        .map(({ version }) => version);
    const [shared, pinned] = [fitting(known), fitting(this.#pins)];
    const [own] = fitting(this.#pins.filter(({ usedBy }) => usedBy?.includes(formatRequirement(requirement))));
    if (requirement.isPeer && shared.length > 0) return shared.find((version) => version === own) ?? shared[0];
    return own ?? shared.find((version) => pinned.includes(version)) ?? pinned[0] ?? shared[0];
  }

  #add(release: Release, by: Dependent): ResolvedPackage {
    const label = formatPackage(release);
    if (this.#pins.some((pin) => formatPackage(pin) === label && pin.integrity !== release.integrity)) {
      const problem = `${label} is not the package that was pinned: its hash is now ${release.integrity}.`;
      const remedy =
        "Check the registry. To accept it, use another version, or remove the plugin's entry from rho.lock.";
      throw compileError("integrity_mismatch", `${problem} ${remedy}`);
    }
    this.#bytes += release.tarball.length;
    if (++this.#count > MAX_PACKAGES.count) throw overLimit(`${MAX_PACKAGES.count} packages`);
    if (this.#bytes > MAX_PACKAGES.downloadBytes)
      throw overLimit(`${formatBytes(MAX_PACKAGES.downloadBytes)} to download`);
    const chosen = { ...release, trail: [...by.trail, label], dependencies: new Map(), usedBy: [] };
    this.chosen.set(release.name, [...(this.chosen.get(release.name) ?? []), chosen]);
    return chosen;
  }
}

export interface Resolution {
  plugin: Dependent;
  /** Of several versions of a package, the one with the fewest steps from the plugin is listed first. */
  packages: ResolvedPackage[];
  /** Sorted by name and version. Passing these back as pins gives the same resolution on any machine. */
  pins: Package[];
}

/** Resolves the plugin's dependencies and all of theirs, breadth first. */
async function choose(wanted: Dependency[], graph: Graph): Promise<Resolution> {
  const plugin: Dependent = { trail: [], dependencies: new Map() };
  const limit = pLimit(8);
  let requirements: Requirement[] = wanted.map((entry) => ({ ...entry, by: plugin, entry: entry.alias }));
  while (requirements.length > 0) {
    const failures: unknown[] = [];
    const groups = [...Map.groupBy(requirements, ({ name }) => name).values()];
    // After a failure no download starts, but those under way are awaited, so that none outlives the proposal.
    const further = await limit.map(groups, (group) =>
      failures.length > 0 ? [] : graph.resolve(group).catch((error: unknown) => void failures.push(error)),
    );
    if (failures.length > 0) throw failures[0];
    requirements = further.flatMap((more) => more ?? []);
  }
  const names = [...graph.chosen.keys()].sort();
  const packages = names.flatMap((name) => graph.chosen.get(name) ?? []);
  const pins = packages.map(({ name, version, integrity, usedBy }) => {
    const isOnlyVersion = graph.chosen.get(name)?.length === 1;
    return isOnlyVersion ? { name, version, integrity } : { name, version, integrity, usedBy: usedBy.toSorted() };
  });
  return { plugin, packages, pins: pins.sort((a, b) => byName(a.name, b.name) || byName(a.version, b.version)) };
}

/** Chooses the plugin's packages, keeping what is pinned wherever package.json still allows it. */
export async function choosePackages(wanted: Dependency[], pinned: unknown, cache: PackageCache): Promise<Resolution> {
  const pins = parsePins(pinned);
  const newestFirst = pins.toSorted((a, b) => semver.rcompare(a.version, b.version));
  const choice = await choose(wanted, new Graph(cache, newestFirst));
  const isAmbiguous = pins.some(({ name, usedBy }, at) => !usedBy && pins[at - 1]?.name === name);
  if (!isAmbiguous) return choice;
  // rho.lock pins two versions without `usedBy`. Try oldest first too, and prefer the result that uses every pin.
  const usesEveryPin = ({ pins: used }: Resolution): boolean =>
    isDeepStrictEqual(used.map(formatPackage), pins.map(formatPackage));
  const exact = usesEveryPin(choice) ? choice : await choose(wanted, new Graph(cache, newestFirst.toReversed()));
  if (!usesEveryPin(exact)) return choice;
  return { ...exact, pins: exact.pins.map(({ name, version, integrity }) => ({ name, version, integrity })) };
}
