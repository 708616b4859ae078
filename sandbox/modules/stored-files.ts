// The form in which a build holds the files of its packages, and the plugin's own.
//
// The contents of all files lie end to end, in chunks that are compressed one by one. Each package starts a new chunk,
// so builds that use the same package have the same chunks, which are stored once. A worker asks the host process for a
// chunk when a guest first reads from it.
import { KB } from "../../base/bytes.ts";

/** The most that a chunk holds before it is compressed. Chunk N starts at position N * CHUNK_BYTES. */
export const CHUNK_BYTES: number = 256 * KB;

/** The folder, among a build's files, of the packages from the registry. Its `node_modules` has a link to each. */
export const PACKAGE_STORE = "/npm";

/** Where a file's content is. */
export type Extent = [position: number, size: number];

/** Maps each name in a folder to a file, a folder, or the absolute path to which a link points. */
export interface Listing {
  [name: string]: Extent | Listing | string;
}

export interface FileIndex {
  /** The SHA-256 hash of each compressed chunk. */
  chunks: string[];
  /** Where the root folder's `Listing` is, as JSON. */
  listing: Extent;
}

/** An import statement of an ES module. `names` is absent if it takes every export, as `import *` does. */
export interface ModuleImport {
  specifier: string;
  names?: string[];
}

/** What an ES module exports by name, and the specifiers of its `export *` statements. */
export interface ModuleExports {
  names: string[];
  stars: string[];
}

/** Code for the worker to compile: a file of the build, or text. */
export type ModuleSource = Extent | string;

/** What the worker does for the guest's module loader. Each `name` is the one that stack traces show. */
export interface LoaderPort {
  findListing(): Extent | undefined;
  readBytes(extent: Extent): Uint8Array;
  readText(extent: Extent): string;
  /** Compiles CommonJS, and leaves its function in the global `__rhoModule`. */
  compileScript(name: string, source: ModuleSource): void;
  compileModule(name: string, source: ModuleSource): { id: number; imports: ModuleImport[]; exports?: ModuleExports };
  /** Says which module each of a module's specifiers names. */
  link(id: number, dependencies: [specifier: string, id: number][]): void;
  /** Throws if the module fails at once. A failure after a top-level `await` goes to `__rhoLoader.fail`. */
  evaluate(id: number): void;
}
