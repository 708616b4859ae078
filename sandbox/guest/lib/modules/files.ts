// Where the loader finds modules: among the build's files, or else on disk, as far as the plugin may read it.

import { errorCode } from "../../../../base/errors.ts";
import { moduleError } from "../../../modules/errors.ts";
import type { RequestKind } from "../../../modules/export-maps.ts";
import { isPath, parentFolder, parsePackageName, resolvePath } from "../../../modules/paths.ts";
import { type FoundEntry, listNodeModules, Resolver } from "../../../modules/resolver.ts";
import { type ModuleSource, PACKAGE_STORE } from "../../../modules/stored-files.ts";
import { BUILD_ROOT, TEMP_ROOT } from "../../../protocol.ts";
import { addAdvice, cwd, retireIsolate } from "../../bridge.ts";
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

/** The lookups in the current search that the plugin's permissions refused, by path. */
const refusals = new Map<string, Error>();

function findOnDisk(path: string): FoundEntry | undefined {
  try {
    return { kind: disk().statSync(path).isDirectory() ? "directory" : "file", realPath: disk().realpathSync(path) };
  } catch (error) {
    if (errorCode(error) === "denied") refusals.set(path, error as Error);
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

const ALIAS_REMEDY =
  "The paths in tsconfig.json don't apply at run time: import the file by a fixed path, or run it with a program such as tsx.";

/** Whether no package can have this name, as with `@/config`. */
const isAlias = (specifier: string): boolean => /^(@\/|[~$])/.test(specifier);

/** Returns the refusal that may have hidden a module. Most are of guesses, such as `src.js` for `src`, and prove nothing. */
function findRefusal(specifier: string, folder: string): Error | undefined {
  if (isAlias(specifier)) return undefined;
  if (!isPath(specifier)) {
    const root = `${cwd()}/node_modules`;
    return [root, `${root}/${specifier}`].map((path) => refusals.get(path)).find(Boolean);
  }
  const path = resolvePath(folder, specifier);
  const mayBeTypeScript = !/\.\w+$/.test(path) && !refusals.has(`${path}.ts`);
  return mayBeTypeScript ? undefined : refusals.get(path);
}

function findRemedy(specifier: string, importer: string): string {
  if (isPath(specifier) || specifier.startsWith("node:")) return "";
  if (isBuildPath(importer)) return "If it is an optional package, list it in package.json.";
  if (isAlias(specifier)) return ALIAS_REMEDY;
  return /\.[cm]?tsx?$/.test(importer) ? `If it is a package, install it. ${ALIAS_REMEDY}` : "Install it.";
}

function notFound(specifier: string, importer: string, kind: RequestKind, remedy: string): Error {
  const what = kind === "require" || isPath(specifier) ? "module" : "package";
  const code = kind === "require" ? "MODULE_NOT_FOUND" : "ERR_MODULE_NOT_FOUND";
  return moduleError(code, `Cannot find ${what} '${specifier}' imported from ${importer}. ${remedy}`.trimEnd());
}

/** Matches an addon, and a package that holds one for a single platform. A build leaves those out. */
const ADDON = /\.node$|-(linux|darwin)-(x64|arm64)/;

/** An addon's loader catches rho's error and blames the installation, so the cause is added if the call fails. */
export function adviseOnAddon(importer: string): void {
  const name = importer.includes("/node_modules/")
    ? parsePackageName(importer.split("/node_modules/").at(-1) ?? "")
    : importer;
  addAdvice(
    `${name} tried to load its native addon, which a plugin can't do, and reinstalling won't help. ` +
      "If that is the cause, run the tool that uses it as a program: name it in permissions.exec, and use node:child_process.",
  );
}

/** As in a bundle, TypeScript may be named with `.js`, with no extension, or by the folder that it is the index of. */
function listSpellings(specifier: string): string[] {
  if (!isPath(specifier)) return [specifier];
  const endings = [".ts", ".tsx", ".jsx"];
  const indexes = endings.map((ending) => `${specifier}/index${ending}`);
  if (/(^|\/)\.{0,2}$/.test(specifier)) return [specifier, ...indexes];
  const [, stem, prefix] = /^(.*)\.([cm]?)jsx?$/.exec(specifier) ?? [];
  if (stem) return [specifier, `${stem}.${prefix}ts`, `${stem}.tsx`];
  return [specifier, ...endings.map((ending) => specifier + ending), ...indexes];
}

/** Returns a file's real path, or `node:NAME`. `folders` are where the search starts, if not beside the importer. */
export function resolve(specifier: string, importer: string, kind: RequestKind, folders?: string[]): string {
  if (specifier === "rho:plugin" && bundled.has(specifier)) return specifier;
  const isPackage = importer.includes("/node_modules/");
  refusals.clear();
  for (const folder of folders ?? [parentFolder(importer)]) {
    for (const spelling of isPackage ? [specifier] : listSpellings(specifier)) {
      const found = resolver.resolve(folder, spelling, kind);
      if (found) return found;
    }
  }
  if (isPackage && ADDON.test(specifier)) adviseOnAddon(importer);
  const refusal = findRefusal(specifier, folders?.[0] ?? parentFolder(importer));
  // Packages try for modules that they can do without, and know only Node's error.
  if (refusal && !isPackage) throw refusal;
  throw notFound(specifier, importer, kind, refusal?.message ?? findRemedy(specifier, importer));
}
