// What a guest's `node:sqlite` and an `Engine` say to each other. Each message is JSON text, whichever way it travels.
// The guest imports this file too, so it uses nothing of Node's but `Buffer`.

/** How a statement reads its results and binds its parameters. Node's setters have the same names. */
export interface StatementOptions {
  readBigInts: boolean;
  returnArrays: boolean;
  allowBareNamedParameters: boolean;
  allowUnknownNamedParameters: boolean;
}

/** The bits of the number that stands for a statement's options in a request, lowest first. */
export const STATEMENT_OPTIONS: readonly (keyof StatementOptions)[] = [
  "readBigInts",
  "returnArrays",
  "allowBareNamedParameters",
  "allowUnknownNamedParameters",
];

/** A connection's number, the name of one of `Connection`'s operations, and its packed arguments. */
export type Request = [connection: number, operation: string, ...args: unknown[]];

/** The operation with which a guest answers a `callback`. Its arguments are whether it threw, and its result. */
export const RETURN = "return";

export interface ErrorReply {
  name: string;
  message: string;
  code?: string;
  errcode?: number;
  errstr?: string;
}

export interface Reply {
  /** The packed result. */
  value?: unknown;
  error?: ErrorReply;
  /** SQLite is waiting for one of the guest's functions. The guest may send other requests before it answers. */
  callback?: [id: number, args: unknown[]];
  /** The request had no effect. The guest must open the file again, to `write` or because it `changed`, and retry. */
  reopen?: "write" | "changed";
  /** The connection holds something that opening it again would lose, such as a temporary table. */
  hasState?: true;
  inTransaction?: true;
  /** A statement that compiled before may no longer compile. */
  schemaChanged?: true;
  /** The pragmas that changed the connection's settings, to run again when it is reopened. */
  settings?: [name: string, value: string][];
}

/** Part of a statement's result. One array holds the `values` of row after row, since JSON is quicker that way. */
export interface Batch {
  values: unknown[];
  rowCount: number;
  columns: string[];
  /** Present if there is more: the number to ask for it by. */
  cursor?: number;
}

/** JSON lacks most of SQLite's types, so every value but an array, a string and the like is packed in an object. */
interface Packed {
  object?: Record<string, unknown>;
  base64?: string;
  bigint?: string;
  number?: string;
  callback?: [id: number, length: number];
  other?: "undefined" | "symbol" | "promise";
}

export type Callback = (...args: never[]) => unknown;

/** Nothing deeper means anything to SQLite, and a parameter may refer to itself. */
const MAX_DEPTH = 6;

/** `numberCallback` gives a function the id that a `callback` reply will name it by. */
export function pack(value: unknown, numberCallback: (callback: Callback) => number = () => -1, depth = 0): unknown {
  switch (typeof value) {
    case "string":
    case "boolean":
      return value;
    case "number":
      if (Object.is(value, -0)) return { number: "-0" };
      return Number.isFinite(value) ? value : { number: String(value) };
    case "bigint":
      return { bigint: String(value) };
    case "function":
      return { callback: [numberCallback(value as Callback), value.length] };
    case "object":
      return value && packObject(value, numberCallback, depth + 1);
    default:
      return { other: typeof value };
  }
}

const needsNoPacking = (value: unknown): boolean =>
  typeof value === "string" || value === null || (Number.isFinite(value) && !Object.is(value, -0));

/** Most values need no packing, so an array is copied only once an item does. */
function packArray(items: unknown[], numberCallback: (callback: Callback) => number, depth: number): unknown[] {
  let packed = items;
  for (let at = 0; at < items.length; at++) {
    const item = items[at];
    if (needsNoPacking(item)) continue;
    const inner = pack(item, numberCallback, depth);
    if (inner === item) continue;
    if (packed === items) packed = Array.from(items);
    packed[at] = inner;
  }
  return packed;
}

function packObject(value: object, numberCallback: (callback: Callback) => number, depth: number): unknown {
  if (depth > MAX_DEPTH) return { object: {} };
  if (Array.isArray(value)) return packArray(value, numberCallback, depth);
  if (ArrayBuffer.isView(value))
    return { base64: Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64") };
  if (value instanceof Promise) return { other: "promise" };
  const object: Record<string, unknown> = Object.create(null);
  for (const [key, inner] of Object.entries(value)) object[key] = pack(inner, numberCallback, depth);
  return { object };
}

/** Reverses `pack`, reusing the arrays that it is given. Objects have no prototype, as Node's rows have none. */
export function unpack(packed: unknown, makeCallback?: (id: number) => Callback): unknown {
  if (typeof packed !== "object" || packed === null) return packed;
  if (Array.isArray(packed)) {
    for (let at = 0; at < packed.length; at++)
      if (typeof packed[at] === "object") packed[at] = unpack(packed[at], makeCallback);
    return packed;
  }
  const { object, base64, bigint, number, callback, other } = packed as Packed;
  if (object) {
    const result: Record<string, unknown> = Object.create(null);
    for (const key of Object.keys(object)) result[key] = unpack(object[key], makeCallback);
    return result;
  }
  if (base64 !== undefined) return new Uint8Array(Buffer.from(base64, "base64"));
  if (bigint !== undefined) return BigInt(bigint);
  if (number !== undefined) return Number(number);
  if (callback) return withLength(makeCallback?.(callback[0]) ?? (() => undefined), callback[1]);
  return other === "symbol" ? Symbol() : other === "promise" ? Promise.resolve() : undefined;
}

/** Node takes the number of a SQL function's arguments from the `length` of the JavaScript function. */
export const withLength = <T extends Callback>(callback: T, value: number): T =>
  Object.defineProperty(callback, "length", { value });
