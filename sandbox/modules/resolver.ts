// Finds the file that a `require` or an `import` names, by Node's rules. The compiler and the guest share this code, so
// both find the same file. It differs from Node in one way: an `import` too may leave out an extension or `/index.js`.
import { errorMessage } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { moduleError } from "./errors.ts";
import { lookUpExport, lookUpSubpath, type RequestKind } from "./export-maps.ts";
import { isPath, parentFolder, parsePackageName, resolvePath } from "./paths.ts";

export interface FoundEntry {
  kind: "file" | "directory";
  /** The path with every link followed. */
  realPath: string;
}

/** The files in which a resolver looks. Paths are absolute and normalized. */
export interface ModuleFiles {
  find(path: string): FoundEntry | undefined;
  readText(path: string): string;
  /** The `node_modules` folders in which a file of `folder` looks for packages, nearest first. */
  listPackageFolders(folder: string): string[];
}

type Manifest = Record<string, unknown>;

/** With `ambiguous`, a file is CommonJS unless it has the syntax of an ES module. */
export type ModuleFormat = "commonjs" | "module" | "json" | "addon" | "ambiguous";

const EXTENSIONS = [".js", ".json", ".node"];
const FORMATS: Record<string, ModuleFormat> = {
  cjs: "commonjs",
  cts: "commonjs",
  mjs: "module",
  mts: "module",
  json: "json",
  node: "addon",
};

/** Lists `folder`'s own `node_modules` and those of the folders above it. */
export function listNodeModules(folder: string): string[] {
  const above = folder === "/" ? [] : listNodeModules(parentFolder(folder));
  return folder.endsWith("/node_modules") ? above : [resolvePath(folder, "node_modules"), ...above];
}

export class Resolver {
  readonly #files: ModuleFiles;
  readonly #isBuiltin: (specifier: string) => boolean;
  readonly #manifests = new Map<string, Manifest>();

  constructor(files: ModuleFiles, isBuiltin: (specifier: string) => boolean) {
    this.#files = files;
    this.#isBuiltin = isBuiltin;
  }

  /**
   * Returns the real path of a file, or `node:NAME`, or undefined if there is no such module. Throws Node's error if
   * the package's maps don't allow the specifier.
   */
  resolve(folder: string, specifier: string, kind: RequestKind): string | undefined {
    if (this.#isBuiltin(specifier)) return specifier.replace(/^(node:)?/, "node:");
    if (isPath(specifier)) return this.#findModule(resolvePath(folder, specifier), /(^|\/)\.{0,2}$/.test(specifier));
    if (specifier.startsWith("#")) return this.#resolveImportsMap(folder, specifier, kind);
    return this.#resolvePackage(folder, specifier, kind);
  }

  findFormat(path: string): ModuleFormat {
    const extension = /\.([^./]+)$/.exec(path)?.[1] ?? "js";
    if (!/^[jt]sx?$/.test(extension))
      return Object.hasOwn(FORMATS, extension) ? (FORMATS[extension] as ModuleFormat) : "commonjs";
    const type = this.findScope(parentFolder(path))?.manifest.type;
    // A compiler accepts `import` whatever the package's type is.
    return type === "module" || (type === "commonjs" && extension === "js") ? type : "ambiguous";
  }

  /** Finds the nearest package.json at or above `folder`, within the same package. */
  findScope(folder: string): { root: string; manifest: Manifest } | undefined {
    for (let root = folder; !root.endsWith("/node_modules"); root = parentFolder(root)) {
      const manifest = this.#readManifest(root);
      if (manifest) return { root, manifest };
      if (root === "/") break;
    }
    return undefined;
  }

  #readManifest(folder: string): Manifest | undefined {
    if (this.#manifests.has(folder)) return this.#manifests.get(folder);
    const file = this.#findFile(resolvePath(folder, "package.json"));
    let manifest: unknown;
    try {
      manifest = file && JSON.parse(this.#files.readText(file).replace(/^\uFEFF/, ""));
    } catch (error) {
      throw moduleError("ERR_INVALID_PACKAGE_CONFIG", `Invalid package config ${file}: ${errorMessage(error)}`);
    }
    if (isObject(manifest)) this.#manifests.set(folder, manifest);
    return this.#manifests.get(folder);
  }

  #findFile(path: string): string | undefined {
    const found = this.#files.find(path);
    return found?.kind === "file" ? found.realPath : undefined;
  }

  #findWithExtension(path: string): string | undefined {
    for (const extension of ["", ...EXTENSIONS]) {
      const file = this.#findFile(path + extension);
      if (file) return file;
    }
    return undefined;
  }

  #findModule(path: string, mustBeFolder: boolean): string | undefined {
    const file = mustBeFolder ? undefined : this.#findWithExtension(path);
    if (file || this.#files.find(path)?.kind !== "directory") return file;
    const { main } = this.#readManifest(path) ?? {};
    const start = typeof main === "string" && main ? resolvePath(path, main) : undefined;
    const named = start && (this.#findWithExtension(start) ?? this.#findWithExtension(`${start}/index`));
    return named ?? this.#findWithExtension(`${path}/index`);
  }

  #resolvePackage(folder: string, specifier: string, kind: RequestKind): string | undefined {
    const name = parsePackageName(specifier);
    const subpath = `.${specifier.slice(name.length)}`;
    const scope = this.findScope(folder);
    if (scope?.manifest.name === name && scope.manifest.exports != null) {
      return this.#resolveExportsMap(scope.root, scope.manifest.exports, subpath, kind);
    }
    for (const packages of this.#files.listPackageFolders(folder)) {
      if (!this.#files.find(packages)) continue;
      const root = `${packages}/${name}`;
      const { exports } = this.#readManifest(root) ?? {};
      // A trailing slash, as in `require("buffer/")`, only says that the package is meant, and not Node's module.
      if (exports != null) return this.#resolveExportsMap(root, exports, subpath === "./" ? "." : subpath, kind);
      const file = this.#findModule(resolvePath(packages, specifier), specifier.endsWith("/"));
      if (file) return file;
    }
    return undefined;
  }

  #resolveExportsMap(root: string, exports: unknown, subpath: string, kind: RequestKind): string | undefined {
    const target = lookUpExport(exports, subpath, kind);
    if (target !== undefined) return this.#findTarget(root, target);
    const problem =
      subpath === "." ? 'No "exports" main defined' : `Package subpath '${subpath}' is not defined by "exports"`;
    throw moduleError("ERR_PACKAGE_PATH_NOT_EXPORTED", `${problem} in ${root}/package.json`);
  }

  #resolveImportsMap(folder: string, specifier: string, kind: RequestKind): string | undefined {
    const { root = folder, manifest } = this.findScope(folder) ?? {};
    const target = isObject(manifest?.imports) ? lookUpSubpath(manifest.imports, specifier, kind) : undefined;
    if (target === undefined) {
      const message = `Package import specifier "${specifier}" is not defined in package ${root}/package.json`;
      throw moduleError("ERR_PACKAGE_IMPORT_NOT_DEFINED", message);
    }
    return isPath(target) || target.startsWith("#") ? this.#findTarget(root, target) : this.resolve(root, target, kind);
  }

  #findTarget(root: string, target: string): string | undefined {
    if (target.startsWith("./") && !/\/\.\.(\/|$)/.test(target))
      return this.#findWithExtension(resolvePath(root, target));
    const message = `Invalid target "${target}" defined in the package config ${root}/package.json`;
    throw moduleError("ERR_INVALID_PACKAGE_TARGET", message);
  }
}
