import { posix } from "node:path";
import enhanced, { type FileSystem, type ResolveRequest, type Resolver } from "enhanced-resolve";
import { minimatch } from "minimatch";
import { tryParseJson } from "../../../base/fallback.ts";
import { isObject } from "../../../base/json.ts";
import type { PackageTree } from "./tree.ts";

/** Which of a package's builds to use. A guest is most like a web worker: it has a browser's APIs, but no DOM. */
export type BuildTarget = "browser" | "node";

export interface PackageFile {
  path: string;
  /** False if its package says that it does nothing but export, so that it can be left out when unused. */
  sideEffects: boolean;
  /** Whether the file's package has `"type": "module"`. */
  isModule: boolean;
  /** Whether the file's package is a native addon with no build for browsers. */
  isNative: boolean;
}

/** Boundary: package -> host. `exports` and `browser` maps can name any path, so the resolver sees only `tree`. */
function createFileSystem(tree: PackageTree): FileSystem {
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
  readonly #target: BuildTarget;
  readonly #manifests = new Map<string, unknown>();
  readonly #resolvers: Record<"import" | "require", Resolver[]>;

  constructor(tree: PackageTree, target: BuildTarget) {
    this.#tree = tree;
    this.#target = target;
    const fileSystem = createFileSystem(tree);
    const browser = target === "browser" ? ["browser"] : [];
    // A browser bundle falls back to "node": some packages export nothing else, yet work in a guest.
    const createResolvers = (kind: string, mainFields: string[]): Resolver[] =>
      (target === "browser" ? [["worker", "browser"], ["node"]] : [["node"]]).map((conditions) =>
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
      import: createResolvers("import", ["module", "main"]),
      require: createResolvers("require", ["main", "module"]),
    };
  }

  /** Returns "empty" for an import that a `browser` map turns off, and nothing if there is no such file. */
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

  /** Whether the `browser` map of the package in `folder` replaces or turns off a Node module. */
  isRemapped(folder: string, specifier: string): boolean {
    const { browser } = this.#readManifest(folder);
    return this.#target === "browser" && isObject(browser) && Object.hasOwn(browser, specifier);
  }

  #readManifest(realPath: string): Record<string, unknown> {
    const file = `${this.#tree.findPackageRoot(realPath)}/package.json`;
    const manifest = this.#manifests.get(file) ?? tryParseJson(this.#tree.files.get(file) ?? "{}");
    this.#manifests.set(file, manifest);
    return isObject(manifest) ? manifest : {}; // A broken package.json is reported later, as a failed import.
  }

  #describe({ path, descriptionFileData: nearest, relativePath = "" }: ResolveRequest): PackageFile {
    const real = this.#tree.realPath(String(path).replaceAll("\0", ""));
    const hasBrowserBuild = (): boolean => {
      const { browser, exports } = this.#readManifest(real);
      return this.#target === "browser" && (Boolean(browser) || JSON.stringify(exports ?? "").includes('"browser"'));
    };
    return {
      path: real,
      sideEffects: hasSideEffects(nearest?.sideEffects, relativePath),
      isModule: nearest?.type === "module",
      isNative: real.endsWith(".node") || (this.#tree.isNative(real) && !hasBrowserBuild()),
    };
  }
}
