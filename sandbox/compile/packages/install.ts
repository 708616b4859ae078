import type { Package } from "../../build.ts";
import { CompileError } from "../problem.ts";
import { findWord, PLUGINS_ROOT, type Snapshot } from "../snapshot.ts";
import { PackageCache } from "./cache.ts";
import { choosePackages } from "./graph.ts";
import { Registry } from "./registry.ts";
import { type Builds, PackageResolver } from "./resolver.ts";
import { PackageTree } from "./tree.ts";
import { DependencyError, wantedByPlugin } from "./wanted.ts";

/** A plugin's packages, in memory. */
export interface Installed {
  /** Sorted. */
  packages: Package[];
  /** The names that the plugin itself may import. */
  direct: Set<string>;
  tree: PackageTree;
  resolver(builds: Builds): PackageResolver;
}

export interface InstallOptions {
  env: NodeJS.ProcessEnv;
  project: string;
  pinned: unknown;
  signal?: AbortSignal;
}

/** Gives nothing if the plugin's package.json lists no package. */
export async function install(snapshot: Snapshot, options: InstallOptions): Promise<Installed | undefined> {
  const file = `${snapshot.name}/package.json`;
  try {
    const wanted = wantedByPlugin(snapshot.sources[file] ?? "{}");
    if (wanted.length === 0) return undefined;
    const cache = new PackageCache(options.env, await Registry.load(options.env, options.project, options.signal));
    const { plugin, packages, pins } = await choosePackages(wanted, options.pinned, cache);
    const tree = await PackageTree.unpack(PLUGINS_ROOT + snapshot.name, plugin, packages);
    return {
      packages: pins,
      direct: new Set(plugin.dependencies.keys()),
      tree,
      resolver: (builds) => new PackageResolver(tree, builds),
    };
  } catch (error) {
    if (!(error instanceof CompileError)) throw error;
    const place = findWord(snapshot.sources, file, error instanceof DependencyError ? `"${error.entry}"` : undefined);
    throw new CompileError(...error.faults.map((fault) => ({ ...fault, ...place })));
  }
}
