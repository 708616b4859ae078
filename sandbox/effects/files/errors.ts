// The errors of file effects, in the shape that Node gives them.
import { constants } from "node:os";
import { getSystemErrorMap } from "node:util";
import { formatBytes } from "../../../base/bytes.ts";
import { denied, errorCode, RhoError, tooLarge } from "../../../base/errors.ts";
import { MAX } from "../../limits.ts";
import { SystemError, toEffectError } from "../handler.ts";
import { type FileEffect, type FileError, isContentRead } from "./requests.ts";

/** An error like Node's for a code such as ENOENT. `toFileError` adds the message, the system call and the path. */
export const errnoError = (code: string): Error =>
  Object.assign(new Error(code), { code, errno: -constants.errno[code as keyof typeof constants.errno] });

export const fileTooLarge = (path: string): RhoError =>
  tooLarge(
    `${path} is over the limit of ${formatBytes(MAX.fileBytes)} for reading a file at once.`,
    "Read it in parts, with createReadStream or a handle's read, or raise limits.memoryMb to three times its size.",
  );

export const notRegular = (path: string): RhoError => denied(`${path} is not a regular file.`);

export function notRecursive(path: string): SystemError {
  const message = `Path is a directory: rm returned EISDIR (is a directory) ${path}`;
  return new SystemError({ code: "ERR_FS_EISDIR", message, errno: 21, syscall: "rm", path });
}

const SYSCALLS: Partial<Record<FileEffect["op"], string>> = {
  "fs.list": "scandir",
  "fs.read": "open",
  "fs.readAt": "open",
  "fs.write": "open",
  "fs.writeAt": "open",
  "fs.truncate": "open",
};

function nameSyscall(effect: FileEffect): string {
  if (effect.op === "fs.remove") return effect.as === "rm" ? "lstat" : effect.as;
  if (effect.op === "fs.stat") return effect.follow ? "stat" : "lstat";
  if (effect.op === "fs.utimes") return effect.follow ? "utime" : "lutime";
  return SYSCALLS[effect.op] ?? effect.op.slice("fs.".length);
}

let systemErrors: Map<string, [errno: number, description: string]> | undefined;

/** Converts an error to Node's form for the guest. It names the path that the guest gave, to hide the real one. */
export function toFileError(error: unknown, effect: FileEffect): Error {
  if (error instanceof RhoError || error instanceof SystemError) return error;
  const code = errorCode(error)?.replace(/^ERR_.*/, "EINVAL") ?? "EIO";
  systemErrors ??= new Map([...getSystemErrorMap()].map(([errno, [name, text]]) => [name, [errno, text]]));
  const [errno, description = "unknown error"] = systemErrors.get(code) ?? [];
  if (code === "EISDIR" && isContentRead(effect)) {
    return new SystemError({ code, errno, syscall: "read", message: `${code}: ${description}, read` });
  }
  const [path, dest] =
    "target" in effect ? [effect.target, effect.path] : [effect.path, "to" in effect ? effect.to : undefined];
  const syscall = nameSyscall(effect);
  const message = `${code}: ${description}, ${syscall} '${path}'${dest === undefined ? "" : ` -> '${dest}'`}`;
  return new SystemError({ code, errno, syscall, path, dest, message });
}

/** Tells a probing package that nothing is at a path, whether or not something is. The message gives the real reason. */
export function toAbsence(refusal: RhoError, effect: FileEffect): SystemError {
  const { fields } = toFileError(errnoError("ENOENT"), effect) as SystemError;
  return new SystemError({ ...fields, message: `${fields.message}. ${refusal.message}`, isRefusal: true });
}

export function withHiddenSettings(error: Error, path: string): SystemError {
  const fields: FileError = { ...toEffectError(error), hiddenSettings: path };
  return new SystemError(fields);
}
