export type Table = Record<string, unknown>;

export const isTable = (value: unknown): value is Table =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);

/** JSON or TOML. Files are edited as text, so that the user's comments and layout are kept. */
export interface Format {
  /** Throws an `UnusableFile` with the line of the syntax error. */
  parse(text: string): unknown;
  /** Replaces or adds the value at `path`. Each parent along `path` must be a table, or absent. */
  set(text: string, path: string[], value: unknown): string;
}

/** Says why a file can't be edited. The message never quotes the file, which may hold other servers' API keys. */
export class UnusableFile extends Error {}

export const detectLineEnd = (text: string): string => /\r\n?|\n/.exec(text)?.[0] ?? "\n";

export function withValue(tree: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  const table = isTable(tree) ? tree : {};
  return { ...table, [key]: withValue(table[key], rest, value) };
}
