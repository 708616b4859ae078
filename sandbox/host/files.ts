import * as fs from "node:fs";
import { readdir, rm } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { getSystemErrorMap, promisify } from "node:util";
import { codeOf, RhoError } from "../../kernel/errors.ts";
import { writeAtomically } from "../atomic-write.ts";
import { byName } from "../build.ts";
import type { FileEffect, FileEntry, FileKind, FileStat } from "../effect.ts";
import { formatBytes, KB, MAX } from "../limits.ts";
import { realPath } from "../paths.ts";
import type { Payload } from "../protocol.ts";
import { type Answer, denied, SystemError, tooLarge } from "./effects.ts";
import type { FileRules } from "./file-rules.ts";

// Each effect judges a path and opens it in one synchronous step, so no other effect of this process can come
// between the two. Only bulk data and walks of a tree wait.

type Of<Op extends FileEffect["op"]> = Extract<FileEffect, { op: Op }>;

const { O_RDONLY, O_WRONLY, O_APPEND, O_CREAT, O_EXCL, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
const SMALL_BYTES = 64 * KB;
const readAll = promisify(fs.readFile);
const writeAll = promisify(fs.writeFile);

const fault = (code: string): Error => Object.assign(new Error(code), { code });

const kindOf = (entry: fs.Stats | fs.Dirent): FileKind =>
  entry.isFile() ? "file" : entry.isDirectory() ? "directory" : entry.isSymbolicLink() ? "symlink" : "other";

const fileTooLarge = (path: string): RhoError =>
  tooLarge(`${path} is over the limit of ${formatBytes(MAX.fileBytes)} for a file.`, "Work on a smaller file.");

/** Opens without blocking, so that a pipe or a device can't hold the host. */
async function withFile<T>(
  real: string,
  given: string,
  flags: number,
  use: (fd: number, size: number) => Promise<T>,
): Promise<T> {
  const fd = fs.openSync(real, flags | O_NOFOLLOW | O_NONBLOCK);
  try {
    const stats = fs.fstatSync(fd);
    if (stats.isDirectory()) throw fault("EISDIR");
    if (!stats.isFile()) throw denied(`${given} is not a regular file.`);
    return await use(fd, stats.size);
  } finally {
    fs.closeSync(fd);
  }
}

function read(rules: FileRules, { path, text }: Of<"fs.read">): Promise<Answer> {
  const real = rules.locate(path, { follow: true });
  if (!rules.may("read", real) && !(rules.leadsTo("read", real) && isFolder(real))) {
    throw rules.refusal("read", real, path);
  }
  return withFile(real, path, O_RDONLY, async (fd, size) => {
    if (size > MAX.fileBytes) throw fileTooLarge(path);
    const bytes = size <= SMALL_BYTES ? fs.readFileSync(fd) : await readAll(fd);
    return { payload: text ? bytes.toString() : bytes };
  });
}

async function write(rules: FileRules, { path, append, exclusive }: Of<"fs.write">, content: Payload): Promise<Answer> {
  const real = rules.locate(path, { follow: true });
  rules.require("write", real, path);
  if (append) {
    await withFile(real, path, O_WRONLY | O_APPEND | O_CREAT | (exclusive ? O_EXCL : 0), (fd, size) => {
      if (size + Buffer.byteLength(content) > MAX.fileBytes) throw fileTooLarge(path);
      return writeAll(fd, content);
    });
  } else await writeAtomically(real, content, exclusive);
  return {};
}

const isFolder = (real: string): boolean => fs.existsSync(real) && fs.lstatSync(real).isDirectory();

/** What may be read is visible, and so is a folder on the way to anything granted. */
function requireVisible(rules: FileRules, real: string, given: string): void {
  if (rules.may("read", real)) return;
  const onTheWay = rules.leadsTo("read", real) || rules.leadsTo("write", real);
  if (!onTheWay || (fs.existsSync(real) && !isFolder(real))) throw rules.refusal("read", real, given);
}

function stat(rules: FileRules, { path, follow }: Of<"fs.stat">): Answer {
  const real = rules.locate(path, { follow });
  requireVisible(rules, real, path);
  const stats = fs.lstatSync(real);
  const { size, mode, atimeMs, mtimeMs, ctimeMs, birthtimeMs } = stats;
  return { value: { kind: kindOf(stats), size, mode, atimeMs, mtimeMs, ctimeMs, birthtimeMs } satisfies FileStat };
}

async function list(rules: FileRules, { path }: Of<"fs.list">): Promise<Answer> {
  const real = rules.locate(path, { follow: true });
  requireVisible(rules, real, path);
  const entries: FileEntry[] = (await readdir(real, { withFileTypes: true }))
    .filter((entry) => {
      const target = entry.isSymbolicLink() ? realPath(join(real, entry.name)) : join(real, entry.name);
      return rules.may("read", target) || (!entry.isFile() && rules.leadsTo("read", target) && isFolder(target));
    })
    .map((entry) => ({ name: entry.name, kind: kindOf(entry) }));
  return { value: entries.sort((a, b) => byName(a.name, b.name)) };
}

function mkdir(rules: FileRules, { path, recursive }: Of<"fs.mkdir">): Answer {
  const real = rules.locate(path, { follow: true });
  if (!rules.leadsTo("write", real)) throw rules.refusal("write", real, path);
  const first = fs.mkdirSync(real, { recursive });
  return { value: first === undefined ? null : rules.present(first) };
}

/** An entry and all that is under it, without following links. */
async function* walk(real: string, kind: FileKind): AsyncGenerator<{ real: string; kind: FileKind }> {
  yield { real, kind };
  if (kind !== "directory") return;
  for (const entry of await readdir(real, { withFileTypes: true })) yield* walk(join(real, entry.name), kindOf(entry));
}

function requireChangeable(rules: FileRules, real: string, kind: FileKind, given: string): void {
  const allowed = kind === "directory" ? real !== rules.disk && rules.leadsTo("write", real) : rules.may("write", real);
  if (!allowed) throw rules.refusal("write", real, given);
}

/** Judged before it is looked at, so that a refusal says nothing of what exists. */
function locateChangeable(rules: FileRules, given: string): { real: string; kind: FileKind } {
  const real = rules.locate(given, { follow: false });
  requireChangeable(rules, real, "directory", given);
  const kind = kindOf(fs.lstatSync(real));
  requireChangeable(rules, real, kind, given);
  return { real, kind };
}

async function remove(rules: FileRules, { path, as, recursive, force }: Of<"fs.remove">): Promise<Answer> {
  try {
    const { real, kind } = locateChangeable(rules, path);
    if (as === "unlink") fs.unlinkSync(real);
    else if (as === "rmdir" && !recursive) fs.rmdirSync(real);
    else if (kind === "directory" && !recursive) {
      const message = `Path is a directory: rm returned EISDIR (is a directory) ${path}`;
      throw new SystemError({ code: "ERR_FS_EISDIR", message, errno: 21, syscall: "rm", path });
    } else {
      for await (const entry of walk(real, kind)) {
        requireChangeable(rules, entry.real, entry.kind, join(path, relative(real, entry.real)));
      }
      await rm(real, { recursive });
    }
  } catch (error) {
    if (!force || codeOf(error) !== "ENOENT") throw error;
  }
  return {};
}

async function rename(rules: FileRules, { path, to }: Of<"fs.rename">): Promise<Answer> {
  const { real, kind } = locateChangeable(rules, path);
  const target = rules.locate(to, { follow: false });
  for await (const entry of walk(real, kind)) {
    const inner = relative(real, entry.real);
    const [from, moved] = [join(path, inner), join(target, inner)];
    // A plugin that could place a link could swap it for a folder that another process has just judged.
    if (entry.kind === "symlink") throw denied(`${from} is a symbolic link, which a plugin may not move.`);
    requireChangeable(rules, entry.real, entry.kind, from);
    requireChangeable(rules, moved, entry.kind, join(to, inner));
    // Writing does not imply reading, not by moving a file to where it may be read either.
    if (entry.kind !== "directory" && rules.may("read", moved)) rules.require("read", entry.real, from);
  }
  if (realPath(dirname(target)) !== dirname(target)) throw rules.refusal("write", target, to);
  fs.renameSync(real, target);
  return {};
}

function realpath(rules: FileRules, { path }: Of<"fs.realpath">): Answer {
  const real = rules.locate(path, { follow: true });
  requireVisible(rules, real, path);
  fs.lstatSync(real);
  return { value: rules.present(real) };
}

function syscallOf(effect: FileEffect): string {
  if (effect.op === "fs.remove") return effect.as === "rm" ? "lstat" : effect.as;
  if (effect.op === "fs.stat") return effect.follow ? "stat" : "lstat";
  if (effect.op === "fs.list") return "scandir";
  return effect.op === "fs.read" || effect.op === "fs.write" ? "open" : effect.op.slice("fs.".length);
}

/** Node's error for this effect, naming the path as the guest gave it and no other. */
export function systemError(code: string, effect: FileEffect): SystemError {
  const [errno, [, description] = [code, "unknown error"]] =
    [...getSystemErrorMap()].find(([, [name]]) => name === code) ?? [];
  if (code === "EISDIR" && effect.op === "fs.read") {
    return new SystemError({ code, errno, syscall: "read", message: `${code}: ${description}, read` });
  }
  const { path } = effect;
  const dest = effect.op === "fs.rename" ? effect.to : undefined;
  const syscall = syscallOf(effect);
  const message = `${code}: ${description}, ${syscall} '${path}'${dest === undefined ? "" : ` -> '${dest}'`}`;
  return new SystemError({ code, errno, syscall, path, dest, message });
}

function dispatch(rules: FileRules, effect: FileEffect, payload: Payload): Answer | Promise<Answer> {
  if (effect.path === "") throw fault("ENOENT");
  switch (effect.op) {
    case "fs.read":
      return read(rules, effect);
    case "fs.write":
      return write(rules, effect, payload);
    case "fs.stat":
      return stat(rules, effect);
    case "fs.list":
      return list(rules, effect);
    case "fs.mkdir":
      return mkdir(rules, effect);
    case "fs.remove":
      return remove(rules, effect);
    case "fs.rename":
      return rename(rules, effect);
    case "fs.realpath":
      return realpath(rules, effect);
  }
}

/** Performs a file effect on disk, if the rules allow it. */
export async function performFile(rules: FileRules, effect: FileEffect, payload: Payload = ""): Promise<Answer> {
  try {
    return await dispatch(rules, effect, payload);
  } catch (error) {
    if (error instanceof RhoError || error instanceof SystemError) throw error;
    const code = codeOf(error);
    throw systemError(code?.startsWith("ERR_") ? "EINVAL" : (code ?? "EIO"), effect);
  }
}
