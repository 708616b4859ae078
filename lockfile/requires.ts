import { loadSemver } from "../base/load-packages.cjs";
import { CONTRACT_VERSION, type Declaration } from "../sandbox/build.ts";

export type Requirer = Pick<Declaration, "version" | "requires">;

/** A requirement that a set of plugins doesn't meet. `found` is the version that is there instead, if one is. */
export interface Unmet {
  plugin: string;
  needs: string;
  range: string;
  found?: string;
}

export function unmetRequirements(plugins: ReadonlyMap<string, Requirer>): Unmet[] {
  const unmet: Unmet[] = [];
  plugins.forEach(({ requires }, plugin) => {
    for (const [needs, range] of Object.entries(requires)) {
      const found = needs === "rho" ? CONTRACT_VERSION : plugins.get(needs)?.version;
      if (found === undefined || !loadSemver().satisfies(found, range)) unmet.push({ plugin, needs, range, found });
    }
  });
  return unmet;
}

export function describeUnmet({ plugin, needs, range, found }: Unmet): string {
  const wanted = `"${plugin}" requires ${needs === "rho" ? "the plugin contract" : `"${needs}"`} ${range}`;
  return found === undefined ? `${wanted}, which is not there.` : `${wanted}, and it is at ${found}.`;
}

/** The shortest chain of requirements that leads from `start` back to it, such as [a, b, a]. */
export function cycleThrough(start: string, plugins: ReadonlyMap<string, Requirer>): string[] | undefined {
  const paths = new Map([[start, [start]]]);
  for (const [name, path] of paths) {
    for (const next of Object.keys(plugins.get(name)?.requires ?? {})) {
      if (next === start) return [...path, start];
      if (!paths.has(next)) paths.set(next, [...path, next]);
    }
  }
  return undefined;
}
