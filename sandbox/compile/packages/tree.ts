import { posix } from "node:path";
import { entries } from "tar";
import { formatBytes } from "../../../base/bytes.ts";
import { errorMessage } from "../../../base/errors.ts";
import { CompileError, compileError } from "../problem.ts";
import { CODE_FILE, TEXT_FILE } from "../snapshot.ts";
import { type Dependent, formatPackage, type ResolvedPackage } from "./graph.ts";
import { MAX_PACKAGES, overLimit } from "./limits.ts";

// Packages are unpacked into memory, never to disk, so a path or link in a tarball can't reach a real file. The layout
// is pnpm's: each package has a folder of its own, beside links to its dependencies.

const STORE = "/npm";
const IN_STORE = /^\/npm\/[^/]+\/node_modules\/(@[^/]+\/)?[^/]+/;
const FOR_PLATFORM = /\b(linux|darwin)-(x64|arm64)\b/;

const storeEntry = (chosen: ResolvedPackage): string => `${STORE}/${formatPackage(chosen).replace("/", "+")}`;
const packageRoot = (chosen: ResolvedPackage): string => `${storeEntry(chosen)}/node_modules/${chosen.name}`;

const isText = (path: string): boolean =>
  CODE_FILE.test(path) || TEXT_FILE.test(path) || /\.json$|\/[^./]+$/.test(path);

export class PackageTree {
  /** Maps each path to its text. A file that can't be imported, such as an addon, has no text. */
  readonly files = new Map<string, string | undefined>();
  readonly links = new Map<string, string>();
  readonly #folders = new Set<string>(["/"]);
  readonly #labels = new Map<string, string>();
  readonly #native = new Set<string>();
  #bytes = 0;
  #entries = 0;

  /** `pluginFolder` is the virtual path of the plugin's own files. */
  static async unpack(pluginFolder: string, plugin: Dependent, packages: ResolvedPackage[]): Promise<PackageTree> {
    const tree = new PackageTree();
    for (const chosen of packages) await tree.#unpack(chosen);
    for (const [alias, chosen] of plugin.dependencies) tree.#link(pluginFolder, alias, chosen);
    for (const chosen of packages) {
      for (const [alias, dependency] of chosen.dependencies) tree.#link(storeEntry(chosen), alias, dependency);
      // Every package can import every other, as under npm's flat layout: many import one that they don't list.
      tree.#link(STORE, chosen.name, chosen);
    }
    return tree;
  }

  async #unpack(chosen: ResolvedPackage): Promise<void> {
    const folder = packageRoot(chosen);
    this.#labels.set(folder, formatPackage(chosen));
    if (Object.keys(chosen.manifest.optionalDependencies ?? {}).some((name) => FOR_PLATFORM.test(name)))
      this.#native.add(folder);
    try {
      for await (const entry of entries(chosen.tarball)) {
        this.#bytes += entry.size;
        if (this.#bytes > MAX_PACKAGES.unpackedBytes)
          throw overLimit(`${formatBytes(MAX_PACKAGES.unpackedBytes)} unpacked`);
        if (++this.#entries > MAX_PACKAGES.files) throw overLimit(`${MAX_PACKAGES.files} files`);
        // Drops the tarball's top folder, whatever its name. A path that leaves the package with `..` is skipped.
        const path = posix.join(folder, ...entry.path.replace(/^\.\//, "").split("/").slice(1));
        if (!entry.type.endsWith("File") || !path.startsWith(`${folder}/`)) continue;
        if (path.endsWith(".node") || path === `${folder}/binding.gyp`) this.#native.add(folder);
        this.files.set(path, isText(path) ? await entry.text() : undefined);
        this.#addFoldersAbove(path);
      }
    } catch (error) {
      if (error instanceof CompileError) throw error;
      const message = `${formatPackage(chosen)} can't be unpacked: ${errorMessage(error)}. Use another version.`;
      throw compileError("install_failed", message);
    }
  }

  #addFoldersAbove(path: string): void {
    for (let at = posix.dirname(path); !this.#folders.has(at); at = posix.dirname(at)) this.#folders.add(at);
  }

  #link(from: string, alias: string, chosen: ResolvedPackage): void {
    const path = `${from}/node_modules/${alias}`;
    if (this.links.has(path) || this.#labels.has(path)) return;
    this.links.set(path, packageRoot(chosen));
    this.#addFoldersAbove(path);
  }

  realPath(path: string): string {
    const link = /^.*?\/node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? "";
    return ((this.links.get(link) ?? link) + path.slice(link.length)).replace(/(?<=.)\/$/, "");
  }

  isFolder(realPath: string): boolean {
    return this.#folders.has(realPath);
  }

  /** The folder of the package that holds a file. */
  findPackageRoot(realPath: string): string {
    return IN_STORE.exec(realPath)?.[0] ?? "";
  }

  /** Formats a path for a chain of imports in an error, like `yaml@2.0.0/index.js`. */
  describe(realPath: string): string {
    return realPath.replace(IN_STORE, (root) => this.#labels.get(root) ?? root);
  }

  /** Whether a file's package has a native addon: a .node file, a binding.gyp, or a dependency like `x-linux-x64`. */
  isNative(realPath: string): boolean {
    return this.#native.has(this.findPackageRoot(realPath));
  }
}
