// Copies the packages that a plugin reaches in the project's node_modules, with their dependencies, into its build.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import { formatBytes } from "../../../base/bytes.ts";
import { errorMessage } from "../../../base/errors.ts";
import { holdsKey } from "../../secrets/holds-key.ts";
import { isKeyFile } from "../../secrets/key-files.ts";
import { toVirtualPath } from "../own-files.ts";
import { MAX_PACKAGES, overLimit } from "../packages/limits.ts";
import { isPlatformPackage } from "../packages/native.ts";
import type { PackageTree } from "../packages/tree.ts";
import { CompileError, compileError } from "../problem.ts";
import { findWord, type Snapshot } from "../snapshot.ts";
import { isInNodeModules, type ProjectBounds, ProjectDisk, Refusal } from "./disk.ts";
import { type InstalledPackage, readImportMap } from "./import-map.ts";
import { findInNodeModules } from "./resolve.ts";

/** The layout under this folder is pnpm's, whatever the project's is. */
const STORE = "/installed";

class Copier {
  readonly #disk: ProjectDisk;
  readonly #tree: PackageTree;
  /** Maps each real folder that was copied to its place in the tree. */
  readonly #copied = new Map<string, string>();
  #bytes = 0;
  #files = 0;

  constructor(bounds: ProjectBounds, tree: PackageTree) {
    this.#disk = new ProjectDisk(bounds);
    this.#tree = tree;
  }

  /** Makes a package, and its `@types` package if there is one, importable from `folder` of the tree. */
  add(folder: string, { name, version, from }: InstalledPackage): void {
    const start = join(this.#disk.bounds.root, from);
    const real = findInNodeModules(this.#disk, start, name);
    if (!real || String(this.#disk.readManifest(real)?.version ?? "0.0.0") !== version) {
      const message = `${name}@${version} is no longer in the project's node_modules. Install it, and propose again.`;
      throw compileError("install_failed", message);
    }
    this.#link(folder, name, real);
    const types = `@types/${name.replace(/^@(.+)\//, "$1__")}`;
    const typesFolder = findInNodeModules(this.#disk, start, types);
    if (typesFolder) this.#link(folder, types, typesFolder);
  }

  #link(folder: string, name: string, real: string): void {
    const root = this.#copied.get(real) ?? this.#copy(name, real);
    this.#tree.link(posix.join(folder, "node_modules", name), root);
    this.#tree.link(`${STORE}/node_modules/${name}`, root);
  }

  #copy(name: string, real: string): string {
    if (this.#copied.size >= MAX_PACKAGES.count) throw overLimit(`${MAX_PACKAGES.count} packages`);
    const manifest = this.#disk.readManifest(real) ?? {};
    const entry = `${STORE}/${this.#copied.size}`;
    const root = `${entry}/node_modules/${name}`;
    this.#copied.set(real, root);
    this.#tree.addPackage(root, `${name}@${manifest.version}`, new Map(this.#readFiles(real, "")));
    const needed = [manifest.dependencies, manifest.optionalDependencies, manifest.peerDependencies];
    for (const dependency of needed.flatMap((listed) => Object.keys(listed ?? {}))) {
      // The type check has rho's own copy of Node's types.
      if (dependency === "@types/node" || isPlatformPackage(dependency)) continue;
      const folder = findInNodeModules(this.#disk, real, dependency);
      if (folder) this.#link(entry, dependency, folder);
    }
    return root;
  }

  // Boundary: project -> build. A link or a key file in a package's folder is left out. So is any other file of keys, if
  // the package is a folder of the project that another package depends on.
  *#readFiles(real: string, prefix: string): Generator<[string, Uint8Array]> {
    for (const entry of readdirSync(join(real, prefix), { withFileTypes: true })) {
      const path = prefix + entry.name;
      if (path === "node_modules" || entry.name === ".git" || isKeyFile(path)) continue;
      if (entry.isFile() && !isInNodeModules("/", real) && holdsKey(path, join(real, path))) continue;
      if (entry.isDirectory()) yield* this.#readFiles(real, `${path}/`);
      if (!entry.isFile()) continue;
      this.#bytes += statSync(join(real, path)).size;
      if (this.#bytes > MAX_PACKAGES.unpackedBytes) throw overLimit(formatBytes(MAX_PACKAGES.unpackedBytes));
      if (++this.#files > MAX_PACKAGES.files) throw overLimit(`${MAX_PACKAGES.files} files`);
      yield [path, readFileSync(join(real, path))];
    }
  }
}

export function addInstalledPackages(snapshot: Snapshot, bounds: ProjectBounds, tree: PackageTree): void {
  const copier = new Copier(bounds, tree);
  for (const [importer, targets] of Object.entries(readImportMap(snapshot.sources).targets)) {
    for (const [specifier, target] of Object.entries(targets)) {
      try {
        if (typeof target === "object") copier.add(posix.dirname(toVirtualPath(importer)), target);
      } catch (error) {
        const place = findWord(snapshot.sources, importer, specifier);
        if (error instanceof CompileError) throw new CompileError(...error.faults.map((one) => ({ ...one, ...place })));
        const cause = error instanceof Refusal ? error.message : `can't be read: ${errorMessage(error)}.`;
        throw new CompileError({ code: "bad_import", message: `"${specifier}" ${cause}`, ...place });
      }
    }
  }
}
