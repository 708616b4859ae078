import {
  encodeName,
  loadPath,
  type Options,
  type PathLike,
  parseOptionalMode,
  parseOptions,
  toPath,
} from "./arguments.ts";
import { remove } from "./descriptors.ts";
import { Dir, Dirent } from "./entries.ts";
import { asSyscall } from "./errors.ts";
import { request, requestLists, type Steps } from "./steps.ts";

// Operations on folders. Each exported function becomes a member of `node:fs` and of `node:fs/promises`.

const NAME_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

export function* readdir(
  target: PathLike,
  options?: Options<{ withFileTypes?: boolean; recursive?: boolean }>,
): Steps<(string | Buffer | Dirent)[]> {
  const { encoding, withFileTypes, recursive } = parseOptions(options);
  const found: (string | Buffer | Dirent)[] = [];
  // One level of the tree at a time, since its folders can be listed together.
  for (let level = [{ path: toPath(target), prefix: "" }]; level.length > 0; ) {
    const lists = yield* requestLists(level.map(({ path }) => path));
    level = level.flatMap(({ path, prefix }, index) => {
      const inner: typeof level = [];
      for (const { name, kind } of lists[index] ?? []) {
        const entry = withFileTypes ? new Dirent(encodeName(name, encoding), kind, path) : undefined;
        found.push(entry ?? encodeName(prefix + name, encoding));
        if (recursive && kind === "directory")
          inner.push({ path: loadPath().join(path, name), prefix: `${prefix}${name}/` });
      }
      return inner;
    });
  }
  return found;
}

export function* opendir(target: PathLike, options?: Options<{ recursive?: boolean }>): Steps<Dir> {
  const path = toPath(target);
  const entries = yield* asSyscall(readdir(path, { ...parseOptions(options), withFileTypes: true }), "opendir", path);
  return new Dir(path, entries as Dirent[]);
}

export function* mkdir(
  target: PathLike,
  options?: number | string | { recursive?: boolean; mode?: unknown },
): Steps<string | undefined> {
  const path = toPath(target);
  const recursive = typeof options === "object" && !!options?.recursive;
  const mode = parseOptionalMode(typeof options === "object" ? options?.mode : options);
  const { value: first } = yield* request<string | null>({ op: "fs.mkdir", path, recursive, mode });
  if (first === null) return undefined;
  // Node returns the first folder that it created, spelled as in the caller's path.
  const prefixes = path.split("/").map((_, last, names) => names.slice(0, last + 1).join("/"));
  return prefixes.find((prefix) => loadPath().resolve(prefix) === first) ?? first;
}

export function* mkdtemp(prefix: PathLike, options?: Options): Steps<string | Buffer> {
  const start = toPath(prefix, "prefix");
  const random = (yield* request({ op: "random", bytes: 6 })).payload as Uint8Array;
  const path = start + Array.from(random, (byte) => NAME_LETTERS[byte % NAME_LETTERS.length]).join("");
  yield* asSyscall(mkdir(path, 0o700), "mkdtemp", `${start}XXXXXX`);
  return encodeName(path, parseOptions(options).encoding);
}

export function* rm(path: PathLike, options?: { recursive?: boolean; force?: boolean }): Steps<void> {
  const { recursive, force } = options ?? {};
  yield* remove({ op: "fs.remove", path: toPath(path), as: "rm", recursive: !!recursive, force: !!force });
}

export function* rmdir(path: PathLike, options?: { recursive?: boolean }): Steps<void> {
  const recursive = !!options?.recursive;
  yield* remove({ op: "fs.remove", path: toPath(path), as: recursive ? "rm" : "rmdir", recursive, force: false });
}
