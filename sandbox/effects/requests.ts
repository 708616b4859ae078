import type { Json } from "../../base/json.ts";

/**
 * Everything that a guest can ask of the broker. Paths are absolute, or relative to the project's root.
 * Each comment gives what travels as the payload, and the answer.
 */
export type Effect = FileEffect | NetEffect | StorageEffect | OtherEffect;

export type FileEffect =
  /** Answers with the file as its payload: decoded as UTF-8 if `text`. */
  | { op: "fs.read"; path: string; text: boolean }
  /** The payload is the content. */
  | { op: "fs.write"; path: string; append: boolean; exclusive: boolean }
  /** Answers a FileStat. */
  | { op: "fs.stat"; path: string; follow: boolean }
  /** Answers a FileEntry[], sorted by name. */
  | { op: "fs.list"; path: string }
  /** Answers the absolute path of the first folder made if `recursive` made any, else null. */
  | { op: "fs.mkdir"; path: string; recursive: boolean }
  /** Each behaves as Node's call of that name. */
  | { op: "fs.remove"; path: string; as: "unlink" | "rmdir" | "rm"; recursive: boolean; force: boolean }
  | { op: "fs.rename"; path: string; to: string }
  /** Answers the absolute real path. */
  | { op: "fs.realpath"; path: string };

export type FileKind = "file" | "directory" | "symlink" | "other";
export type FileEntry = { name: string; kind: FileKind };
export type FileStat = {
  kind: FileKind;
  size: number;
  mode: number;
  atimeMs: number;
  mtimeMs: number;
  ctimeMs: number;
  birthtimeMs: number;
};

export type HeaderList = [string, string][];

export type NetEffect =
  /** The payload is the request's body. Answers a FetchHead. */
  | { op: "net.fetch"; url: string; method: string; headers: HeaderList; redirect: "follow" | "manual" | "error" }
  /** Answers with the next chunk of a body as its payload, or with no payload at its end. One at a time. */
  | { op: "net.read"; body: number }
  | { op: "net.close"; body: number };

export type FetchHead = {
  url: string;
  redirected: boolean;
  status: number;
  statusText: string;
  headers: HeaderList;
  /** What to pass to `net.read`, or null when the response has no body. */
  body: number | null;
};

export type StorageEffect =
  /** Answers with the value's JSON text as its payload, or with none. */
  | { op: "storage.get"; key: string }
  /** The payload is the value's JSON text. */
  | { op: "storage.set"; key: string }
  | { op: "storage.delete"; key: string }
  /** Answers the sorted keys. */
  | { op: "storage.list"; prefix: string }
  /** Answers with the JSON text of `[key, value][]` as its payload. */
  | { op: "storage.entries"; prefix: string };

export type OtherEffect =
  /** The payload is stdin. Answers a CommandResult. */
  | { op: "exec"; program: string; args: string[]; cwd?: string }
  /** Answers the tool's output. */
  | { op: "tool"; name: string; input: Json }
  /** Answers the placeholder. */
  | { op: "secret"; name: string }
  /** Answers with that many bytes as its payload, 65,536 at most. */
  | { op: "random"; bytes: number };

export type CommandResult = { code: number; stdout: string; stderr: string };
