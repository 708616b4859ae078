import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import semver from "semver";
import { formatBytes } from "../../../base/bytes.ts";
import { isObject } from "../../../base/json.ts";
import { byName } from "../../../base/text.ts";
import type { Package } from "../../build.ts";
import { CompileError } from "../problem.ts";
import type { PackageCache, Release } from "./cache.ts";
import { MAX_PACKAGES, overLimit } from "./limits.ts";
import { DependencyError, type Wanted, wantedByPackage } from "./wanted.ts";

/** The plugin or a package, and what each name that it imports stands for. */
export interface Dependent {
  /** The packages that lead to it from the plugin, itself included. */
  trail: string[];
  dependencies: Map<string, Chosen>;
}

export type Chosen = Release & Dependent & { usedBy: string[] };

/** `entry` is the one in the plugin's package.json that leads to it. */
type Need = Wanted & { by: Dependent; entry: string };

export const labelOf = ({ name, version }: Package): string => `${name}@${version}`;

/** Names one entry of one package.json, the plugin's or a package's. */
const labelOfNeed = ({ by, alias }: Need): string => `${by.trail.at(-1) ?? "package.json"} > ${alias}`;

/** Boundary: project -> host. A pin only picks among the versions that a range allows, and can only fail a hash. */
function parsePins(untrusted: unknown): Package[] {
  const isPin = (pin: unknown): pin is Package =>
    isObject(pin) &&
    [pin.name, pin.version, pin.integrity].every((field) => typeof field === "string") &&
    semver.valid(String(pin.version)) === pin.version &&
    (pin.usedBy === undefined || Array.isArray(pin.usedBy));
  if (Array.isArray(untrusted) && untrusted.length <= MAX_PACKAGES.count && untrusted.every(isPin)) return untrusted;
  const problem = `The pinned packages must be ${MAX_PACKAGES.count} at most, each with a name, an exact version and an integrity.`;
  throw new CompileError({
    code: "invalid_pin",
    message: `${problem} Restore rho.lock, or remove this plugin's entry.`,
  });
}

/** A tag such as "latest" says nothing of versions, so any fits it. */
const fits = (version: string, range: string): boolean =>
  semver.validRange(range, true) === null || range === "*" || semver.satisfies(version, range, true);

/** Says which packages led to a refusal. */
function blame(error: unknown, { trail }: Dependent, entry: string): unknown {
  if (!(error instanceof CompileError)) return error;
  const suffix = trail.length > 0 ? ` It is needed by ${trail.join(" -> ")}.` : "";
  return new DependencyError(entry, ...error.faults.map((fault) => ({ ...fault, message: fault.message + suffix })));
}

class Graph {
  readonly chosen = new Map<string, Chosen[]>();
  readonly #cache: PackageCache;
  readonly #pins: Package[];
  #count = 0;
  #bytes = 0;

  /** Of the `pins` that fit a range, earlier ones are preferred. */
  constructor(cache: PackageCache, pins: Package[]) {
    this.#cache = cache;
    this.#pins = pins;
  }

  /** Meets needs of one name, in order, so that the result never depends on which download ends first. */
  async meet(needs: Need[]): Promise<Need[]> {
    const further: Need[] = [];
    for (const need of needs) {
      const known = this.chosen.get(need.name) ?? [];
      const version = this.#prefer(need, known);
      let chosen = known.find((other) => other.version === version);
      let blamed = need.by;
      try {
        if (!chosen) {
          const added = this.#add(await this.#cache.get(need.name, version ?? need.range), need.by);
          chosen = blamed = added;
          further.push(
            ...wantedByPackage(added.manifest).map((wanted) => ({ ...wanted, by: added, entry: need.entry })),
          );
        }
      } catch (error) {
        throw blame(error, blamed, need.entry);
      }
      need.by.dependencies.set(need.alias, chosen);
      chosen.usedBy.push(labelOfNeed(need));
    }
    return further;
  }

  /**
   * The pin that names this need comes first, then other pins, and then copies already chosen. A peer must share its
   * copy, so for it any copy already chosen comes before a pin that is not one.
   */
  #prefer(need: Need, known: Chosen[]): string | undefined {
    const fitting = (packages: Package[]): string[] =>
      packages
        .filter(({ name, version }) => name === need.name && fits(version, need.range))
        .map(({ version }) => version);
    const [shared, pinned] = [fitting(known), fitting(this.#pins)];
    const [own] = fitting(this.#pins.filter(({ usedBy }) => usedBy?.includes(labelOfNeed(need))));
    if (need.isPeer && shared.length > 0) return shared.find((version) => version === own) ?? shared[0];
    return own ?? shared.find((version) => pinned.includes(version)) ?? pinned[0] ?? shared[0];
  }

  #add(release: Release, by: Dependent): Chosen {
    const label = labelOf(release);
    if (this.#pins.some((pin) => labelOf(pin) === label && pin.integrity !== release.integrity)) {
      const problem = `${label} is not the package that was pinned: its hash is now ${release.integrity}.`;
      const remedy =
        "Check the registry. To accept it, use another version, or remove the plugin's entry from rho.lock.";
      throw new CompileError({ code: "integrity_mismatch", message: `${problem} ${remedy}` });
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

export interface Choice {
  plugin: Dependent;
  /** For each name, the nearest copy is listed first. */
  packages: Chosen[];
  /** Sorted. Given back as pins, these make the same choice on any machine. */
  pins: Package[];
}

/** Chooses a version for all that the plugin needs, breadth first. */
async function choose(wanted: Wanted[], graph: Graph): Promise<Choice> {
  const plugin: Dependent = { trail: [], dependencies: new Map() };
  const atOnce = pLimit(8);
  let needs: Need[] = wanted.map((entry) => ({ ...entry, by: plugin, entry: entry.alias }));
  while (needs.length > 0) {
    const failures: unknown[] = [];
    const groups = [...Map.groupBy(needs, ({ name }) => name).values()];
    // Downloads that have begun are awaited, so that none outlives its proposal.
    const further = await atOnce.map(groups, (group) =>
      failures.length > 0 ? [] : graph.meet(group).catch((error: unknown) => void failures.push(error)),
    );
    if (failures.length > 0) throw failures[0];
    needs = further.flatMap((more) => more ?? []);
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
export async function choosePackages(wanted: Wanted[], pinned: unknown, cache: PackageCache): Promise<Choice> {
  const pins = parsePins(pinned);
  const newestFirst = pins.toSorted((a, b) => semver.rcompare(a.version, b.version));
  const choice = await choose(wanted, new Graph(cache, newestFirst));
  const isAmbiguous = pins.some(({ name, usedBy }, at) => !usedBy && pins[at - 1]?.name === name);
  if (!isAmbiguous) return choice;
  // A lockfile may list two versions without saying who uses which. The choice that uses every pin is the one meant.
  const usesEveryPin = ({ pins: used }: Choice): boolean => isDeepStrictEqual(used.map(labelOf), pins.map(labelOf));
  const exact = usesEveryPin(choice) ? choice : await choose(wanted, new Graph(cache, newestFirst.toReversed()));
  if (!usesEveryPin(exact)) return choice;
  return { ...exact, pins: exact.pins.map(({ name, version, integrity }) => ({ name, version, integrity })) };
}
