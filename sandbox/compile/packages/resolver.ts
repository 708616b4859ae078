import { posix } from "node:path";
import enhanced, { type FileSystem, type ResolveRequest, type Resolver } from "enhanced-resolve";
import { minimatch } from "minimatch";
import { isObject } from "../../../base/json.ts";
import type { PackageTree } from "./tree.ts";

/** Which of a package's builds to take. A guest is most like a web worker: it has a browser's APIs, and no DOM. */
export type Builds = "browser" | "node";

export interface PackageFile {
  path: string;
  /** False if its package says that it does nothing but export, so that it can be left out when unused. */
  sideEffects: boolean;
  /** Its package has `"type": "module"`. */
  isModule: boolean;
  /** Its package is a native addon, with no build for browsers. */
  isNative: boolean;
}

/** Boundary: package -> host. `exports` and `browser` maps name any path they like; this is all that they can see. */
function fileSystemOf(tree: PackageTree): FileSystem {
  const absent = Object.assign(new Error("ENOENT"), { code: "ENOENT" });
  // Some package.json files are hundreds of kilobytes, and every import reads one.
  const parsed = new Map<string, unknown>();
  const files = {
    statSync(path: string): object {
      const real = tree.realPath(path);
      if (!tree.files.has(real) && !tree.isFolder(real)) throw absent;
      return { isFile: () => tree.files.has(real), isDirectory: () => tree.isFolder(real) };
    },
    readJsonSync(path: string): unknown {
      const real = tree.realPath(path);
      const text = tree.files.get(real);
      if (text === undefined) throw absent;
      if (!parsed.has(real)) parsed.set(real, JSON.parse(text));
      return parsed.get(real);
    },
  };
  return files as unknown as FileSystem;
}

function hasSideEffects(declared: unknown, file: string): boolean {
  if (!Array.isArray(declared)) return declared !== false;
  return declared.some((glob) => minimatch(posix.normalize(file), posix.normalize(String(glob)), { matchBase: true }));
}

/** Finds the file that an import names, by the rules that bundlers share. */
export class PackageResolver {
  readonly #tree: PackageTree;
  readonly #builds: Builds;
  readonly #manifests = new Map<string, Record<string, unknown>>();
  readonly #resolvers: Record<"import" | "require", Resolver[]>;

  constructor(tree: PackageTree, builds: Builds) {
    this.#tree = tree;
    this.#builds = builds;
    const fileSystem = fileSystemOf(tree);
    const browser = builds === "browser" ? ["browser"] : [];
    // Some packages export under no condition but "node", and need nothing that a guest lacks.
    const resolversFor = (kind: string, mainFields: string[]): Resolver[] =>
      (builds === "browser" ? [["worker", "browser"], ["node"]] : [["node"]]).map((conditions) =>
        enhanced.ResolverFactory.createResolver({
          fileSystem,
          useSyncFileSystemCalls: true,
          symlinks: false,
          extensions: [".js", ".json", ".mjs", ".cjs"],
          conditionNames: [...conditions, kind, "module"],
          mainFields: [...browser, ...mainFields],
          aliasFields: browser,
        }),
      );
    this.#resolvers = {
      import: resolversFor("import", ["module", "main"]),
      require: resolversFor("require", ["main", "module"]),
    };
  }

  /** Gives "empty" for what a `browser` map turns off, and nothing for what isn't there. */
  resolve(folder: string, specifier: string, kind: "import" | "require"): PackageFile | "empty" | undefined {
    for (const resolver of this.#resolvers[kind]) {
      let found: ResolveRequest | undefined;
      resolver.resolve({}, folder, specifier, {}, (_error, _path, request) => {
        found = request;
      });
      if (found) return found.path === false ? "empty" : this.#describe(found);
    }
    return undefined;
  }

  /** Whether the `browser` map of the package in `folder` has something to say about a Node module. */
  replaces(folder: string, specifier: string): boolean {
    const { browser } = this.#manifestOf(folder);
    return this.#builds === "browser" && isObject(browser) && Object.hasOwn(browser, specifier);
  }

  #manifestOf(realPath: string): Record<string, unknown> {
    const file = `${this.#tree.rootOf(realPath)}/package.json`;
    try {
      const manifest = this.#manifests.get(file) ?? { ...JSON.parse(this.#tree.files.get(file) ?? "{}") };
      this.#manifests.set(file, manifest);
      return manifest;
    } catch {
      return {}; // Then nothing of that package resolves, and its importer is told so.
    }
  }

  #describe({ path, descriptionFileData: nearest, relativePath = "" }: ResolveRequest): PackageFile {
    const real = this.#tree.realPath(String(path).replaceAll("\0", ""));
    const hasBrowserBuild = (): boolean => {
      const { browser, exports } = this.#manifestOf(real);
      return this.#builds === "browser" && (Boolean(browser) || JSON.stringify(exports ?? "").includes('"browser"'));
    };
    return {
      path: real,
      sideEffects: hasSideEffects(nearest?.sideEffects, relativePath),
      isModule: nearest?.type === "module",
      isNative: real.endsWith(".node") || (this.#tree.isNative(real) && !hasBrowserBuild()),
    };
  }
}
