import { MB } from "../../base/bytes.ts";

/** The fixed bounds of `node:sqlite`. docs/reference/limits.md lists the same ones. */
export const SQLITE_MAX = {
  /** One request or one batch of rows, as JSON with blobs in base64. */
  messageChars: 64 * MB,
  openDatabases: 256,
  /** Each folder that holds a database in use takes a process. */
  folders: 8,
  /** How much one call's databases and their temporary files may grow. */
  growthBytes: 2048 * MB,
  /** A live call writes to a larger database in place, and not to a private copy. */
  copiedBytes: 256 * MB,
} as const;
