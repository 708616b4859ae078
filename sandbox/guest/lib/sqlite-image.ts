import { DatabaseSync } from "./sqlite.ts";

/** Returns the bytes of the database file that these statements make, for an example's `files`. */
export function createImage(sql: string): Uint8Array {
  using database = new DatabaseSync(":memory:");
  database.exec(sql);
  return database.serialize();
}
