// Answers `node:fs`'s effects on the build's own files, which are read-only and need no permission.
import type { FileEffect, FileStat } from "../../effects/files/requests.ts";
import type { Effect } from "../../effects/kinds.ts";
import type { EffectReply } from "../bridge.ts";
import { findBuildEntry, listBuildFolder, port, readBuildFile } from "./build-files.ts";
import { toAbsolute } from "./fs/arguments.ts";
import { systemError } from "./fs/errors.ts";

const DEVICE = 2;
/** The time that npm gives every file in a package. */
const TIME_MS = Date.UTC(1985, 9, 26, 8, 15);
const SYSCALLS: Partial<Record<Effect["op"], string>> = { "fs.stat": "stat", "fs.list": "scandir" };

const inodes = new Map<string, number>();

export function answer(request: Effect): EffectReply<unknown> {
  const effect = request as FileEffect;
  const path = toAbsolute(effect.path);
  const entry = findBuildEntry(path);
  const fail = (code: Parameters<typeof systemError>[0]): never => {
    throw systemError(code, SYSCALLS[effect.op] ?? "open", effect.path);
  };
  const find = (): NonNullable<typeof entry> => entry ?? fail("ENOENT");
  switch (effect.op) {
    case "fs.read":
    case "fs.readAt": {
      const file = find();
      if (file.kind !== "file") return fail("EISDIR");
      if (effect.op === "fs.readAt")
        return { value: null, payload: readBuildFile(path, effect.position, effect.length) };
      return { value: null, payload: effect.text ? port.readText(file.extent) : readBuildFile(path) };
    }
    case "fs.stat": {
      const found = find();
      const { kind, realPath } = found;
      const ino = inodes.get(realPath) ?? inodes.size + 1;
      inodes.set(realPath, ino);
      const [size, mode] = found.kind === "file" ? [found.size, 0o100644] : [0, 0o40755];
      const times = { atimeMs: TIME_MS, mtimeMs: TIME_MS, ctimeMs: TIME_MS, birthtimeMs: TIME_MS };
      return { value: { kind, dev: DEVICE, ino, size, mode, ...times } satisfies FileStat };
    }
    case "fs.list":
      return find().kind === "directory" ? { value: listBuildFolder(path) } : fail("ENOTDIR");
    case "fs.realpath":
      return { value: find().realPath };
    case "fs.readlink":
    case "fs.statfs":
      find();
      return fail("EINVAL");
    default:
      return fail("EROFS");
  }
}
