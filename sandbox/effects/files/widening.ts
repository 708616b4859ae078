// Boundary: plugin -> other programs. rho judges a plugin's own reads and writes by their real paths, but other programs
// trust a link or a mode. So neither may give anyone a way to a file that the plugin couldn't have put there itself.
import { dirname, isAbsolute, join, relative } from "node:path";
import { denied } from "../../../base/errors.ts";
import { MAX } from "../../limits.ts";
import { ANY_NAME } from "./globs.ts";
import type { OverlayFile } from "./layer.ts";
import type { Overlay } from "./overlay.ts";
import type { FileEffectOf } from "./requests.ts";
import type { FileRules } from "./rules.ts";

const SET_ID_BITS = 0o6000;
const OTHER_USERS_BITS = 0o077;

/** A path that only a grant of everything in the folder covers. */
const anyFileIn = (folder: string): string => join(folder, ANY_NAME);

export function requireSafeMode(
  rules: FileRules,
  real: string,
  { stat, base }: OverlayFile,
  { path, mode }: FileEffectOf<"fs.chmod">,
): void {
  const gained = mode & ~stat.mode;
  if (gained & SET_ID_BITS && stat.kind !== "directory")
    throw denied(`A plugin may not make ${path} run as its owner or group.`, "Use a mode of at most 0o777.");
  if (base === undefined || (mode & 0o7777) === (stat.mode & 0o7777)) return;
  // A folder's mode decides who reaches all that it holds.
  const affected = stat.kind === "directory" ? anyFileIn(real) : real;
  const needed = gained & OTHER_USERS_BITS ? (["write", "read"] as const) : (["write"] as const);
  for (const access of needed) {
    if (rules.may(access, affected)) continue;
    const glob = relative(rules.root, real) + (affected === real ? "" : "/**");
    throw denied(
      `Giving ${path} this mode needs the permission to ${access} it.`,
      `Add "${glob}" to permissions.${access}.`,
    );
  }
}

interface Link {
  real: string;
  given: string;
  target: string;
}

/** Returns a check for the links that one effect makes. They share one bound on the work, since it blocks the host. */
export function createLinkCheck(rules: FileRules, overlay: Overlay): (link: Link) => void {
  const budget = { entries: MAX.movedEntries as number };
  return (link) => requireSafeLink(rules, overlay, link, budget);
}

/** A link must be relative, and the plugin must be allowed to move all that it leads to into the link's place. */
function requireSafeLink(
  rules: FileRules,
  overlay: Overlay,
  { real, given, target }: Link,
  budget: { entries: number },
): void {
  const refuse = (reason: string, remedy = "Copy the file instead."): never => {
    throw denied(`A plugin may not make ${given} a link to ${target}: ${reason}.`, remedy);
  };
  // After a name, ".." would lead elsewhere if that name later became a link.
  if (isAbsolute(target) || /(^|\/)(?!\.\.?\/)[^/]+\/(.*\/)?\.\.(\/|$)/.test(target))
    refuse(
      'its target must be relative, with ".." only at the start',
      "Use path.relative(path.dirname(link), target).",
    );
  const named = rules.resolve(join(dirname(real), target));
  const exposes = rules.may("read", real);
  const requireMovable = (path: string): void => {
    if (!rules.may("write", path)) refuse("a link may lead only to what the plugin may write");
    if (exposes && !rules.may("read", path)) refuse("it leads to something that the plugin may not read");
  };
  const top = overlay.locate(named, true);
  const kind = overlay.kindOf(top) ?? "file";
  for (const path of [named, top]) requireMovable(kind === "directory" ? anyFileIn(path) : path);
  for (const entry of overlay.walk({ real: top, kind })) {
    if (--budget.entries < 0) refuse("there is too much to check at once");
    if (entry.real !== top) requireMovable(entry.kind === "symlink" ? overlay.locate(entry.real, true) : entry.real);
  }
}
