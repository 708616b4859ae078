import * as fs from "node:fs";
import { getSystemErrorMap, promisify } from "node:util";
import { writeAll, writeAtomically } from "../../../base/atomic-write.ts";
import { formatBytes, KB } from "../../../base/bytes.ts";
import { denied, errorCode, RhoError, tooLarge } from "../../../base/errors.ts";
import { MAX } from "../../limits.ts";
import type { Payload } from "../../protocol.ts";
import { type Answer, SystemError } from "../effects.ts";
import type { FileEffect, FileStat } from "../requests.ts";
import { isFolder, kindOf, list, lstat, mkdir, type Of, remove, rename, requireVisible } from "./folders.ts";
import { pinEntry } from "./pinned.ts";
import type { FileRules } from "./rules.ts";

// Each effect finds a path's real place, judges that, and then touches the disk only through a pinned folder.

const { O_RDONLY, O_WRONLY, O_APPEND, O_CREAT, O_EXCL, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
const SMALL_BYTES = 64 * KB;
const readAll = promisify(fs.readFile);

export const fault = (code: string): Error => Object.assign(new Error(code), { code });

export const fileTooLarge = (path: string): RhoError =>
  tooLarge(`${path} is over the limit of ${formatBytes(MAX.fileBytes)} for a file.`, "Work on a smaller file.");

/** Opens without blocking, so that a pipe or a device can't hold the host. */
async function withFile<T>(
  real: string,
  given: string,
  flags: number,
  use: (fd: number, size: number) => Promise<T>,
): Promise<T> {
  using entry = pinEntry(real);
  const fd = fs.openSync(entry.path, flags | O_NOFOLLOW | O_NONBLOCK);
  try {
    const stats = fs.fstatSync(fd);
    if (stats.isDirectory()) throw fault("EISDIR");
    if (!stats.isFile()) throw denied(`${given} is not a regular file.`);
    return await use(fd, stats.size);
  } finally {
    fs.closeSync(fd);
  }
}

/** The content of a file that has been judged. */
export const readBytes = (real: string, given: string): Promise<Buffer> =>
  withFile(real, given, O_RDONLY, async (fd, size) => {
    if (size > MAX.fileBytes) throw fileTooLarge(given);
    return size <= SMALL_BYTES ? fs.readFileSync(fd) : readAll(fd);
  });

async function read(rules: FileRules, { path, text }: Of<"fs.read">): Promise<Answer> {
  const real = rules.locate(path, { follow: true });
  if (!rules.may("read", real) && !(rules.leadsTo("read", real) && isFolder(real))) {
    throw rules.refusal("read", real, path);
  }
  const bytes = await readBytes(real, path);
  return { payload: text ? bytes.toString() : bytes };
}

async function write(
  rules: FileRules,
  effect: Of<"fs.write">,
  content: Payload,
  signal?: AbortSignal,
): Promise<Answer> {
  const { path, append, exclusive } = effect;
  const real = rules.locate(path, { follow: true });
  rules.require("write", real, path);
  if (append) {
    await withFile(real, path, O_WRONLY | O_APPEND | O_CREAT | (exclusive ? O_EXCL : 0), (fd, size) => {
      if (size + Buffer.byteLength(content) > MAX.fileBytes) throw fileTooLarge(path);
      return writeAll(fd, content);
    });
  } else {
    using entry = pinEntry(real);
    await writeAtomically(entry.path, content, exclusive, signal);
  }
  return {};
}

export function statOf(real: string): FileStat {
  const stats = lstat(real);
  const { size, mode, atimeMs, mtimeMs, ctimeMs, birthtimeMs } = stats;
  return { kind: kindOf(stats), size, mode, atimeMs, mtimeMs, ctimeMs, birthtimeMs };
}

function stat(rules: FileRules, { path, follow }: Of<"fs.stat">): Answer {
  const real = rules.locate(path, { follow });
  requireVisible(rules, real, path);
  return { value: statOf(real) };
}

function realpath(rules: FileRules, { path }: Of<"fs.realpath">): Answer {
  const real = rules.locate(path, { follow: true });
  requireVisible(rules, real, path);
  lstat(real);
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

/** A path that ends in a slash can only be a folder. That is said only of what the plugin may touch. */
export function requireFolderIfSlashed(
  rules: FileRules,
  effect: FileEffect,
  isNoFolder = (real: string): boolean => fs.existsSync(real) && !isFolder(real),
): void {
  const paths = effect.op === "fs.rename" ? [effect.path, effect.to] : [effect.path];
  if (effect.op === "fs.mkdir" || !paths.some((path) => /\/\.?$/.test(path))) return;
  const real = rules.locate(effect.path, { follow: true });
  if (!rules.may("read", real) && !rules.may("write", real)) return;
  if (effect.op === "fs.write") throw fault("EISDIR");
  if (isNoFolder(real)) throw fault("ENOTDIR");
}

/** Whatever a file effect threw, as the guest may see it. */
export function fileFailure(error: unknown, effect: FileEffect): Error {
  if (error instanceof RhoError || error instanceof SystemError) return error;
  const code = errorCode(error);
  return systemError(code?.startsWith("ERR_") ? "EINVAL" : (code ?? "EIO"), effect);
}

function dispatch(
  rules: FileRules,
  effect: FileEffect,
  payload: Payload,
  signal?: AbortSignal,
): Answer | Promise<Answer> {
  if (effect.path === "") throw fault("ENOENT");
  requireFolderIfSlashed(rules, effect);
  switch (effect.op) {
    case "fs.read":
      return read(rules, effect);
    case "fs.write":
      return write(rules, effect, payload, signal);
    case "fs.stat":
      return stat(rules, effect);
    case "fs.list":
      return list(rules, effect, signal);
    case "fs.mkdir":
      return mkdir(rules, effect);
    case "fs.remove":
      return remove(rules, effect, signal);
    case "fs.rename":
      return rename(rules, effect);
    case "fs.realpath":
      return realpath(rules, effect);
  }
}

/** Performs a file effect on disk, if the rules allow it. A long one stops when `signal` aborts. */
export async function performFile(
  rules: FileRules,
  effect: FileEffect,
  payload: Payload = "",
  signal?: AbortSignal,
): Promise<Answer> {
  try {
    return await dispatch(rules, effect, payload, signal);
  } catch (error) {
    throw fileFailure(error, effect);
  }
}
