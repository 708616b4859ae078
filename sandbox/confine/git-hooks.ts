import { existsSync, readlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { foldCase, isWithin, realEntry, realPath } from "../../base/paths.ts";
import { findHooksAndSettings, findRelatedTrees, findTreesAround, findTreesUnder } from "./git.ts";

/** Finds the real path of each link that is followed to reach `path`. */
function findLinksOnPath(path: string, found = new Set<string>()): Set<string> {
  if (dirname(path) === path || realPath(path) === path) return found;
  findLinksOnPath(dirname(path), found);
  const entry = realEntry(path);
  if (found.has(entry) || realPath(entry) === entry) return found;
  return findLinksOnPath(resolve(dirname(entry), readlinkSync(entry)), found.add(entry));
}

/** Caches the repositories nested in each project. `has` finds one made later when asked about a path inside it. */
const innerTrees = new Map<string, string[]>();

/** Tells whether a path is a git hook or settings file. Make a new one for each tool call: the settings can change. */
export class GitHooks {
  readonly #root: string;
  readonly #env: NodeJS.ProcessEnv;
  readonly #trees = new Set<string>();
  readonly #folders = new Set<string>();
  readonly #places = new Set<string>();

  constructor(root: string, env: NodeJS.ProcessEnv = process.env) {
    this.#root = root;
    this.#env = env;
    const inner = innerTrees.get(root) ?? findTreesUnder(root);
    innerTrees.set(root, inner);
    this.#add([...findRelatedTrees(root), ...inner.filter((tree) => existsSync(join(tree, ".git")))]);
  }

  #add(trees: string[]): void {
    for (const tree of trees.filter((one) => !this.#trees.has(one))) {
      const { folders, files } = findHooksAndSettings(tree, this.#env, this.#root);
      // Links on the path are protected too, or a plugin could replace one with a folder of its own.
      const places = [...folders, ...files].flatMap((path) => [realPath(path), ...findLinksOnPath(path)]);
      for (const place of places) this.#places.add(foldCase(place));
      this.#trees.add(tree);
    }
  }

  has(real: string): boolean {
    if (!this.#folders.has(dirname(real))) this.#add(findTreesAround(dirname(real)));
    this.#folders.add(dirname(real));
    const path = foldCase(real);
    return this.#places.values().some((place) => isWithin(place, path));
  }
}
