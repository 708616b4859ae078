import { lstatSync } from "node:fs";
import { orUndefined } from "../../base/fallback.ts";
import { entryAt } from "../../base/files.ts";

/** Returns text that changes when the file does. It doesn't open the file, since closing it would drop its locks. */
export function readStamp(path: string): string {
  const stats = orUndefined(() => lstatSync(path, { bigint: true, throwIfNoEntry: false }), "ENOTDIR");
  return `${stats?.ino} ${stats?.size} ${stats?.mtimeNs}`;
}

/** Like `readStamp`, but a commit in WAL mode changes only the log. A reader may leave an empty one. */
export const readDatabaseStamp = (path: string): string =>
  `${readStamp(path)} ${entryAt(`${path}-wal`)?.size ? readStamp(`${path}-wal`) : ""}`;
