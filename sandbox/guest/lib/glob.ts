import picomatch from "picomatch/posix.js";

export const matcher = (pattern: string): ((path: string) => boolean) => {
  const matches = picomatch(pattern, { nonegate: true, posix: true });
  return (path) => matches(path);
};

/** Splits a pattern into the folder before its first wildcard, and the rest. */
export const split = (pattern: string): { base: string; glob: string } =>
  picomatch.scan(pattern, { nonegate: true, unescape: true });
