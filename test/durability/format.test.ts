import { hash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Database } from "../../base/sqlite/database.ts";
import { MIGRATIONS } from "../../generations/store/schema.ts";
import { project, startRho } from "../support/rho.ts";
import { sql, statePath } from "./state.ts";

const NEXT = [
  "ALTER TABLE storage ADD COLUMN first TEXT; UPDATE storage SET first = value",
  "ALTER TABLE storage RENAME COLUMN first TO second",
];

async function storedProject() {
  const at = project();
  using db = await Database.open(statePath(at, "state.db"), MIGRATIONS);
  await db.write(() => db.run("INSERT INTO storage VALUES ('notes', '\"key\"', '1')"));
  return at;
}

test("a migration that has been released never changes", () => {
  expect(hash("sha256", MIGRATIONS[0]).slice(0, 12)).toBe("1e02a6af1c15");
});

test("a newer format is refused clearly, and left as it is", async () => {
  using at = await storedProject();
  sql(at, "PRAGMA user_version = 99");
  const contents = () => [readdirSync(statePath(at)), readFileSync(statePath(at, "state.db"), "hex")];
  const before = contents();
  const message = `${statePath(at, "state.db")} was written by a newer rho: its format is 99, and this one knows ${MIGRATIONS.length}. Upgrade rho. The file was left as it is.`;
  expect(await at.json("status")).toEqual({ ok: false, error: { code: "newer_format", message } });
  expect(contents()).toEqual(before);
});

test("a rho that is running stops writing once a newer one has migrated the database", async () => {
  await using rho = await startRho();
  using _newer = await Database.open(statePath(rho, "state.db"), [...MIGRATIONS, ...NEXT]);
  await expect(rho.safeMode(true)).rejects.toMatchObject({ code: "newer_format" });
  expect(sql(rho, "SELECT safe_mode FROM head")).toEqual([{ safe_mode: null }]);
});

test("an older format is migrated once, in order, and keeps its data", async () => {
  using at = await storedProject();
  for (let opening = 0; opening < 2; opening++) {
    using _db = await Database.open(statePath(at, "state.db"), [...MIGRATIONS, ...NEXT]);
    expect(sql(at, "SELECT value, second FROM storage")).toEqual([{ value: "1", second: "1" }]);
    expect(sql(at, "PRAGMA user_version")).toEqual([{ user_version: MIGRATIONS.length + 2 }]);
  }
});

test("a migration that fails takes those before it back too", async () => {
  using at = await storedProject();
  const failing = [...MIGRATIONS, NEXT[0], "UPDATE storage SET value = NULL"];
  await expect(Database.open(statePath(at, "state.db"), failing)).rejects.toMatchObject({
    code: "migration_failed",
    message: expect.stringContaining("was left as it is"),
  });
  expect(sql(at, "SELECT * FROM storage")).toEqual([{ plugin: "notes", key: '"key"', value: "1" }]);
  expect(sql(at, "PRAGMA user_version")).toEqual([{ user_version: MIGRATIONS.length }]);
});
