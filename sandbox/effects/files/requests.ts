import { type EffectOf, flag, oneOf, text } from "../schema.ts";

/** Paths are absolute, or relative to the project's root. */
export const OPERATIONS = {
  /** Replies with the file as its payload, decoded as UTF-8 if `text`. */
  "fs.read": { fields: { path: text, text: flag } },
  /** The payload is the content. */
  "fs.write": { fields: { path: text, append: flag, exclusive: flag }, isWrite: true },
  /** Replies with a FileStat. */
  "fs.stat": { fields: { path: text, follow: flag } },
  /** Replies with a FileEntry[], sorted by name. */
  "fs.list": { fields: { path: text } },
  /** Replies with the absolute path of the first folder made if `recursive` made any, else null. */
  "fs.mkdir": { fields: { path: text, recursive: flag }, isWrite: true },
  /** `as` names the `node:fs` function to imitate, since each fails differently on a folder. */
  "fs.remove": {
    fields: { path: text, as: oneOf("unlink", "rmdir", "rm"), recursive: flag, force: flag },
    isWrite: true,
  },
  "fs.rename": { fields: { path: text, to: text }, isWrite: true },
  /** Replies with the absolute real path. */
  "fs.realpath": { fields: { path: text } },
};

export type FileEffect = EffectOf<typeof OPERATIONS>;
export type FileEffectOf<Op extends FileEffect["op"]> = Extract<FileEffect, { op: Op }>;

export type FileKind = "file" | "directory" | "symlink" | "other";
export type FileEntry = { name: string; kind: FileKind };
export type FileStat = { kind: FileKind } & Record<
  "size" | "mode" | "atimeMs" | "mtimeMs" | "ctimeMs" | "birthtimeMs",
  number
>;
