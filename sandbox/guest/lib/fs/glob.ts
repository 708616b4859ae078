import type { FileKind } from "../../../effects/files/requests.ts";
import { invalidType } from "../shared/errors.ts";
import { loadPath, type PathLike, toPath } from "./arguments.ts";
import { Dirent } from "./entries.ts";
import { ignoreErrors } from "./errors.ts";
import { requestLists, requestStat, type Steps } from "./steps.ts";

export interface GlobOptions {
  cwd?: PathLike;
  withFileTypes?: boolean;
  exclude?: string[] | ((entry: string | Dirent) => boolean);
}

const ABSENT = ["ENOENT", "ENOTDIR"];

export function* glob(patterns: string | string[], options: GlobOptions = {}): Steps<(string | Dirent)[]> {
  const { createMatcher, splitPattern } = require("../glob.ts") as typeof import("../glob.ts");
  const { basename, dirname, join, resolve } = loadPath();
  const { exclude = [], withFileTypes } = options;
  const root = toPath(options.cwd ?? ".", "options.cwd");
  const locate = (path: string): string => (path.startsWith("/") ? path : join(root, path));
  const toEntry = (path: string, kind: FileKind): string | Dirent =>
    withFileTypes ? new Dirent(basename(path), kind, dirname(resolve(root, path))) : path;
  const excluders = Array.isArray(exclude) ? exclude.map(createMatcher) : [];
  const isExcluded = (path: string, kind: FileKind): boolean =>
    typeof exclude === "function" ? exclude(toEntry(path, kind)) : excluders.some((excluder) => excluder.match(path));

  const found = new Map<string, string | Dirent>();
  const keep = (path: string, kind: FileKind): unknown => found.set(path, toEntry(path, kind));
  const alternatives = [patterns].flat().flatMap((pattern) => {
    if (typeof pattern !== "string") throw invalidType("patterns", "of type string", pattern);
    return splitPattern(pattern);
  });
  for (const { base, wild } of alternatives) {
    if (/^(\*\*\/?)?$/.test(wild)) {
      // With no wildcard, or only `**`, the pattern can match `base` itself.
      const path = join(base).replace(/(?<=.)\/$/, "");
      const kind = (yield* ignoreErrors(ABSENT, requestStat(locate(path), false)))?.kind;
      const fits = kind === "directory" || !base.endsWith("/");
      if (kind && fits && !isExcluded(path, kind)) keep(path, kind);
      if (!wild) continue;
    }
    const pattern = createMatcher(wild);
    const folderMark = /(\/|\*\*)$/.test(wild) ? "/" : "";
    const start = base === "" ? "" : join(base, "x").slice(0, -1);
    for (let prefixes = [""]; prefixes.length > 0; ) {
      // A lack of permission is an error for `base`. A forbidden folder below it is just skipped.
      const ignored = prefixes[0] ? [...ABSENT, "denied"] : ABSENT;
      const lists = yield* requestLists(
        prefixes.map((prefix) => locate(join(base, prefix))),
        ignored,
      );
      prefixes = prefixes.flatMap((prefix, index) => {
        const inner: string[] = [];
        for (const { name, kind } of lists[index] ?? []) {
          const path = start + prefix + name;
          if (isExcluded(path, kind)) continue;
          const isFolder = kind === "directory";
          if (pattern.match(prefix + name + (isFolder ? folderMark : ""))) keep(path, kind);
          if (isFolder && pattern.match(prefix + name, true)) inner.push(`${prefix}${name}/`);
        }
        return inner;
      });
    }
  }
  return [...found.values()];
}
