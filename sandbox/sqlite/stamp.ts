import { lstatSync } from "node:fs";

/** Returns text that changes when the file does. It doesn't open the file, since closing it would drop its locks. */
export function readStamp(path: string): string {
  const stats = lstatSync(path, { bigint: true, throwIfNoEntry: false });
  return `${stats?.ino} ${stats?.size} ${stats?.mtimeNs}`;
}
