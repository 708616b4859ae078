import { KB } from "../../../../base/bytes.ts";
import type { Payload } from "../../../protocol.ts";
import { memoryLimitBytes } from "../../bridge.ts";
import { concat } from "../shared/bytes.ts";
import {
  decodeContent,
  isUtf8,
  type Options,
  type PathLike,
  parseFlags,
  parseOptionalMode,
  parseOptions,
  toPath,
  toPayload,
} from "./arguments.ts";
import { ftruncate } from "./by-descriptor.ts";
import { copyContent, moveAcross } from "./copy.ts";
import { moveOpenFiles, open, PART_BYTES, readInto, remove, toParts, withFile, writeAt } from "./descriptors.ts";
import { asSyscall, getErrorCode } from "./errors.ts";
import { takeContent } from "./read-ahead.ts";
import { request, requestStat, type Steps } from "./steps.ts";

// Operations on one file. Each exported function becomes a member of `node:fs` and of `node:fs/promises`.

export type File = PathLike | number | { fd: number };

const COPYFILE_EXCL = 1;

function findDescriptor(file: File): number | undefined {
  if (typeof file === "number") return file;
  return typeof file === "object" && file !== null && "fd" in file ? file.fd : undefined;
}

function* readRest(fd: number): Steps<Uint8Array> {
  const parts: Uint8Array[] = [];
  for (let length = 64 * KB; ; length = Math.min(PART_BYTES, 4 * length)) {
    const part = new Uint8Array(length);
    const count = yield* readInto(fd, part);
    parts.push(part.subarray(0, count));
    if (count < length) return concat(parts);
  }
}

function* readWhole(path: string, text: boolean, signal: AbortSignal | undefined): Steps<Payload> {
  try {
    return (yield* request({ op: "fs.read", path, text }, undefined, { signal })).payload as Payload;
  } catch (error) {
    if (getErrorCode(error) !== "too_large") throw error;
    // One effect can't carry the file. It is read in parts if there is room for it twice over, as bytes and as text.
    const { size } = yield* requestStat(path, true);
    if (3 * size > memoryLimitBytes()) throw error;
    const bytes = new Uint8Array(size);
    return bytes.subarray(0, yield* withFile(open(path), (fd) => readInto(fd, bytes)));
  }
}

export function* readFile(file: File, options?: Options): Steps<string | Buffer> {
  const { encoding, flag = "r", signal } = parseOptions(options);
  const fd = findDescriptor(file);
  if (fd !== undefined) return decodeContent(yield* readRest(fd), encoding);
  const path = toPath(file);
  if (flag !== "r") return decodeContent(yield* withFile(open(path, flag), readRest), encoding);
  const text = isUtf8(encoding);
  const payload = (signal?.aborted ? undefined : takeContent(path, text)) ?? (yield* readWhole(path, text, signal));
  return typeof payload === "string" ? payload : decodeContent(payload, encoding);
}

export function* writeFile(file: File, data: unknown, options?: Options): Steps<void> {
  const { encoding, flag = "w", mode: givenMode, signal } = parseOptions(options);
  const payload = toPayload(data, encoding);
  const fd = findDescriptor(file);
  if (fd !== undefined) return void (yield* writeAt(fd, payload));
  const [path, mode] = [toPath(file), parseOptionalMode(givenMode)];
  const { creates, truncates, appends, exclusive, refusesLink } = parseFlags(flag);
  if (!creates || !(truncates || appends) || refusesLink)
    return void (yield* withFile(open(path, flag, mode), (opened) => writeAt(opened, payload)));
  const [first, ...rest] = toParts(payload);
  yield* request({ op: "fs.write", path, append: appends, exclusive, mode }, first, {
    signal,
    hasSequel: rest.length > 0,
  });
  for (const part of rest) yield* request({ op: "fs.write", path, append: true, exclusive: false }, part);
}

export function* appendFile(file: File, data: unknown, options?: Options): Steps<void> {
  const given = parseOptions(options);
  yield* writeFile(file, data, { ...given, flag: given.flag ?? "a" });
}

export function* truncate(path: PathLike, length?: number): Steps<void> {
  yield* withFile(open(path, "r+"), (fd) => ftruncate(fd, length));
}

function* move(from: string, to: string): Steps<void> {
  try {
    yield* request({ op: "fs.rename", path: from, to });
  } catch (error) {
    if (getErrorCode(error) !== "EXDEV") throw error;
    yield* asSyscall(moveAcross(from, to), "rename", from, to);
  }
}

export function* rename(oldPath: PathLike, newPath: PathLike): Steps<void> {
  const [from, to] = [toPath(oldPath, "oldPath"), toPath(newPath, "newPath")];
  yield* moveOpenFiles(from, to, move(from, to));
}

export function* unlink(path: PathLike): Steps<void> {
  yield* remove({ op: "fs.remove", path: toPath(path), as: "unlink", recursive: false, force: false });
}

export function* copyFile(source: PathLike, destination: PathLike, mode = 0): Steps<void> {
  const [from, to] = [toPath(source, "src"), toPath(destination, "dest")];
  yield* asSyscall(copyContent(from, to, !!(mode & COPYFILE_EXCL)), "copyfile", from, to);
}

/** Makes a copy. A second name for one file would let a write under one permission change a file under another. */
export function* link(existingPath: PathLike, newPath: PathLike): Steps<void> {
  const [from, to] = [toPath(existingPath, "existingPath"), toPath(newPath, "newPath")];
  try {
    yield* asSyscall(copyContent(from, to, true), "link", from, to);
  } catch (error) {
    if (getErrorCode(error) !== "denied") throw error;
    yield* request({ op: "fs.link", path: to, target: from }); // An archive's links are to files that it has just written.
  }
}
