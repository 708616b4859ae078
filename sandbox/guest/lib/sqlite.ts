// `node:sqlite`. These classes hold no SQLite: they pass each request to Node's own, outside the isolate.
import { nativeModule } from "./native.ts";

export { backup, DatabaseSync, Session } from "./sqlite/database.ts";
export { StatementSync } from "./sqlite/statement.ts";

export const constants: object = Object.freeze(
  nativeModule<typeof import("../../worker/native/sqlite.ts").createSqlite>("sqlite").constants(),
);
