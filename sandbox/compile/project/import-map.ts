// A plugin's sources may hold files of the project, and a map that says where the imports among them lead. A build can
// then be made from its sources alone, with no look at tsconfig.json or the workspaces.
import { posix } from "node:path";
import type { Sources } from "../../build.ts";
import { isPath } from "../../modules/paths.ts";

/** The map's name among the sources. No plugin or file of the project gets this name. */
export const IMPORT_MAP = "(imports)";

/** A package in the project's node_modules. */
export interface InstalledPackage {
  name: string;
  version: string;
  /** The folder that the search for it starts in, as a path from the project's root. */
  from: string;
  /** What to import from it. This differs from what the code wrote if that was an alias. */
  specifier: string;
}

/** A source's name, or a package. */
export type Target = string | InstalledPackage;

export interface ImportMap {
  /** The plugins folder, which the sources' names start at, as a path from the project's root. */
  folder: string;
  /** By importing file and then by specifier. It leaves out the imports that `findByPath` gets right. */
  targets: Record<string, Record<string, Target>>;
  /** By file: the options of its tsconfig.json that change what its code means. */
  compilerOptions: Record<string, Record<string, unknown>>;
}

export const readImportMap = (sources: Sources): ImportMap =>
  sources[IMPORT_MAP] ? JSON.parse(sources[IMPORT_MAP]) : { folder: "", targets: {}, compilerOptions: {} };

/** Whether a source is one of the plugin's own files, and not the project's or the map. */
export const isOwnSource = (plugin: string, file: string): boolean =>
  file === `${plugin}.ts` || file === `${plugin}.js` || file.startsWith(`${plugin}/`);

export const pickOwnSources = (plugin: string, sources: Sources): Sources =>
  Object.fromEntries(Object.entries(sources).filter(([file]) => isOwnSource(plugin, file)));

const ENDINGS = [".ts", ".js", ".json", ".tsx", ".jsx", ".mts", ".mjs", ".cts", ".cjs", ".d.ts"];

/** The files that an import of `path` may mean, as TypeScript and bundlers read it, best first. */
export const listCandidates = (path: string): string[] => [
  path,
  ...[".$1ts", ".tsx", ".d.$1ts"].map((ending) => path.replace(/\.([cm]?)jsx?$/, ending)),
  ...ENDINGS.map((ending) => path + ending),
  ...ENDINGS.map((ending) => `${path}/index${ending}`),
];

/** Finds the source that a relative import names. */
export function findByPath(sources: Sources, importer: string, specifier: string): string | undefined {
  if (!isPath(specifier) || specifier.startsWith("/")) return undefined;
  const path = posix.join(posix.dirname(importer), specifier).replace(/\/$/, "").normalize("NFC");
  return listCandidates(path).find((candidate) => candidate !== IMPORT_MAP && Object.hasOwn(sources, candidate));
}

/** Finds where the map says that an import leads. */
export function findInMap({ targets }: ImportMap, importer: string, specifier: string): Target | undefined {
  const listed = targets[importer] ?? {};
  return Object.hasOwn(listed, specifier) ? listed[specifier] : undefined;
}

/** Describes, for a review, the imports whose targets can't be told from the code: a line for each, and the options. */
export function describeImports(sources: Sources): string {
  const { folder, targets, compilerOptions } = readImportMap(sources);
  const describe = (target: Target): string =>
    typeof target === "string" ? posix.join(folder, target) : `${target.name}@${target.version} in node_modules`;
  const imports = Object.values(targets).flatMap((listed) =>
    Object.entries(listed).map(([specifier, target]) => `"${specifier}" is ${describe(target)}\n`),
  );
  const options = Object.values(compilerOptions).map((set) => `tsconfig.json has ${JSON.stringify(set)}\n`);
  return [...new Set([...imports, ...options])].join("");
}
