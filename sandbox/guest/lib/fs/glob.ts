import type { FileKind } from "../../../effects/files/requests.ts";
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
    typeof exclude === "function" ? exclude(entryOf(path, kind)) : excluders.some((excluder) => excluder.match(path));

  const found = new Map<string, string | Dirent>();
  const keep = (path: string, kind: FileKind): unknown => found.set(path, entryOf(path, kind));
  const alternatives = [patterns].flat().flatMap((pattern) => {
    if (typeof pattern !== "string") throw invalidType("patterns", "of type string", pattern);
    return split(pattern);
  });
  for (const { base, wild } of alternatives) {
    if (/^(\*\*\/?)?$/.test(wild)) {
      // The pattern matches the path that it starts from.
      const path = join(base).replace(/(?<=.)\/$/, "");
      const kind = (yield* unless(ABSENT, statOf(locate(path), false)))?.kind;
      const fits = kind === "directory" || !base.endsWith("/");
      if (kind && fits && !isExcluded(path, kind)) keep(path, kind);
      if (!wild) continue;
    }
    const pattern = matcher(wild);
    const folderMark = /(\/|\*\*)$/.test(wild) ? "/" : "";
    const prefixes = [""];
    for (const prefix of prefixes) {
      // A refusal to list where the pattern starts is worth knowing of. Further down, it is only a folder to skip.
      const entries = yield* unless(prefix ? [...ABSENT, "denied"] : ABSENT, list(locate(join(base, prefix))));
      for (const { name, kind } of entries ?? []) {
        const path = join(base, prefix, name);
        if (isExcluded(path, kind)) continue;
        const isFolder = kind === "directory";
        if (pattern.match(prefix + name + (isFolder ? folderMark : ""))) keep(path, kind);
        if (isFolder && pattern.match(prefix + name, true)) prefixes.push(`${prefix}${name}/`);
      }
    }
  }
  return [...found.values()];
}
