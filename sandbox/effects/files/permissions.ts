import { dirname } from "node:path";
import { LIST, type Permission, type ReportProblem, type Split, sortUnique, splitList } from "../permission.ts";
import { findLeak } from "../risk.ts";
import { compileGlob, findGlobProblem, globCovers } from "./globs.ts";
import { findReadRisks, findWriteRisks } from "./risks.ts";

/** If a glob matched more paths than this, `splitGlobs` suggests keeping the glob instead of listing them. */
const MAX_NAMED_PATHS = 5;

const parseGlobs = (given: string[], reportProblem: ReportProblem): string[] =>
  sortUnique(
    given.map((entry) => {
      const glob = entry.normalize("NFC").replace(/^(\.\/)+/, "");
      const problem = findGlobProblem(glob);
      if (problem) reportProblem(entry, problem);
      return glob.endsWith("/") ? `${glob}**` : glob;
    }),
  );

/** Whether this path can be written as a glob that matches it alone. */
const isPlain = (path: string): boolean => !/[*?[\]{}\\]/.test(path) && findGlobProblem(path) === undefined;

/**
 * Works out which globs the paths in `seen` used, and the narrowest globs that would do. A path ending in a slash is a
 * folder that was only traversed, and is ignored if anything under it was seen.
 */
function splitGlobs(globs: string[], seen: Set<string>, isKept: (glob: string) => boolean): Split {
  const matchers = globs.map(compileGlob);
  const above = new Set<string>();
  for (const path of seen) for (let at = dirname(path); at !== "."; at = dirname(at)) above.add(`${at}/`);
  const byGlob = Map.groupBy(
    new Set([...seen.difference(above)].map((path) => path.replace(/\/$/, ""))),
    (path) => matchers.find((glob) => glob.match(path)) ?? matchers.find((glob) => glob.match(path, true)),
  );
  const used = matchers.filter((matcher) => byGlob.has(matcher) || isKept(matcher.pattern));
  const smallest = used.flatMap((matcher) => {
    const [glob, paths = []] = [matcher.pattern, byGlob.get(matcher)];
    const isNamed = !isKept(glob) && paths.length <= MAX_NAMED_PATHS && paths.every(isPlain);
    // Keep the glob if a path is only a folder above its matches: listing that path would grant a file of that name.
    return isNamed && paths.every((path) => matcher.match(path)) ? paths : glob;
  });
  const usedGlobs = used.map(({ pattern }) => pattern);
  return splitList(globs, usedGlobs, smallest);
}

export const read: Permission = {
  ...LIST,
  traits: ["reads"],
  sample: '["docs/**"]',
  neededBy: /^fs\b.*\.(readFile|readdir|opendir|glob|createReadStream)(Sync)?$/,
  parse: parseGlobs,
  covers: (held, wanted) => globCovers(held.value, wanted.value),
  describe: ({ value }) => `read ${value}`,
  findRisks: ({ value }, context) => findReadRisks(value, context),
  unbounded: { words: "read the whole project", findRisks: (context) => findLeak("any file", context) },
  split: (declared, seen) => splitGlobs(declared, seen, () => false),
};

export const write: Permission = {
  ...read,
  traits: ["writes"],
  sample: '["out/**"]',
  neededBy:
    /^fs\b.*\.(writeFile|appendFile|mkdir|mkdtemp|rm|rmdir|unlink|rename|copyFile|cp|chmod|utimes|symlink|link|truncate|createWriteStream)(Sync)?$/,
  describe: ({ value }) => `write ${value}`,
  findRisks: ({ value }, context) => findWriteRisks(value, context),
  unbounded: { words: "write anywhere in the project", findRisks: (context) => findWriteRisks("**", context) },
  // If a program ran, keep every `DIR/**` entry: the program may have written there without rho seeing it.
  split: (declared, seen, { hasBlindSpot }) =>
    splitGlobs(declared, seen, (glob) => hasBlindSpot && /(^|\/)\*\*$/.test(glob)),
};
