import { posix } from "node:path";
import { entries } from "tar";
import { formatBytes } from "../../../base/bytes.ts";
import { errorMessage } from "../../../base/errors.ts";
import { CompileError } from "../problem.ts";
import { CODE_FILE, TEXT_FILE } from "../snapshot.ts";
import { type Chosen, type Dependent, labelOf } from "./graph.ts";
import { MAX_PACKAGES, overLimit } from "./limits.ts";

// Packages are unpacked into memory and never onto a disk, so no path or link in one has anywhere to lead. The layout
// is pnpm's: each package lies in a folder of its own, beside links to its dependencies.

const STORE = "/npm";
const IN_STORE = /^\/npm\/[^/]+\/node_modules\/(@[^/]+\/)?[^/]+/;
const FOR_PLATFORM = /\b(linux|darwin)-(x64|arm64)\b/;

const homeOf = (chosen: Chosen): string => `${STORE}/${labelOf(chosen).replace("/", "+")}`;
const folderOf = (chosen: Chosen): string => `${homeOf(chosen)}/node_modules/${chosen.name}`;

const isText = (path: string): boolean =>
  CODE_FILE.test(path) || TEXT_FILE.test(path) || /\.json$|\/[^./]+$/.test(path);

export class PackageTree {
  /** Path to text. A file that can't be imported, such as an addon, has none. */
  readonly files = new Map<string, string | undefined>();
  readonly links = new Map<string, string>();
  readonly #folders = new Set<string>(["/"]);
  readonly #labels = new Map<string, string>();
  readonly #native = new Set<string>();
  #bytes = 0;
  #entries = 0;

  /** `pluginFolder` is where the plugin's own files seem to be. */
  static async unpack(pluginFolder: string, plugin: Dependent, packages: Chosen[]): Promise<PackageTree> {
    const tree = new PackageTree();
    for (const chosen of packages) await tree.#unpack(chosen);
    for (const [alias, chosen] of plugin.dependencies) tree.#link(pluginFolder, alias, chosen);
    for (const chosen of packages) {
      for (const [alias, dependency] of chosen.dependencies) tree.#link(homeOf(chosen), alias, dependency);
      // Packages that were tested under npm often import one that they don't list, or an optional peer.
      tree.#link(STORE, chosen.name, chosen);
    }
    return tree;
  }

  async #unpack(chosen: Chosen): Promise<void> {
    const folder = folderOf(chosen);
    this.#labels.set(folder, labelOf(chosen));
    if (Object.keys(chosen.manifest.optionalDependencies ?? {}).some((name) => FOR_PLATFORM.test(name)))
      this.#native.add(folder);
    try {
      for await (const entry of entries(chosen.tarball)) {
        this.#bytes += entry.size;
        if (this.#bytes > MAX_PACKAGES.unpackedBytes)
          throw overLimit(`${formatBytes(MAX_PACKAGES.unpackedBytes)} unpacked`);
        if (++this.#entries > MAX_PACKAGES.files) throw overLimit(`${MAX_PACKAGES.files} files`);
        // A tarball has one folder at its top, of any name. An entry must not land among another package's files.
        const path = posix.join(folder, ...entry.path.replace(/^\.\//, "").split("/").slice(1));
        if (!entry.type.endsWith("File") || !path.startsWith(`${folder}/`)) continue;
        if (path.endsWith(".node") || path === `${folder}/binding.gyp`) this.#native.add(folder);
        this.files.set(path, isText(path) ? await entry.text() : undefined);
        this.#addFoldersAbove(path);
      }
    } catch (error) {
      if (error instanceof CompileError) throw error;
      const message = `${labelOf(chosen)} can't be unpacked: ${errorMessage(error)}. Use another version.`;
      throw new CompileError({ code: "install_failed", message });
    }
  }

  #addFoldersAbove(path: string): void {
    for (let at = posix.dirname(path); !this.#folders.has(at); at = posix.dirname(at)) this.#folders.add(at);
  }

  #link(from: string, alias: string, chosen: Chosen): void {
    const path = `${from}/node_modules/${alias}`;
    if (this.links.has(path) || this.#labels.has(path)) return;
    this.links.set(path, folderOf(chosen));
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
  rootOf(realPath: string): string {
    return IN_STORE.exec(realPath)?.[0] ?? "";
  }

  /** A file as an import chain shows it: `yaml@2.0.0/index.js`. */
  describe(realPath: string): string {
    return realPath.replace(IN_STORE, (root) => this.#labels.get(root) ?? root);
  }

  /** Whether a file's package ships or builds an addon, or takes one from a package for each platform. */
  isNative(realPath: string): boolean {
    return this.#native.has(this.rootOf(realPath));
  }
}
