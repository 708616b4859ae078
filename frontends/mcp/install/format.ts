export type Table = Record<string, unknown>;

export const isTable = (value: unknown): value is Table =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);

/** A kind of settings file, which is edited as text so that the rest of it stays as it is. */
export interface Format {
  /** Throws an `UnusableFile` that says where the fault is. */
  parse(text: string): unknown;
  /** Replaces or adds one value. Each existing key on the way to it must hold a table. */
  set(text: string, path: string[], value: unknown): string;
}

/** Says why a file can't be edited. The message never quotes the file, which may hold other servers' API keys. */
export class UnusableFile extends Error {}

export const detectLineEnd = (text: string): string => /\r\n?|\n/.exec(text)?.[0] ?? "\n";

/** A copy of `tree` with `value` at `path`. */
export function withValue(tree: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  const table = isTable(tree) ? tree : {};
  return { ...table, [key]: withValue(table[key], rest, value) };
}
