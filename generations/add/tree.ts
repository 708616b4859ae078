// A source's files, in the same form whether they come from a folder, git or npm.
import { lstatSync, readdirSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { MB } from "../../base/bytes.ts";
import { RhoError } from "../../base/errors.ts";
import { isDataFile } from "../../sandbox/compile/data-files.ts";
import { isSourceFile, isSourceFolder } from "../../sandbox/compile/file-types.ts";

/** Limits on a whole repository, package or folder. The plugin in it must also fit the smaller `MAX.sourceBytes`. */
export const MAX_SOURCE = { bytes: 128 * MB, files: 50_000, fetchMs: 120_000 } as const;

export interface Entry {
  bytes: number;
  isLink: boolean;
  read(): Promise<Uint8Array>;
}

/** The files of a source that could belong to a plugin, by path. None is read until it is needed. */
export type Tree = Map<string, Entry>;

export interface OpenedSource extends Partial<Disposable> {
  tree: Tree;
  /** Identifies the source exactly, with its commit or its version. */
  label: string;
  /** The fallback name for a plugin at the source's top whose own name can't be read from its text. */
  name: string;
}

export const PROJECT_PLUGINS = ".rho/plugins/";

export const tooLarge = (what: string, limit: string): RhoError =>
  new RhoError("too_large", {
    problem: `${what} is over the limit of ${limit}.`,
    remedy: "Add a folder that holds the plugin alone.",
  });

// Boundary: source -> plugins folder. A repository or a tarball picks its own paths. After a leading `.rho/plugins/`,
// no segment may be empty, start with a dot, or be `node_modules`. That keeps out `..`, `.git` and `.npmrc`.
/** Links pass this test, so that they are later refused and not silently skipped. */
export function mayBelongToPlugin(path: string, isLink: boolean): boolean {
  const parts = (path.startsWith(PROJECT_PLUGINS) ? path.slice(PROJECT_PLUGINS.length) : path).split("/");
  const last = parts.at(-1) ?? "";
  return parts.every((part) => part && isSourceFolder(part)) && (isLink || isSourceFile(last) || isDataFile(last));
}

/** Lists the files under `folder`, or only those under its entries in `names`. */
export function treeOnDisk(folder: string, names: string[] = readdirSync(folder)): Tree {
  const tree: Tree = new Map();
  const paths = [...names];
  for (const path of paths) {
    if (paths.length > MAX_SOURCE.files) throw tooLarge(folder, `${MAX_SOURCE.files} files`);
    const absolute = join(folder, path);
    const stats = lstatSync(absolute, { throwIfNoEntry: false });
    if (stats?.isDirectory()) {
      if (path === ".rho") paths.push(".rho/plugins");
      if (!isSourceFolder(basename(path))) continue;
      for (const name of readdirSync(absolute)) paths.push(`${path}/${name}`);
    } else if (stats && (stats.isFile() || stats.isSymbolicLink()) && mayBelongToPlugin(path, stats.isSymbolicLink())) {
      tree.set(path, { bytes: stats.size, isLink: stats.isSymbolicLink(), read: () => readFile(absolute) });
    }
  }
  return tree;
}
