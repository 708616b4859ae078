import { relative, resolve } from "node:path";
import { errorMessage, type Result, RhoError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { type Command, type HttpRequest, SystemError } from "../../sandbox/effects/effects.ts";
import type { CommandResult, FileEffect, HeaderList } from "../../sandbox/effects/requests.ts";
import type { EffectError, Payload, World } from "../../sandbox/protocol.ts";

/** Text as it is, and other bytes in base64. */
export type Content = string | { base64: string };

export const contentOf = (payload: Payload): Content =>
  typeof payload === "string" ? payload : { base64: Buffer.from(payload).toString("base64") };

export const bytesOf = (content: Content): Buffer =>
  typeof content === "string" ? Buffer.from(content) : Buffer.from(content.base64, "base64");

export interface RecordedResponse {
  status: number;
  statusText: string;
  headers: HeaderList;
  /** As much as the call read, or null if there was no body. */
  chunks: Content[] | null;
  /** Whether it read to the end. */
  whole: boolean;
}

/** One thing that the world told a call. */
export interface Answered {
  /** What was asked, in a form that doesn't depend on how the plugin spelt it. It also reads as a phrase. */
  asked: string;
  value?: Json | CommandResult | RecordedResponse;
  content?: Content;
  error?: EffectError;
}

/** What a call did to the world. */
export interface SideEffects {
  /** In order. */
  files: { op: "write" | "append" | "remove" | "rename"; path: string; content?: Content; to?: string }[];
  /** Requests, commands and calls of other tools. `detail` holds what `asked` leaves out. */
  requests: { asked: string; detail?: string }[];
  /** A key's last value, as JSON text, or null for a deletion. */
  storage: [string, string | null][];
}

/** One real call, with all that a replay needs. */
export interface CallRecord {
  tool: string;
  time: number;
  version: string;
  sourceHash: string;
  /** The files that the build might read and write. */
  globs: { read: string[]; write: string[] };
  /** As the caller gave it, before defaults. */
  input: Json;
  world: World;
  random: Content[];
  answers: Answered[];
  /** What it saw of storage as that stood before the call: values (null if absent), and the keys under the prefixes that it listed. */
  stored: { values: [string, string | null][]; listed: string[]; keys: string[] };
  deeds: SideEffects;
  result: Result;
  crashed: boolean;
}

export const pathIn = (root: string, path: string): string => relative(root, resolve(root, path)) || ".";

export function askedOfFile(root: string, effect: FileEffect): string {
  const path = pathIn(root, effect.path);
  if (effect.op === "fs.stat") return `${effect.follow ? "stat" : "lstat"} ${path}`;
  if (effect.op === "fs.rename") return `rename ${path} to ${pathIn(root, effect.to)}`;
  const manner = "recursive" in effect && effect.recursive ? " (recursive)" : "";
  return `${effect.op.slice("fs.".length)} ${path}${manner}`;
}

function sortedKeys(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(sortedKeys);
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([key, inner]) => [key, sortedKeys(inner)]));
}

/** JSON whose keys come in another order says the same. */
function canonical(payload: Payload): string {
  const text = Buffer.from(payload).toString("latin1");
  try {
    return JSON.stringify(sortedKeys(JSON.parse(Buffer.from(payload).toString())));
  } catch {
    return typeof payload === "string" ? payload : text;
  }
}

export function askedOfServer({ method, url, body }: HttpRequest): string {
  const address = new URL(url);
  address.searchParams.sort();
  return `${method} ${address.href}${body?.length ? ` with ${canonical(body)}` : ""}`;
}

export const detailOfRequest = ({ headers }: HttpRequest): string =>
  headers
    .map(([name, value]) => `${name.toLowerCase()}: ${value}`)
    .sort()
    .join("; ");

export function askedOfProgram(root: string, { program, args, cwd = ".", stdin }: Command): string {
  const words = [program, ...args].map((word) => (/^[\w./=:%@+,-]+$/.test(word) ? word : JSON.stringify(word)));
  const folder = pathIn(root, cwd);
  return `run ${words.join(" ")}${folder === "." ? "" : ` in ${folder}`}${stdin?.length ? ` with ${canonical(stdin)}` : ""}`;
}

export const askedOfTool = (name: string, input: Json): string => `call ${name} ${JSON.stringify(sortedKeys(input))}`;

export const errorFields = (error: unknown): EffectError =>
  error instanceof SystemError
    ? error.fields
    : { code: error instanceof RhoError ? error.code : "EIO", message: errorMessage(error) };
