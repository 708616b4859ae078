// Where the loader finds modules: among the build's files, or else on disk, as far as the plugin may read it.

import { errorCode } from "../../../../base/errors.ts";
import { moduleError } from "../../../modules/errors.ts";
import type { RequestKind } from "../../../modules/export-maps.ts";
import { isPath, parentFolder } from "../../../modules/paths.ts";
import { type FoundEntry, listNodeModules, Resolver } from "../../../modules/resolver.ts";
import { type ModuleSource, PACKAGE_STORE } from "../../../modules/stored-files.ts";
import { BUILD_ROOT, TEMP_ROOT } from "../../../protocol.ts";
import { cwd, retireIsolate } from "../../bridge.ts";
import { MODULES } from "../../manifest.ts";
import { findBuildEntry, isBuildPath, port } from "../build-files.ts";
import { bundled } from "./bundled.ts";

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

/** The first lookup in the current search that the plugin's permissions refused. */
let refusal: Error | undefined;

function findOnDisk(path: string): FoundEntry | undefined {
  try {
    return { kind: disk().statSync(path).isDirectory() ? "directory" : "file", realPath: disk().realpathSync(path) };
  } catch (error) {
    // Every search looks for a package.json in the folders above, and does well without one.
    if (errorCode(error) === "denied" && !path.endsWith("/package.json")) refusal ??= error as Error;
    return undefined;
  }
}

/** A file of the build is passed by its place, so that its text need not cross into the isolate and back. */
export function findSource(path: string): ModuleSource {
  const entry = findBuildEntry(path);
  if (entry?.kind === "file") return entry.extent;
  // A module stays loaded in its isolate. The next call must see an edit to the file, and must record reading it.
  retireIsolate();
  return disk().readFileSync(path, "utf8");
}

export function readText(path: string): string {
  const source = findSource(path);
  return typeof source === "string" ? source : port.readText(source);
}

/**
 * A file of the build never looks outside it, so a missing package costs no effect. A search from the project ends in
 * the plugin's packages, since tools such as Babel look there for the presets that a plugin lists.
 */
export function listPackageFolders(folder: string): string[] {
  const all = listNodeModules(folder);
  if (isBuildPath(folder)) return all.filter(isBuildPath);
  const reachable = all.filter((path) => path.startsWith(`${cwd()}/`) || path.startsWith(`${TEMP_ROOT}/`));
  return [...reachable, `${BUILD_ROOT}${PACKAGE_STORE}/node_modules`];
}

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

/** As in a bundle, TypeScript may be named with `.js`, or with no extension. */
const listSpellings = (specifier: string): string[] =>
  isPath(specifier) ? [specifier, specifier.replace(/(\.([cm]?)js)?$/, ".$2ts")] : [specifier];

/** Returns a file's real path, or `node:NAME`. `folders` are where the search starts, if not beside the importer. */
export function resolve(specifier: string, importer: string, kind: RequestKind, folders?: string[]): string {
  if (specifier === "rho:plugin" && bundled.has(specifier)) return specifier;
  const isPackage = importer.includes("/node_modules/");
  refusal = undefined;
  for (const folder of folders ?? [parentFolder(importer)]) {
    for (const spelling of isPackage ? [specifier] : listSpellings(specifier)) {
      const found = resolver.resolve(folder, spelling, kind);
      if (found) return found;
    }
  }
  // Packages try for modules that they can do without, and know only Node's error.
  throw (!isPackage && refusal) || notFound(specifier, importer, kind);
}
