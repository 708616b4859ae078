// The globs of the `read` and `write` permissions.
import { braceExpand, Minimatch } from "minimatch";

/** @internal Left out of the library's types, because minimatch is not installed with rho. */
export const compileGlob = (glob: string): Minimatch =>
  new Minimatch(glob, { dot: false, noext: true, nonegate: true, nocomment: true });

const count = (text: string, pattern: RegExp): number => text.match(pattern)?.length ?? 0;

// Boundary: plugin -> host. The host matches these globs against paths that the plugin also picks, so their shape
// is kept to what matches in bounded time.
/** Why this can't be a `read` or `write` entry, if it can't. */
export function globFault(glob: string): string | undefined {
  const outside = 'must lie under the project\'s root: write it like "docs/**"';
  if (glob.includes("..") || glob.startsWith("~")) return outside;
  if (glob.startsWith("!")) return "can't be an exclusion: list what is allowed";
  const intricate = "is too intricate: split it into simpler globs";
  if (glob.length > 200 || count(glob, /\{/g) > 3) return intricate;
  const expanded = braceExpand(glob);
  if (glob === "" || expanded.some((one) => one.startsWith("/") || one.includes(".."))) return outside;
  const isSimple = (one: string): boolean =>
    count(one, /\*\*/g) <= 2 && one.split("/").every((part) => count(part, /\*+/g) <= 3);
  return expanded.length <= 32 && expanded.every(isSimple) ? undefined : intricate;
}
