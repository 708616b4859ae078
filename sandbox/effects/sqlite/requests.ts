import { count, type EffectOf, flag, text } from "../schema.ts";

/** A guest numbers its own connections. Payloads are the messages of sqlite/messages.ts, which the host passes on. */
export const OPERATIONS = {
  /**
   * The payload is the plugin's options. A connection starts read-only, and the guest opens it again `toWrite` when a
   * statement needs that. Replies with an `Opened`.
   */
  "sqlite.open": { fields: { connection: count, path: text, readOnly: flag, toWrite: flag } },
  "sqlite.request": { fields: { connection: count }, isComputation: true, isLight: true, goesToDisk: true },
  /** Gives the worker's line to the connection's process. Later requests skip the host, and so aren't recorded. */
  "sqlite.useLine": { fields: { connection: count } },
  /** Makes what was committed to private copies the call's own file writes. With `isLast`, closes everything first. */
  "sqlite.publish": { fields: { isLast: flag } },
  /** Writes a database to a file: the connection's, or else the one in the payload. */
  "sqlite.backup": { fields: { connection: count, source: text, path: text }, goesToDisk: true },
};

export type SqliteEffect = EffectOf<typeof OPERATIONS>;
export type SqliteEffectOf<Op extends SqliteEffect["op"]> = Extract<SqliteEffect, { op: Op }>;

export type Opened = {
  /** Connections with the same `file` have the same database, and those with the same `process` share the line. */
  file: string;
  process: number;
  /** The connection writes to a private copy, which the guest must `publish` before anything else uses the file. */
  isCopy: boolean;
};
