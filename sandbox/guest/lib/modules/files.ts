// Where the loader finds modules: among the build's files, or else on disk, as far as the plugin may read it.
import { moduleError } from "../../../modules/errors.ts";
import type { RequestKind } from "../../../modules/export-maps.ts";
import { isPath, parentFolder } from "../../../modules/paths.ts";
import { type FoundEntry, listNodeModules, Resolver } from "../../../modules/resolver.ts";
import type { ModuleSource } from "../../../modules/stored-files.ts";
import { MODULES } from "../../manifest.ts";
import { findBuildEntry, isBuildPath, port } from "../build-files.ts";

/** Every library is given this function. Unlike an import, it loads a module only when it is called. */
declare const require: (specifier: string) => unknown;
export const loadBuiltin = (specifier: string): unknown => require(specifier);

/** A package gets a `node:fs` in which a file that the plugin may not read is simply missing. */
export function loadBuiltinFor(importer: string | null | undefined, specifier: string): unknown {
  if (!specifier.startsWith("node:fs") || !importer?.includes("/node_modules/")) return loadBuiltin(specifier);
  return (require("../fs-for-packages.ts") as typeof import("../fs-for-packages.ts")).modules[specifier];
}

const disk = (): typeof import("node:fs") => loadBuiltin("node:fs") as typeof import("node:fs");

/** Node has these only with the `node:` prefix, so the bare names are left to packages. */
const PREFIXED = /^(sea|sqlite|test)(\/|$)/;

export const builtinModules: string[] = Object.keys(MODULES).map((name) =>
  PREFIXED.test(name) ? `node:${name}` : name,
);

export const isBuiltin = (specifier: string): boolean =>
  !PREFIXED.test(specifier) && Object.hasOwn(MODULES, String(specifier).replace(/^node:/, ""));

function findOnDisk(path: string): FoundEntry | undefined {
  try {
    return { kind: disk().statSync(path).isDirectory() ? "directory" : "file", realPath: disk().realpathSync(path) };
  } catch {
    return undefined; // As in Node, a file that can't be read is not found.
  }
}

/** A file of the build is passed by its place, so that its text need not cross into the isolate and back. */
export function findSource(path: string): ModuleSource {
  const entry = findBuildEntry(path);
  return entry?.kind === "file" ? entry.extent : disk().readFileSync(path, "utf8");
}

export function readText(path: string): string {
  const source = findSource(path);
  return typeof source === "string" ? source : port.readText(source);
}

/** A file of the build never looks outside it, so a missing package costs no effect. */
export const listPackageFolders = (folder: string): string[] =>
  listNodeModules(folder).filter((packages) => !isBuildPath(folder) || isBuildPath(packages));

export const resolver: Resolver = new Resolver(
  { find: (path) => (isBuildPath(path) ? findBuildEntry(path) : findOnDisk(path)), readText, listPackageFolders },
  isBuiltin,
);

function notFound(specifier: string, importer: string, kind: RequestKind): Error {
  const isInBuild = isBuildPath(specifier.startsWith("/") ? specifier : importer);
  const remedy = !isInBuild
    ? " A file outside the plugin and its packages must be covered by permissions.read."
    : isPath(specifier) || specifier.startsWith("node:")
      ? ""
      : " If it is an optional package, list it in package.json.";
  const what = kind === "require" || isPath(specifier) ? "module" : "package";
  const code = kind === "require" ? "MODULE_NOT_FOUND" : "ERR_MODULE_NOT_FOUND";
  return moduleError(code, `Cannot find ${what} '${specifier}' imported from ${importer}.${remedy}`);
}

/** Returns a file's real path, or `node:NAME`. `folders` are where the search starts, if not beside the importer. */
export function resolve(specifier: string, importer: string, kind: RequestKind, folders?: string[]): string {
  for (const folder of folders ?? [parentFolder(importer)]) {
    const found = resolver.resolve(folder, specifier, kind);
    if (found) return found;
  }
  throw notFound(specifier, importer, kind);
}
