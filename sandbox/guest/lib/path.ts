import ported from "path-browserify";
import { cwd } from "../bridge.ts";
import { invalidType } from "./shared/errors.ts";

// The port is of an older Node. This adds the error codes, and what Node has gained since.

function text(path: unknown): string {
  if (typeof path !== "string") throw invalidType("path", "of type string", path);
  return path;
}

export const sep = "/";
export const delimiter = ":";
export const join = (...paths: string[]): string => ported.join(...paths.map(text));
export const resolve = (...paths: string[]): string => ported.resolve(cwd(), ...paths.map(text));
export const relative = (from: string, to: string): string => ported.relative(resolve(from), resolve(to));
export const normalize = (path: string): string => ported.normalize(text(path));
export const isAbsolute = (path: string): boolean => ported.isAbsolute(text(path));
export const dirname = (path: string): string => ported.dirname(text(path));
export const basename = (path: string, suffix?: string): string => ported.basename(text(path), suffix);
export const extname = (path: string): string => ported.extname(text(path));
export const parse = (path: string): object => ported.parse(text(path));
export const toNamespacedPath = (path: string): string => path;

export function format(parts: { ext?: string }): string {
  if (typeof parts !== "object" || parts === null) throw invalidType("pathObject", "of type object", parts);
  return ported.format({ ...parts, ext: parts.ext?.replace(/^(?=[^.])/, ".") });
}

export const matchesGlob = (path: string, pattern: string): boolean =>
  (require("./glob.ts") as typeof import("./glob.ts")).matcher(text(pattern)).match(text(path));

export const posix = {
  sep,
  delimiter,
  join,
  resolve,
  relative,
  normalize,
  isAbsolute,
  dirname,
  basename,
  extname,
  parse,
  format,
  toNamespacedPath,
  matchesGlob,
};
export default Object.assign(posix, { posix });
