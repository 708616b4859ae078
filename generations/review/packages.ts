// Compares the npm packages of two builds.
import { tryParseJson } from "../../base/fallback.ts";
import { isObject } from "../../base/json.ts";
import type { Package, Sources } from "../../sandbox/build.ts";

export interface PackageChange {
  name: string;
  from: string | null;
  to: string | null;
  /** Whether the plugin's own package.json names it. The others come with those. */
  direct: boolean;
}

export interface Packaged {
  packages: Package[];
  sources: Sources;
}

function listDirect(plugin: string, sources: Sources): string[] {
  const manifest = tryParseJson(sources[`${plugin}/package.json`] ?? "{}");
  if (!isObject(manifest)) return [];
  const { dependencies, optionalDependencies, devDependencies } = manifest;
  const entries = (table: unknown): [string, unknown][] => (isObject(table) ? Object.entries(table) : []);
  return [
    ...entries(dependencies),
    ...entries(optionalDependencies),
    ...entries(devDependencies).filter(([alias]) => alias.startsWith("@types/")),
  ].map(([alias, range]) => /^npm:(@?[^@]+)/.exec(String(range))?.[1] ?? alias);
}

export function diffPackages(plugin: string, from: Packaged, to: Packaged): PackageChange[] {
  const byName = ({ packages }: Packaged): Map<string, Package[]> => Map.groupBy(packages, ({ name }) => name);
  const versions = (list: Package[] | undefined): string | null =>
    list?.map(({ version }) => version).join(", ") ?? null;
  const [old, now] = [byName(from), byName(to)];
  const [wasDirect, isDirect] = [listDirect(plugin, from.sources), listDirect(plugin, to.sources)];
  return [...new Set([...old.keys(), ...now.keys()])].sort().flatMap((name) => {
    const [was, is] = [old.get(name), now.get(name)];
    if (JSON.stringify(was) === JSON.stringify(is)) return [];
    return { name, from: versions(was), to: versions(is), direct: (is ? isDirect : wasDirect).includes(name) };
  });
}
