import { readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Database } from "../../base/sqlite/database.ts";
import { StorageCopies } from "../../generations/store/copies.ts";
import { MIGRATIONS } from "../../generations/store/schema.ts";
import { openApp } from "../support/app.ts";
import { project, startRho } from "../support/rho.ts";
import { scratch } from "../support/scratch.ts";
import { sql, statePath } from "./state.ts";

const MB = 2 ** 20;
const contents = (db) =>
  Object.fromEntries(db.all("SELECT key, value FROM storage WHERE plugin = 'p'").map(({ key, value }) => [key, value]));

/** A copy as format 1 kept it: whole. */
const keepWhole = (db, plugin, generation) =>
  db.run(
    "INSERT INTO storage_copies SELECT ?1, ?2, 0, json_group_array(json_array(key, value)) FROM storage WHERE plugin = ?1",
    plugin,
    generation,
  );

const key = fc.constantFrom('"a"', '"b"', '"é\\u0000"');
const step = fc.oneof(
  fc.record({ set: key, value: fc.constantFrom("1", "null", '"x"', '{"y":[1.0]}'), plugin: fc.constantFrom("p", "q") }),
  fc.record({ remove: key }),
  fc.record({ keep: fc.constant(true) }),
  fc.record({ restore: fc.nat() }),
);

test("each copy gives back the storage as it stood, whether it was kept before the migration or after", async () => {
  using at = scratch();
  let run = 0;
  const steps = fc.array(step, { maxLength: 40, size: "max" });
  const property = fc.asyncProperty(steps, steps, async (before, after) => {
    const file = join(at.home, `${run++}.db`);
    const kept = [];
    function play(db, { set, value, plugin, remove, keep, restore }, copies = undefined) {
      if (set) db.run("REPLACE INTO storage VALUES (?, ?, ?)", plugin, set, value);
      if (remove) db.run("DELETE FROM storage WHERE plugin = 'p' AND key = ?", remove);
      if (keep) {
        const generation = kept.push(contents(db));
        for (const name of ["p", "q"]) copies ? copies.keep(name, generation) : keepWhole(db, name, generation);
        copies?.dropOld("p");
      }
      if (restore === undefined || !copies || kept.length === 0) return;
      const generation = kept.length - (restore % Math.min(kept.length, 10));
      copies.restore("p", generation);
      expect(contents(db)).toEqual(kept[generation - 1]);
    }
    {
      using old = await Database.open(file, MIGRATIONS.slice(0, 1));
      await old.write(() => before.map((one) => play(old, one)));
    }
    using db = await Database.open(file, MIGRATIONS);
    const everyCopy = Array.from({ length: 10 }, (_, restore) => ({ restore }));
    await db.write(() => [...after, ...everyCopy].map((one) => play(db, one, new StorageCopies(db))));
  });
  await fc.assert(property, { seed: 20261230, numRuns: 40 });
});

const FILL = `
  for (let n = 0; n < input.keys; n++) await call.storage.set("key" + n, String(input.fill).repeat(100_000));
  return (await call.storage.get<string>("key0"))?.[0] ?? null;`;

/** As another rho, beside the one that is open. */
async function gc({ root, home }, keep = undefined) {
  await using app = await openApp({ cwd: root, home });
  return await app.generations.gc(keep);
}

test("copies share what is unchanged, and gc gives back the space of those that it drops", async () => {
  await using rho = await startRho();
  const sizeMb = () => (statSync(statePath(rho, "state.db")).size + statSync(statePath(rho, "state.db-wal")).size) / MB;
  await rho.install("p", FILL);
  await rho.call("p", { keys: 40, fill: 1 });
  await rho.install("p", FILL, { version: "2.0.0" });
  for (let n = 0; n < 10; n++) await rho.rollback({ generation: 1 + (n % 2) });
  await gc(rho);
  expect(sizeMb()).toBeLessThan(5);

  await rho.call("p", { keys: 40, fill: 2 });
  await rho.install("p", FILL, { version: "3.0.0" });
  await rho.call("p", { keys: 1, fill: 3 });
  await gc(rho);
  expect(sizeMb()).toBeGreaterThan(7);
  expect((await rho.json("gc", "--keep", "1")).freedBytes).toBeGreaterThan(3 * MB);
  expect(sizeMb()).toBeLessThan(5);
  await rho.rollback({ storage: true });
  expect(await rho.call("p", { keys: 0 })).toEqual({ ok: true, output: "2" });
});

test("gc gives back the space of the whole copies that format 1 kept", async () => {
  using at = scratch();
  {
    using old = await Database.open(join(at.home, "state.db"), MIGRATIONS.slice(0, 1));
    await old.write(() => {
      for (let n = 0; n < 10; n++) old.run("INSERT INTO storage VALUES ('p', ?, ?)", `"${n}"`, "1".repeat(100_000));
      for (let generation = 1; generation <= 10; generation++) keepWhole(old, "p", generation);
    });
    expect(old.bytes()).toBeGreaterThan(10 * MB);
  }
  using db = await Database.open(join(at.home, "state.db"), MIGRATIONS);
  await db.shrink();
  expect(db.bytes()).toBeLessThan(1.3 * MB);
});

test("gc bounds the copies of storage that every version rewrote", async () => {
  await using rho = await startRho();
  for (let fill = 1; fill <= 4; fill++) {
    await rho.install("p", FILL, { version: `${fill}.0.0` });
    // 20 MB, without the time that calls would take to write it.
    sql(rho, `REPLACE INTO storage VALUES ('p', '"key0"', '"' || printf('%.20000000c', '${fill}') || '"')`);
  }
  expect(await gc(rho, 100)).toMatchObject({ copies: 0 });
  const { freedBytes, copies } = await gc(rho);
  expect(copies).toBe(3);
  expect(freedBytes).toBeGreaterThan(38 * MB);
  expect(statSync(statePath(rho, "state.db")).size).toBeLessThan(41 * MB);
  await rho.rollback({ storage: true });
  expect(sql(rho, "SELECT substr(value, 2, 1) AS fill FROM storage")).toEqual([{ fill: "3" }]);
});

test("gc gives back the copies that no checkpoint needs, and counts them", async () => {
  using at = project({ "big.txt": "x".repeat(2 * MB) });
  await using app = await openApp({ cwd: at.root, home: at.home });
  const look = async () => (await app.parts.checkpoints.checkpoint({ by: "a test" }))[Symbol.asyncDispose]();
  await look();
  rmSync(join(at.root, "big.txt"));
  await look();
  expect(readdirSync(statePath(at, "contents"))).toHaveLength(1);
  expect((await at.cli("gc")).stdout).toMatch(/and 0 checkpoints, and freed 2(\.\d)? MB/);
  expect(readdirSync(statePath(at, "contents"))).toEqual([]);
});
