import ported from "path-browserify";
import { cwd } from "../bridge.ts";
import { invalidType } from "./shared/errors.ts";

// path-browserify is a copy of an older Node's module. This file adds the error codes and the newer functions.

function requirePath(path: unknown): string {
  if (typeof path !== "string") throw invalidType("path", "of type string", path);
  return path;
}

const resolve = (...paths: string[]): string => ported.resolve(cwd(), ...paths.map(requirePath));

const posix = {
  sep: "/",
  delimiter: ":",
  join: (...paths: string[]): string => ported.join(...paths.map(requirePath)),
  resolve,
  relative: (from: string, to: string): string => ported.relative(resolve(from), resolve(to)),
  normalize: (path: string): string => ported.normalize(requirePath(path)),
  isAbsolute: (path: string): boolean => ported.isAbsolute(requirePath(path)),
  dirname: (path: string): string => ported.dirname(requirePath(path)),
  basename: (path: string, suffix?: string): string => ported.basename(requirePath(path), suffix),
  extname: (path: string): string => ported.extname(requirePath(path)),
  parse: (path: string): object => ported.parse(requirePath(path)),
  format(parts: { ext?: string }): string {
    if (typeof parts !== "object" || parts === null) throw invalidType("pathObject", "of type object", parts);
    return ported.format({ ...parts, ext: parts.ext?.replace(/^(?=[^.])/, ".") });
  },
  toNamespacedPath: (path: string): string => path,
  matchesGlob: (path: string, pattern: string): boolean =>
    (require("./glob.ts") as typeof import("./glob.ts")).createMatcher(requirePath(pattern)).match(requirePath(path)),
};
export default Object.assign(posix, { posix });
