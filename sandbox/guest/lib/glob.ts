import { braceExpand, Minimatch } from "minimatch";

export const createMatcher = (pattern: string): Minimatch => createMatcherFor("linux", pattern);

/** These are the options that Node's own `fs.glob` gives minimatch. */
export const createMatcherFor = (platform: "linux" | "win32", pattern: string): Minimatch =>
  new Minimatch(pattern, {
    platform,
    nonegate: true,
    nocomment: true,
    optimizationLevel: 2,
    windowsPathsNoEscape: true,
  });

/** Expands braces, and splits each result into the path before its first wildcard (`base`) and the rest (`wild`). */
export const splitPattern = (pattern: string): { base: string; wild: string }[] =>
  braceExpand(pattern).map((alternative) => {
    const names = alternative.split("/");
    const first = names.findIndex((name) => createMatcher(name).hasMagic());
    if (first < 0) return { base: alternative, wild: "" };
    return { base: names.slice(0, first).concat("").join("/"), wild: names.slice(first).join("/") };
  });
