import type { EffectError } from "../../protocol.ts";
import { count, type EffectOf, flag, oneOf, optional, text, texts } from "../schema.ts";

const time = (value: unknown): value is number => typeof value === "number" && Math.abs(value) <= 8.64e15;
const counts = (value: unknown): value is number[] => Array.isArray(value) && value.every(count);

/** `isProbe` marks a package's look for a file that may not be there. It gets ENOENT in place of a refusal. */
const query = <Fields>(fields: Fields) => ({
  fields: { path: text, isProbe: optional(flag), ...fields },
  isLight: true,
});
const change = <Fields>(fields: Fields) => ({ fields: { path: text, ...fields }, isWrite: true, isLight: true });

/** The operations on one path, which is absolute, or relative to the project's root. */
const ON_ONE_PATH = {
  /** Replies with the file as its payload, decoded as UTF-8 if `text`. */
  "fs.read": query({ text: flag }),
  /**
   * Replies with a PartReply, and the bytes as its payload. Reads with the same `handle`, unless
   * that is 0, stay with one file even if it is renamed or removed.
   */
  "fs.readAt": query({ handle: count, position: count, length: count, withMode: optional(flag) }),
  /** Replies with a FileStat. */
  "fs.stat": query({ follow: flag }),
  /** Replies with a DiskStat. */
  "fs.statfs": query({}),
  /** Replies with a FileEntry[], sorted by name. */
  "fs.list": query({}),
  /** Replies with the absolute real path. */
  "fs.realpath": query({}),
  /** Replies with the link's target. */
  "fs.readlink": query({}),

  /** The payload is the content. `mode` is for a file that this creates. */
  "fs.write": { ...change({ append: flag, exclusive: flag, mode: optional(count) }), goesToDisk: true },
  /** Writes the payload into a file that exists. */
  "fs.writeAt": { ...change({ position: count }), goesToDisk: true },
  "fs.truncate": change({ length: count }),
  /** Replies with the absolute path of the first folder made if `recursive` made any, else null. */
  "fs.mkdir": change({ recursive: flag, mode: optional(count) }),
  /**
   * `as` names the `node:fs` function to imitate, since each fails differently on a folder. With `wasCopied`, it refuses
   * a folder that holds anything which a listing leaves out, since the copy lacks that.
   */
  "fs.remove": change({ as: oneOf("unlink", "rmdir", "rm"), recursive: flag, force: flag, wasCopied: optional(flag) }),
  /** Fails with EXDEV between the project and the temporary folder. */
  "fs.rename": change({ to: text }),
  "fs.chmod": change({ mode: count }),
  "fs.utimes": change({ atimeMs: time, mtimeMs: time, follow: flag }),
  "fs.symlink": change({ target: text }),
  /** Copies `target`, a file that this call wrote. It is for a plugin that may not read that file. */
  "fs.link": change({ target: text }),
};

/** Indexes into the paths of a batch. */
const USED = { read: counts, stat: counts, lstat: counts, list: counts };

/** These save round trips when a plugin scans many files. */
const ON_MANY_PATHS = {
  /** Replies with a Listing for each of the first paths, and for at least one. */
  "fs.listMany": { fields: { paths: texts, isProbe: optional(flag) }, isLight: true },
  /**
   * Starts on a plan (see plan.ts), for `limit` paths at most. Replies with its first batch as a ReadAhead, or with null
   * if this run reads nothing ahead.
   */
  "fs.readAhead": {
    fields: {
      paths: texts,
      limit: count,
      extensions: texts,
      content: oneOf("text", "bytes", "none"),
      withStats: flag,
      isDepthFirst: flag,
    },
    isLight: true,
  },
  /** Says what the plugin went on to do with the last batch. */
  "fs.noteReads": { fields: USED, isLight: true },
  /**
   * Does as `fs.noteReads`, and replies with the plan's next batch. The host may have read that at any time since the
   * last one was asked for.
   */
  "fs.readOn": { fields: USED, isLight: true },
};

export const OPERATIONS = { ...ON_ONE_PATH, ...ON_MANY_PATHS };

export type FileEffect = EffectOf<typeof ON_ONE_PATH>;
export type FileEffectOf<Op extends FileEffect["op"]> = Extract<FileEffect, { op: Op }>;
export type ReadAheadEffect = Exclude<EffectOf<typeof ON_MANY_PATHS>, { op: "fs.listMany" }>;
export type FileEffectOfMany<Op extends ReadAheadEffect["op"]> = Extract<ReadAheadEffect, { op: Op }>;

export const isReadAhead = (effect: FileEffect | ReadAheadEffect): effect is ReadAheadEffect =>
  effect.op in ON_MANY_PATHS;
export const isChange = ({ op }: FileEffect): boolean => "isWrite" in OPERATIONS[op];
export const isContentRead = ({ op }: FileEffect): boolean => op === "fs.read" || op === "fs.readAt";
export const listPaths = (effect: FileEffect): string[] =>
  effect.op === "fs.rename" ? [effect.path, effect.to] : [effect.path];

/** Whether the effect follows a link in the last component of its path. */
export function followsLink(effect: FileEffect): boolean {
  if ("follow" in effect) return effect.follow;
  if (effect.op === "fs.write") return !effect.exclusive;
  return !["fs.remove", "fs.rename", "fs.symlink", "fs.link", "fs.readlink"].includes(effect.op);
}

/** `hiddenSettings` is a settings file that a package was refused, from the project's root. The call then fails. */
export type FileError = EffectError & { hiddenSettings?: string };

export type FileKind = "file" | "directory" | "symlink" | "other";
export type FileEntry = { name: string; kind: FileKind };
export type FileStat = { kind: FileKind } & Record<
  "dev" | "ino" | "size" | "mode" | "atimeMs" | "mtimeMs" | "ctimeMs" | "birthtimeMs",
  number
>;
export type DiskStat = Record<"type" | "bsize" | "blocks" | "bfree" | "bavail" | "files" | "ffree", number>;

/** Fewer bytes than were asked for mean the file's end, unless a replay says that it has no more of them. */
export type PartReply = { mode?: number; isCutShort?: boolean } | null;

/** Null if the folder can't be listed. The guest then asks for it alone, to get the error. */
export type Listing = FileEntry[] | null;

/** The payload holds the files one after another. */
export type ReadAhead = {
  paths: string[];
  /** The length of each path's content, or -1 for one that the guest must ask for in the usual way. */
  lengths: number[];
  /** With `withStats`, the payload ends in this many bytes from `packStat`. */
  statBytes: number;
  /** The entries of the folders that were listed, by their indexes in `paths`. */
  listings: Record<number, FileEntry[]>;
  hasMore: boolean;
  /** The guest decodes text, since a scan waits for the host. With this, it can decode the whole payload at once. */
  isAscii?: boolean;
  /** Whether the host needs `fs.noteReads`. */
  wantsNotes?: boolean;
};

/** Counts a file that was read ahead as read, once the guest says that the plugin used its content or its stats. */
export type NoteUse = (isContent: boolean) => void;
