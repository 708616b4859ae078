import type { Package } from "../../build.ts";
import { CompileError } from "../problem.ts";
import { findWord, PLUGINS_ROOT, type Snapshot } from "../snapshot.ts";
import { PackageCache } from "./cache.ts";
import { DependencyError, parsePluginDependencies } from "./dependencies.ts";
import { choosePackages } from "./graph.ts";
import { Registry } from "./registry.ts";
import { type BuildTarget, PackageResolver } from "./resolver.ts";
import { PackageTree } from "./tree.ts";

export interface Installed {
  /** Sorted by name and version. */
  packages: Package[];
  /** The names that the plugin itself may import. */
  direct: Set<string>;
  tree: PackageTree;
  resolver(target: BuildTarget): PackageResolver;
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
    const { plugin, packages, pins } = await choosePackages(wanted, options.pinned, cache);
    const tree = await PackageTree.unpack(PLUGINS_ROOT + snapshot.name, plugin, packages);
    return {
      packages: pins,
      direct: new Set(plugin.dependencies.keys()),
      tree,
      resolver: (target) => new PackageResolver(tree, target),
    };
  } catch (error) {
    if (!(error instanceof CompileError)) throw error;
    const place = findWord(snapshot.sources, file, error instanceof DependencyError ? `"${error.entry}"` : undefined);
    throw new CompileError(...error.faults.map((fault) => ({ ...fault, ...place })));
  }
}
