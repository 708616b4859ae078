import type { Package } from "../../build.ts";
import { CompileError } from "../problem.ts";
import { findWord, PLUGINS_ROOT, type Snapshot } from "../snapshot.ts";
import { PackageCache } from "./cache.ts";
import { DependencyError, parsePluginDependencies } from "./dependencies.ts";
import { choosePackages } from "./graph.ts";
import { Registry } from "./registry.ts";
import type { PackageTree } from "./tree.ts";
import { unpack } from "./unpack.ts";

export interface Installed {
  /** Sorted by name and version. */
  packages: Package[];
  /** The names that the plugin itself may import. */
  direct: Set<string>;
  tree: PackageTree;
}

export interface InstallOptions {
  env: NodeJS.ProcessEnv;
  project: string;
  pinned: unknown;
  signal?: AbortSignal;
}

/** Downloads and unpacks a plugin's packages. Returns nothing if its package.json lists none. */
export async function install(snapshot: Snapshot, options: InstallOptions): Promise<Installed | undefined> {
  const file = `${snapshot.name}/package.json`;
  try {
    const wanted = parsePluginDependencies(snapshot.sources[file] ?? "{}");
    if (wanted.length === 0) return undefined;
    const cache = new PackageCache(options.env, await Registry.load(options.env, options.project, options.signal));
    const resolution = await choosePackages(wanted, options.pinned, cache);
    const tree = await unpack(PLUGINS_ROOT + snapshot.name, resolution);
    return { packages: resolution.pins, direct: new Set(resolution.plugin.dependencies.keys()), tree };
  } catch (error) {
    if (!(error instanceof CompileError)) throw error;
    const place = findWord(snapshot.sources, file, error instanceof DependencyError ? `"${error.entry}"` : undefined);
    throw new CompileError(...error.faults.map((fault) => ({ ...fault, ...place })));
  }
}
