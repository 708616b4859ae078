import { readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { dirname, relative, sep } from "node:path";
import { formatBytes, MB } from "../../../base/bytes.ts";
import { errorCode } from "../../../base/errors.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { foldCase, isWithin } from "../../../base/paths.ts";
import type { Bounds } from "../../effects/files/rules.ts";
import { isKeyFile } from "../../secrets/key-files.ts";

/** Bounds on the files that one plugin imports from the project. docs/reference/limits.md lists the same ones. */
export const MAX_IMPORTED = { bytes: 8 * MB, files: 2000 } as const;

export type ProjectBounds = Pick<Bounds, "root" | "hidden">;

/** Why an import can't be followed. The message completes a sentence that starts with the specifier. */
export class Refusal extends Error {}

export const isInNodeModules = (root: string, path: string): boolean =>
  relative(root, path).split(sep).includes("node_modules");

export const isHidden = ({ hidden }: ProjectBounds, real: string): boolean =>
  hidden.some((folder) => isWithin(foldCase(folder), foldCase(real)));

// Boundary: plugin -> disk. What a plugin imports reaches its build, its trials and errors that a model reads. So it
// may import only what the agent may read: no key file, and nothing outside the project or in rho's state.
/** Says why nothing may be imported from `path`, whose real path is `real`, or gives nothing if it may. */
export function findObjection(bounds: ProjectBounds, path: string, real: string): string | undefined {
  const { root } = bounds;
  if (!isWithin(root, real) || isHidden(bounds, real)) return "leads outside the project. Copy the file in.";
  const names = [path, real].map((spelling) => relative(root, spelling));
  if (names.some((name) => isKeyFile(name) || foldCase(name).split(sep).includes(".git"))) {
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

  constructor(bounds: ProjectBounds) {
    this.bounds = bounds;
  }

  stat(path: string): Stats | undefined {
    if (!this.seen.has(path))
      this.seen.set(
        path,
        orUndefined(() => statSync(path, { throwIfNoEntry: false })),
      );
    return this.seen.get(path);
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
    return orUndefined(() => ({ ...JSON.parse(this.read(`${folder}/package.json`)) }));
  }

  /** Lists a folder and those above it, up to `top`. */
  listAncestors(folder: string, top: string = this.bounds.root): string[] {
    const isTop = folder === top || folder === dirname(folder);
    return isTop ? [folder] : [folder, ...this.listAncestors(dirname(folder), top)];
  }
}
