// Resolves one import on the project's disk: by its path, a tsconfig alias, package.json's `imports`, a workspace, or a
// package in node_modules.
import { globSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { isObject } from "../../../base/json.ts";
import { isWithin } from "../../../base/paths.ts";
import { lookUpExport, lookUpSubpath, type RequestKind } from "../../modules/export-maps.ts";
import { isPath, parsePackageName } from "../../modules/paths.ts";
import { findObjection, isHidden, isInNodeModules, type ProjectDisk, Refusal } from "./disk.ts";
import { type InstalledPackage, listCandidates } from "./import-map.ts";
import { Tsconfigs } from "./tsconfig.ts";

/** A real path, or a package. */
export type Resolved = string | InstalledPackage;

/** Finds the real folder of a package as Node does: in the node_modules of `from`, or of a folder above it. */
export function findInNodeModules(disk: ProjectDisk, from: string, name: string): string | undefined {
  if (!/^(@[\w~-][\w.~-]*\/)?[\w~-][\w.~-]*$/.test(name)) return undefined;
  for (const folder of disk.listAncestors(from, "/")) {
    const manifest = disk.findFile(join(folder, "node_modules", name, "package.json"));
    if (!manifest) continue;
    const real = dirname(manifest);
    // Boundary: project -> disk. A link in node_modules could make any folder of this machine a package.
    const isAllowed = isWithin(disk.bounds.root, real) || isInNodeModules("/", real);
    if (isAllowed && !isHidden(disk.bounds, real)) return real;
    throw new Refusal(`leads to ${name}, a package that is linked from outside the project. Install a copy of it.`);
  }
  return undefined;
}

/** The bundler takes either kind of module, so a map's target for `require` serves if it has none for `import`. */
const listTargets = (lookUp: (kind: RequestKind) => string | undefined): string[] =>
  [lookUp("import"), lookUp("require")].filter((target) => target !== undefined);

export class ProjectResolver {
  readonly tsconfigs: Tsconfigs;
  readonly #disk: ProjectDisk;
  readonly #pluginsFolder: string;
  #workspaces: string[] | undefined;

  constructor(disk: ProjectDisk, pluginsFolder: string) {
    this.#disk = disk;
    this.#pluginsFolder = pluginsFolder;
    this.tsconfigs = new Tsconfigs(disk);
  }

  /** `importer` is a real path. Gives nothing if there is no such file or package, and throws a `Refusal` if it is barred. */
  resolve(importer: string, specifier: string): Resolved | undefined {
    if (isPath(specifier)) return this.#findModule(resolve(dirname(importer), specifier));
    // A plugin's bare imports mean what they would in the project's root.
    const { root } = this.#disk.bounds;
    const file = isWithin(this.#pluginsFolder, importer) ? join(root, "plugin") : importer;
    const paths = this.tsconfigs.find(file).flatMap(({ expandAlias }) => expandAlias(specifier));
    const aliased = this.#findFirst(paths.filter((path) => !isInNodeModules(root, path)));
    if (aliased) return aliased;
    const from = dirname(file);
    return specifier.startsWith("#") ? this.#findSubpathImport(from, specifier) : this.#findPackage(from, specifier);
  }

  #findFirst(paths: string[]): string | undefined {
    return paths
      .values()
      .map((path) => this.#findModule(path))
      .find(Boolean);
  }

  #findModule(path: string, followsMain = true): string | undefined {
    // The name is judged before the disk is, so that an error doesn't reveal which files exist elsewhere.
    this.#requireImportable(path, path);
    for (const candidate of listCandidates(path)) {
      const real = this.#disk.findFile(candidate);
      if (!real) continue;
      this.#requireImportable(candidate, real);
      return real;
    }
    const main = followsMain && this.#disk.readManifest(path)?.main;
    return typeof main === "string" ? this.#findModule(resolve(path, main), false) : undefined;
  }

  #requireImportable(path: string, real: string): void {
    // The plugins folder need not be in the project.
    const root = isWithin(this.#pluginsFolder, real) ? this.#pluginsFolder : this.#disk.bounds.root;
    const objection = findObjection({ ...this.#disk.bounds, root }, path, real);
    if (objection) throw new Refusal(objection);
  }

  #findScope(from: string): string | undefined {
    return this.#disk.listAncestors(from).find((folder) => this.#disk.readManifest(folder));
  }

  #findSubpathImport(from: string, specifier: string): Resolved | undefined {
    const scope = this.#findScope(from);
    if (!scope) return undefined;
    return listTargets((kind) => lookUpSubpath(Object(this.#disk.readManifest(scope)?.imports), specifier, kind))
      .values()
      .map((target) => (isPath(target) ? this.#findModule(join(scope, target)) : this.#findPackage(scope, target)))
      .find(Boolean);
  }

  #findPackage(from: string, specifier: string): Resolved | undefined {
    const { root } = this.#disk.bounds;
    const name = parsePackageName(specifier);
    const isNamed = (folder: string | undefined): boolean => !!folder && this.#disk.readManifest(folder)?.name === name;
    const scope = this.#findScope(from);
    const folder = findInNodeModules(this.#disk, from, name) ?? [scope, ...this.#listWorkspaces()].find(isNamed);
    if (!folder) return undefined;
    const manifest = this.#disk.readManifest(folder) ?? {};
    if (!isWithin(root, folder) || isInNodeModules(root, folder)) {
      return { name, version: String(manifest.version ?? "0.0.0"), from: relative(root, from), specifier };
    }
    const subpath = `.${specifier.slice(name.length)}`;
    const main = subpath === "." && typeof manifest.main === "string" ? manifest.main : subpath;
    const targets = manifest.exports ? listTargets((kind) => lookUpExport(manifest.exports, subpath, kind)) : [main];
    const found = this.#findFirst(targets.map((target) => join(folder, target)));
    if (found) return found;
    const where = relative(root, join(folder, targets[0] ?? "package.json"));
    const cause =
      targets.length > 0
        ? `leads to ${where}, which is not there. Build that package,`
        : `is not among the exports in ${where}. Add it,`;
    throw new Refusal(`${cause} or import its source by a relative path.`);
  }

  /** The folders that the root's package.json lists as workspaces. They count even before an install has linked them. */
  #listWorkspaces(): string[] {
    const { root } = this.#disk.bounds;
    const listed = this.#disk.readManifest(root)?.workspaces;
    const patterns = [isObject(listed) ? listed.packages : listed].flat().filter((entry) => typeof entry === "string");
    const exclude = patterns.filter((pattern) => pattern.startsWith("!")).map((pattern) => pattern.slice(1));
    this.#workspaces ??= globSync(
      patterns.filter((pattern) => !/^[!/]|\.\./.test(pattern)),
      { cwd: root, exclude: [...exclude, "**/node_modules"] },
    ).map((folder) => join(root, folder));
    return this.#workspaces;
  }
}
