import { braceExpand, Minimatch } from "minimatch";

/** Node's own settings for the same package. */
export const matcher = (pattern: string): Minimatch =>
  new Minimatch(pattern, { nonegate: true, nocomment: true, optimizationLevel: 2, windowsPathsNoEscape: true });

/** Each alternative of a pattern, as the path before its first wildcard and the pattern from there on, if any. */
export const split = (pattern: string): { base: string; wild: string }[] =>
  braceExpand(pattern).map((alternative) => {
    const names = alternative.split("/");
    const first = names.findIndex((name) => matcher(name).hasMagic());
    if (first < 0) return { base: alternative, wild: "" };
    return { base: names.slice(0, first).concat("").join("/"), wild: names.slice(first).join("/") };
  });
