// The errors of file effects, in the shape that Node gives them.
import { constants } from "node:os";
import { getSystemErrorMap } from "node:util";
import { formatBytes } from "../../../base/bytes.ts";
import { errorCode, RhoError, tooLarge } from "../../../base/errors.ts";
import { MAX } from "../../limits.ts";
import { SystemError } from "../handler.ts";
import type { FileEffect } from "./requests.ts";

/** An error like Node's for a code such as ENOENT. `toFileError` adds the message, the system call and the path. */
export const errnoError = (code: string): Error =>
  Object.assign(new Error(code), { code, errno: -constants.errno[code as keyof typeof constants.errno] });

export const fileTooLarge = (path: string): RhoError =>
  tooLarge(`${path} is over the limit of ${formatBytes(MAX.fileBytes)} for a file.`, "Work on a smaller file.");

export function notRecursive(path: string): SystemError {
  const message = `Path is a directory: rm returned EISDIR (is a directory) ${path}`;
  return new SystemError({ code: "ERR_FS_EISDIR", message, errno: 21, syscall: "rm", path });
}

function nameSyscall(effect: FileEffect): string {
  if (effect.op === "fs.remove") return effect.as === "rm" ? "lstat" : effect.as;
  if (effect.op === "fs.stat") return effect.follow ? "stat" : "lstat";
  if (effect.op === "fs.list") return "scandir";
  return effect.op === "fs.read" || effect.op === "fs.write" ? "open" : effect.op.slice("fs.".length);
}

/** Converts an error to Node's form for the guest. It names the path that the guest gave, to hide the real one. */
export function toFileError(error: unknown, effect: FileEffect): Error {
  if (error instanceof RhoError || error instanceof SystemError) return error;
  const code = errorCode(error)?.replace(/^ERR_.*/, "EINVAL") ?? "EIO";
  const [errno, [, description] = [code, "unknown error"]] =
    [...getSystemErrorMap()].find(([, [name]]) => name === code) ?? [];
  if (code === "EISDIR" && effect.op === "fs.read") {
    return new SystemError({ code, errno, syscall: "read", message: `${code}: ${description}, read` });
  }
  const { path } = effect;
  const dest = effect.op === "fs.rename" ? effect.to : undefined;
  const syscall = nameSyscall(effect);
  const message = `${code}: ${description}, ${syscall} '${path}'${dest === undefined ? "" : ` -> '${dest}'`}`;
  return new SystemError({ code, errno, syscall, path, dest, message });
}
