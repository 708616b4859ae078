import { createMatcherFor } from "../../../glob.ts";
import { invalidType } from "../../../shared/errors.ts";

export function matchGlobPattern(path: string, pattern: string, windows = false): boolean {
  if (typeof path !== "string") throw invalidType("path", "of type string", path);
  if (typeof pattern !== "string") throw invalidType("pattern", "of type string", pattern);
  return createMatcherFor(windows ? "win32" : "linux", pattern).match(path);
}
