import { braceExpand, Minimatch } from "minimatch";

const OPTIONS = { dot: false, noext: true, nonegate: true, nocomment: true };

/** Matches `DIR/**` and `**`, and captures `DIR/`. */
const WHOLE_FOLDER = /^([^*?[{\\]+\/)?\*\*$/;
const DOT_NAME = /(^|\/)\./;

/** Most globs grant a whole folder, and a path in it is recognized without the general matcher. */
class Glob extends Minimatch {
  readonly #folder = WHOLE_FOLDER.test(this.pattern) ? this.pattern.slice(0, -"**".length) : undefined;

  override match(path: string, partial?: boolean): boolean {
    const rest = this.#folder !== undefined && path.startsWith(this.#folder) ? path.slice(this.#folder.length) : "";
    return (rest !== "" && !DOT_NAME.test(rest)) || super.match(path, partial);
  }
}

/** @internal Left out of the library's types, because minimatch is not installed with rho. */
export const compileGlob = (glob: string): Minimatch => new Glob(glob, OPTIONS);

/** Stands for any name without a leading dot. No real file has it. */
export const ANY_NAME = "\0";

/** One alternative of a glob, cut before its last step, so that a folder is matched once for all the names in it. */
export interface SplitGlob {
  /** `folder` is "" for the root, and otherwise ends in a slash. */
  matchesFolder(folder: string): boolean;
  matchesName(name: string): boolean;
}

export const splitGlob = (glob: string): SplitGlob[] =>
  compileGlob(glob).globParts.map((steps) => {
    const last = steps.at(-1) ?? "";
    const compile = (parts: string[]): Minimatch => new Glob(parts.join("/"), { ...OPTIONS, nobrace: true });
    const [folders, names] = [compile(last === "**" ? steps : steps.with(-1, ANY_NAME)), compile([last])];
    return {
      matchesFolder: (folder) => folders.match(folder + ANY_NAME),
      matchesName: last === "**" || last === "*" ? (name) => !name.startsWith(".") : (name) => names.match(name),
    };
  });

const count = (text: string, pattern: RegExp): number => text.match(pattern)?.length ?? 0;

// Boundary: plugin -> host. Matching a complex glob could block rho for a long time, so complexity is limited.
/** Returns why `glob` is not a valid `read` or `write` entry, or undefined if it is valid. */
export function findGlobProblem(glob: string): string | undefined {
  const outside = 'must lie under the project\'s root: write it like "docs/**"';
  if (/^(\/tmp|\/var\/tmp|\$\{?TMPDIR\}?)(\/|$)/.test(glob))
    return "must lie under the project's root: remove it, and use os.tmpdir(), which needs no permission";
  if (glob.includes("..") || /^(~|\$\{?HOME\b)/.test(glob)) return outside;
  if (glob.startsWith("!")) return "can't be an exclusion: list what is allowed";
  const tooComplex = "is too intricate: split it into simpler globs";
  if (glob.length > 200 || count(glob, /\{/g) > 3) return tooComplex;
  const expanded = braceExpand(glob);
  if (glob === "" || expanded.some((one) => one.startsWith("/") || one.includes(".."))) return outside;
  const isSimple = (one: string): boolean =>
    count(one, /\*\*/g) <= 2 && one.split("/").every((part) => count(part, /\*+/g) <= 3);
  return expanded.length <= 32 && expanded.every(isSimple) ? undefined : tooComplex;
}

/** Whether `wide` matches every path that `narrow` does. It may wrongly return false, but never wrongly true. */
export function globCovers(wide: string, narrow: string): boolean {
  if (wide === narrow) return true;
  if (/[[\\]/.test(narrow)) return false; // `[.]env` or `\.env` would match a dotfile, which `**` doesn't.
  const folder = WHOLE_FOLDER.exec(wide);
  return braceExpand(narrow).every((one) => {
    if (!/[*?]/.test(one)) return compileGlob(wide).match(one);
    const prefix = folder?.[1] ?? "";
    return folder !== null && one.startsWith(prefix) && !DOT_NAME.test(one.slice(prefix.length));
  });
}

/** Returns the globs in `after` that no glob in `before` covers. */
export const globsAdded = (before: string[], after: string[]): string[] =>
  after.filter((wanted) => !before.some((held) => globCovers(held, wanted)));
