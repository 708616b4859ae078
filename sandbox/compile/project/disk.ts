import { readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { basename, dirname, relative, sep } from "node:path";
import { formatBytes, MB } from "../../../base/bytes.ts";
import { errorCode } from "../../../base/errors.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { foldCase, isWithin } from "../../../base/paths.ts";
import type { Bounds } from "../../effects/files/rules.ts";
import { holdsKey } from "../../secrets/holds-key.ts";
import { isKeyFile } from "../../secrets/key-files.ts";
import { mayHoldKeys } from "../../secrets/key-values.ts";
import { isImportable } from "../file-types.ts";
import { type CompileError, compileError } from "../problem.ts";

/** Bounds on the files that one plugin imports from the project. docs/reference/limits.md lists the same ones. */
export const MAX_IMPORTED = { bytes: 8 * MB, files: 2000, imports: 50_000, paths: 100_000 } as const;

/** Following imports blocks the host process, so past these limits all of it stops, and not only one import. */
export const tooManyImports = (): CompileError =>
  compileError(
    "too_large",
    `Its imports from the project are past their limit of ${MAX_IMPORTED.imports.toLocaleString("en")} imports, or ${MAX_IMPORTED.paths.toLocaleString("en")} paths to try. Import a smaller module.`,
  );

export type ProjectBounds = Pick<Bounds, "root" | "hidden">;

/** Why an import can't be followed. The message completes a sentence that starts with the specifier. */
export class Refusal extends Error {}

export const isInNodeModules = (root: string, path: string): boolean =>
  relative(root, path).split(sep).includes("node_modules");

export const isHidden = ({ hidden }: ProjectBounds, real: string): boolean =>
  hidden.some((folder) => isWithin(foldCase(folder), foldCase(real)));

/** A name such as "./app.env" may be short for app.env.ts, so `mayHoldKeys` judges only those with a known ending. */
const isKeyPath = (name: string): boolean =>
  isKeyFile(name) || (isImportable(name) && mayHoldKeys(basename(name))) || foldCase(name).split(sep).includes(".git");

// Boundary: plugin -> disk. What a plugin imports reaches its build, its trials and errors that a model reads, with no
// `read` and unredacted. So it may import no file of keys, and nothing outside the project or in rho's state.
/** Says why nothing may be imported from `path`, whose real path is `real`, or gives nothing if it may. */
export function findObjection(bounds: ProjectBounds, path: string, real: string): string | undefined {
  const { root } = bounds;
  if (!isWithin(root, real) || isHidden(bounds, real)) return "leads outside the project. Copy the file in.";
  const names = [path, real].map((spelling) => relative(root, spelling));
  if (names.some(isKeyPath) || (isImportable(real) && holdsKey(relative(root, real), real))) {
    return "is where keys are kept, so it can't be imported. Use a secret, or read the file with the read permission.";
  }
  return isInNodeModules(root, real) ? "is in node_modules. Import the package by its name." : undefined;
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Normalizes line endings, so that a checkout on any system gives the same source hash. Gives nothing for bad UTF-8. */
export const decodeSource = (bytes: Uint8Array): string | undefined =>
  orUndefined(() => utf8.decode(bytes))?.replace(/\r\n?/g, "\n");

/** Reads the project for one plugin's imports, and notes each path that the result depends on. */
export class ProjectDisk {
  readonly bounds: ProjectBounds;
  /** Each path that was looked at, with its stats then. A path where nothing was counts too. */
  readonly seen = new Map<string, Stats | undefined>();
  readonly #texts = new Map<string, string>();
  readonly #manifests = new Map<string, Record<string, unknown> | undefined>();

  constructor(bounds: ProjectBounds) {
    this.bounds = bounds;
  }

  stat(path: string): Stats | undefined {
    if (this.seen.has(path)) return this.seen.get(path);
    if (this.seen.size >= MAX_IMPORTED.paths) throw tooManyImports();
    const stats = orUndefined(() => statSync(path, { throwIfNoEntry: false }));
    this.seen.set(path, stats);
    return stats;
  }

  /** Gives the real path of a file, or nothing if `path` is not one. */
  findFile(path: string): string | undefined {
    const real = this.stat(path)?.isFile() ? realpathSync.native(path) : undefined;
    if (real) this.stat(real);
    return real;
  }

  read(path: string): string {
    let text = this.#texts.get(path);
    if (text !== undefined) return text;
    const stats = this.stat(path);
    if (!stats?.isFile()) throw new Refusal("is not a file.");
    if (stats.size > MAX_IMPORTED.bytes) {
      throw new Refusal(`is over the limit of ${formatBytes(MAX_IMPORTED.bytes)}. Read it with the read permission.`);
    }
    try {
      text = decodeSource(readFileSync(path));
    } catch (error) {
      throw new Refusal(`can't be read (${errorCode(error)}). Check its owner and mode.`);
    }
    if (text === undefined) throw new Refusal("is not UTF-8 text. Save it as UTF-8.");
    this.#texts.set(path, text);
    return text;
  }

  /** Gives the fields of the package.json in a folder, or nothing if there is none that can be read. */
  readManifest(folder: string): Record<string, unknown> | undefined {
    if (this.#manifests.has(folder)) return this.#manifests.get(folder);
    const path = `${folder}/package.json`;
    const manifest = this.stat(path) && orUndefined(() => ({ ...JSON.parse(this.read(path)) }));
    this.#manifests.set(folder, manifest);
    return manifest;
  }

  /** Lists a folder and those above it, up to `top`. */
  listAncestors(folder: string, top: string = this.bounds.root): string[] {
    const isTop = folder === top || folder === dirname(folder);
    return isTop ? [folder] : [folder, ...this.listAncestors(dirname(folder), top)];
  }
}
