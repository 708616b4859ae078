import type { FileKind } from "../../../effect.ts";
import { invalidType } from "../shared/errors.ts";
import { type PathLike, pathOf, paths } from "./arguments.ts";
import { Dirent } from "./entries.ts";
import { unless } from "./errors.ts";
import { statOf } from "./files.ts";
import { list } from "./folders.ts";
import type { Steps } from "./steps.ts";

export interface GlobOptions {
  cwd?: PathLike;
  withFileTypes?: boolean;
  exclude?: string[] | ((entry: string | Dirent) => boolean);
}

const ABSENT = ["ENOENT", "ENOTDIR"];

export function* glob(patterns: string | string[], options: GlobOptions = {}): Steps<(string | Dirent)[]> {
  const { matcher, split } = require("../glob.ts") as typeof import("../glob.ts");
  const { basename, dirname, join, resolve } = paths();
  const { exclude = [], withFileTypes } = options;
  const root = pathOf(options.cwd ?? ".", "options.cwd");
  const locate = (path: string): string => (path.startsWith("/") ? path : join(root, path));
  const entryOf = (path: string, kind: FileKind): string | Dirent =>
    withFileTypes ? new Dirent(basename(path), kind, dirname(resolve(root, path))) : path;
  const excluders = Array.isArray(exclude) ? exclude.map(matcher) : [];
  const isExcluded = (path: string, kind: FileKind): boolean =>
    typeof exclude === "function" ? exclude(entryOf(path, kind)) : excluders.some((matches) => matches(path));

  const found = new Map<string, string | Dirent>();
  for (const pattern of [patterns].flat()) {
    if (typeof pattern !== "string") throw invalidType("patterns", "of type string", pattern);
    const onlyFolders = pattern.endsWith("/");
    const { base, glob: wild } = split(pattern.replace(/(?<=.)\/+$/, ""));
    if (!wild || wild === "**") {
      const path = join(base);
      const kind = (yield* unless(ABSENT, statOf(locate(path), false)))?.kind;
      const fits = kind === "directory" || !(onlyFolders || wild);
      if (kind && fits && !isExcluded(path, kind)) found.set(path, entryOf(path, kind));
      if (!wild) continue;
    }
    const matches = matcher(wild);
    const maxDepth = wild.includes("**") ? Infinity : wild.split("/").length;
    const entersHidden = /(^|[/{,(|])\./.test(wild);
    const folders = [{ prefix: "", depth: 1 }];
    for (const { prefix, depth } of folders) {
      // A refusal to list where the pattern starts is worth knowing of. Further down, it is only a folder to skip.
      const entries = yield* unless(prefix ? [...ABSENT, "denied"] : ABSENT, list(locate(join(base, prefix))));
      for (const { name, kind } of entries ?? []) {
        const path = join(base, prefix, name);
        if (isExcluded(path, kind)) continue;
        if (matches(prefix + name) && (kind === "directory" || !onlyFolders)) found.set(path, entryOf(path, kind));
        if (kind === "directory" && depth < maxDepth && (entersHidden || !name.startsWith("."))) {
          folders.push({ prefix: `${prefix}${name}/`, depth: depth + 1 });
        }
      }
    }
  }
  return [...found.values()];
}
