import { isBuiltin } from "node:module";
import { posix } from "node:path";
import { type FoundEntry, listNodeModules, Resolver } from "../../modules/resolver.ts";

export interface PackageFolder {
  /** The name for messages, such as `yaml@2.0.0`. */
  label: string;
  /** Each file's content, by its path from the package's folder. */
  files: Map<string, Uint8Array>;
}

const utf8 = new TextDecoder();

/**
 * The files of a plugin's packages, in memory, wherever they came from. Paths are absolute and virtual: a plugin sees
 * them under BUILD_ROOT.
 *
 * Boundary: package -> host. `main`, `exports` and imports can name any path, so the resolver sees only this tree.
 */
export class PackageTree {
  /** By the package's folder. */
  readonly packages = new Map<string, PackageFolder>();
  /** Maps the path of each link to the folder of a package. */
  readonly links = new Map<string, string>();
  readonly #files = new Map<string, Uint8Array>();
  readonly #folders = new Set<string>(["/"]);
  /** Use it only once the tree is complete: it remembers what it has read. */
  readonly resolver: Resolver = new Resolver(
    { find: (path) => this.find(path), readText: (path) => this.readText(path), listPackageFolders: listNodeModules },
    isBuiltin,
  );

  addPackage(root: string, label: string, files: Map<string, Uint8Array>): void {
    this.packages.set(root, { label, files });
    for (const [path, content] of files) {
      this.#files.set(`${root}/${path}`, content);
      this.#addFoldersAbove(`${root}/${path}`);
    }
  }

  /** Does nothing if `path` is taken. */
  link(path: string, root: string): void {
    if (this.links.has(path) || this.packages.has(path)) return;
    this.links.set(path, root);
    this.#addFoldersAbove(path);
  }

  #addFoldersAbove(path: string): void {
    for (let at = posix.dirname(path); !this.#folders.has(at); at = posix.dirname(at)) this.#folders.add(at);
  }

  find(path: string): FoundEntry | undefined {
    let realPath = "";
    for (const name of path.slice(1).split("/"))
      realPath = this.links.get(`${realPath}/${name}`) ?? `${realPath}/${name}`;
    if (this.#files.has(realPath)) return { kind: "file", realPath };
    return this.#folders.has(realPath) ? { kind: "directory", realPath } : undefined;
  }

  readText(realPath: string): string {
    return utf8.decode(this.#files.get(realPath));
  }

  /** The path and text of each file whose path matches. */
  listTexts(pattern: RegExp): [path: string, text: string][] {
    return [...this.#files.keys()].filter((path) => pattern.test(path)).map((path) => [path, this.readText(path)]);
  }

  /** The folder of the package that holds a file. */
  findPackageRoot(realPath: string): string {
    let root = realPath;
    while (root.length > 1 && !this.packages.has(root)) root = posix.dirname(root);
    return root;
  }

  /** Formats a path for a message, like `yaml@2.0.0/index.js`. */
  describe(realPath: string): string {
    const root = this.findPackageRoot(realPath);
    const label = this.packages.get(root)?.label;
    return label ? label + realPath.slice(root.length) : realPath;
  }
}
