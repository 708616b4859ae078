// Checks and converts the arguments of `node:fs`: paths, options, flags and data.
import type { Payload } from "../../../protocol.ts";
import { cwd } from "../../bridge.ts";
import { toBuffer, toBytes } from "../shared/bytes.ts";
import { invalidType, invalidValue, requireInteger } from "../shared/errors.ts";

export const loadConstants = (): typeof import("node:fs").constants =>
  (require("node/bindings/constants") as { fs: typeof import("node:fs").constants }).fs;

export type PathLike = string | Uint8Array | URL;
export type Encoding = BufferEncoding | "buffer" | null | undefined;
export interface CommonOptions {
  encoding?: Encoding;
  flag?: string | number;
  mode?: unknown;
  signal?: AbortSignal;
}
export type Options<T = object> = Encoding | (CommonOptions & T);

export const loadPath = (): typeof import("node:path") => require("node:path");

/** Most paths are plain, and need no `node:path`. */
export function toAbsolute(path: string): string {
  if (/(^|\/)\.\.?(\/|$)|\/(\/|$)/.test(path) || cwd() === "/") return loadPath().resolve(path);
  return path.startsWith("/") ? path : `${cwd()}/${path}`;
}

export function toPath(path: unknown, name = "path"): string {
  let text: string;
  if (typeof path === "string") text = path;
  else if (path instanceof Uint8Array) text = toBuffer(path).toString();
  else if (typeof path === "object" && path !== null && "href" in path) {
    text = (require("node:url") as typeof import("node:url")).fileURLToPath(String(path.href));
  } else throw invalidType(name, "of type string or an instance of Buffer or URL", path);
  if (text.includes("\0")) throw invalidValue(name, text, "must be a string, Uint8Array, or URL without null bytes");
  return text;
}

export const isUtf8 = (encoding: Encoding): boolean => encoding === "utf8" || /^utf-?8$/i.test(encoding ?? "");

export function parseOptions<T>(given: Options<T>): CommonOptions & Partial<T> {
  const options = (
    typeof given === "string" ? { encoding: given } : typeof given === "function" ? {} : (given ?? {})
  ) as CommonOptions & Partial<T>;
  if (typeof options !== "object") throw invalidType("options", "one of type string or object", given);
  const { encoding } = options;
  if (encoding && encoding !== "buffer" && !isUtf8(encoding) && !Buffer.isEncoding(encoding)) {
    throw invalidValue("encoding", encoding, "is invalid encoding");
  }
  return options;
}

/** UTF-8 text is passed on as text, so that writing it doesn't load the codec library. */
export function toPayload(data: unknown, encoding?: Encoding): Payload {
  if (ArrayBuffer.isView(data)) return toBytes(data);
  if (typeof data !== "string") {
    throw invalidType("data", "of type string or an instance of Buffer, TypedArray, or DataView", data);
  }
  return !encoding || encoding === "buffer" || isUtf8(encoding) ? data : Buffer.from(data, encoding);
}

export const payloadToBytes = (payload: Payload): Uint8Array =>
  typeof payload === "string" ? Buffer.from(payload) : payload;

export const decodeContent = (bytes: Uint8Array, encoding: Encoding): string | Buffer =>
  encoding && encoding !== "buffer" ? toBuffer(bytes).toString(encoding) : toBuffer(bytes);

export function encodeName(name: string, encoding: Encoding): string | Buffer {
  return !encoding || isUtf8(encoding) ? name : decodeContent(Buffer.from(name), encoding);
}

export type Flags = Record<"reads" | "writes" | "creates" | "exclusive" | "truncates" | "appends", boolean> &
  Partial<Record<"refusesLink" | "needsFolder", boolean>>;

export function parseFlags(flag: string | number): Flags {
  if (typeof flag === "number") {
    const constants = loadConstants();
    return {
      reads: !(flag & constants.O_WRONLY),
      writes: !!(flag & (constants.O_WRONLY | constants.O_RDWR)),
      creates: !!(flag & constants.O_CREAT),
      exclusive: !!(flag & constants.O_EXCL),
      truncates: !!(flag & constants.O_TRUNC),
      appends: !!(flag & constants.O_APPEND),
      refusesLink: !!(flag & constants.O_NOFOLLOW),
      needsFolder: !!(flag & constants.O_DIRECTORY),
    };
  }
  if (!/^(rs?|sr|wx?|xw|a[xs]?|[xs]a)\+?$/.test(flag)) throw invalidValue("flags", flag);
  return {
    reads: /[r+]/.test(flag),
    writes: /[wa+]/.test(flag),
    creates: /[wa]/.test(flag),
    exclusive: flag.includes("x"),
    truncates: flag.includes("w"),
    appends: flag.includes("a"),
  };
}

export function parseMode(mode: unknown): number {
  if (typeof mode !== "string") return requireInteger("mode", mode, 0, 2 ** 32 - 1);
  if (!/^[0-7]+$/.test(mode)) throw invalidValue("mode", mode, "must be a 32-bit unsigned integer or an octal string");
  return Number.parseInt(mode, 8);
}

export const parseOptionalMode = (mode: unknown): number | undefined =>
  mode === undefined || mode === null ? undefined : parseMode(mode);

/** Takes a Date, or seconds since 1970, and returns milliseconds. As in Node, a negative number means now. */
export function parseTime(name: string, time: unknown): number {
  const isNumeric = typeof time === "number" || (typeof time === "string" && time.trim() !== "");
  const ms = time instanceof Date ? time.getTime() : isNumeric ? Number(time) * 1000 : Number.NaN;
  if (!Number.isFinite(ms)) throw invalidType(name, "an instance of Date or an Time in seconds", time);
  return typeof time === "number" && time < 0 ? Date.now() : ms;
}
