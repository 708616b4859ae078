import { randomBytes } from "node:crypto";
import { rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { zstdDecompressSync } from "node:zlib";
import { expect, test } from "vitest";
import { KB, MB } from "../../base/bytes.ts";
import { RECORDING, toBytes } from "../../sandbox/effects/recording.ts";
import { sql, statePath } from "../durability/state.ts";
import { start, startServer } from "../trial/support.ts";

const FILES = 1200;
const pathOf = (n) => `in/${n % 12}/${n}.txt`;
/** Random text, so that compression can't pass for sharing. */
const createTree = () =>
  Object.fromEntries(Array.from({ length: FILES }, (_, n) => [pathOf(n), randomBytes(1500).toString("base64")]));

const SCAN = `let sum = 0;
  const folders = ["in"];
  for (const folder of folders) for (const name of fs.readdirSync(folder)) {
    const path = folder + "/" + name;
    if (fs.statSync(path).isDirectory()) folders.push(path);
    else sum += fs.readFileSync(path, "utf8").length;
  }
  return sum;`;
const scanner = (parts = {}) => ({ permissions: { read: ["in/**"] }, scan: SCAN, ...parts });

const contentBytes = (t) => sql(t, "SELECT coalesce(sum(length(bytes)), 0) AS bytes FROM contents")[0].bytes;
const isStored = (t, text) =>
  sql(t, "SELECT bytes FROM contents").some(({ bytes }) => zstdDecompressSync(bytes).includes(text));
const listReads = ({ answers }) =>
  Object.fromEntries(
    answers.flatMap(({ asked, content }) => (content ? [[asked.slice("read ".length), `${toBytes(content)}`]] : [])),
  );

async function loadNewest(t, plugin = "demo") {
  await t.store.journal.flush();
  return t.store.records.load(t.store.records.list(plugin).at(-1).id);
}

test("fifty scans are recorded whole, cost about one copy, and give their space back", async () => {
  const files = createTree();
  const t = await start(files);
  await t.install(scanner(), { name: "other", permissions: { read: ["in/**"] }, also: SCAN });
  await t.output("scan");
  const first = await loadNewest(t);
  const oneCopy = contentBytes(t);
  expect(first.isPartial).toBeUndefined();
  expect(listReads(first)).toEqual(files);
  expect(first.answers.slice(0, 2)).toMatchObject([{ asked: "list in" }, { asked: "stat in/0" }]);
  const { size, ino, mtimeMs } = statSync(join(t.root, pathOf(700)));
  const stat = first.answers.findIndex(({ asked }) => asked === `stat ${pathOf(700)}`);
  expect(first.answers.slice(stat, stat + 2)).toMatchObject([
    { value: { kind: "file", size, ino, mtimeMs } },
    { asked: `read ${pathOf(700)}` },
  ]);
  expect(first.answers).toHaveLength(2 * FILES + 12 + 13);

  // Two processes take turns. Before every fifth scan, a file is edited, one is added and one is removed.
  const second = await t.another();
  const now = { ...files };
  for (let n = 1; n < 50; n++) {
    if (n % 5 === 0) {
      for (const path of [pathOf(n * 7), pathOf(FILES + n)]) {
        now[path] = `changed ${n}`;
        writeFileSync(join(t.root, path), now[path]);
      }
      rmSync(join(t.root, pathOf(n * 11 + 1)));
      delete now[pathOf(n * 11 + 1)];
    }
    await (n % 2 ? t : second).output("scan");
  }
  await Promise.all([second, t].map(({ store }) => store.journal.flush()));
  await t.output("also");
  expect(listReads(await loadNewest(t, "other"))).toEqual(now);
  expect(contentBytes(t)).toBeLessThan(1.5 * oneCopy);
  const summaries = t.store.records.list("demo");
  expect(summaries).toHaveLength(50);
  expect(listReads(await t.store.records.load(summaries[0].id))).toEqual(files);
  expect(new Set(summaries.map(({ fingerprint }) => fingerprint)).size).toBeLessThan(25);

  const { records } = await t.rho.records();
  const [{ rows }] = sql(t, "SELECT sum(bytes) AS rows FROM records");
  expect(Math.abs(records[0].bytes + records[1].bytes - rows - contentBytes(t))).toBeLessThan(2);

  // What only one plugin's records held goes with them, and what another needs stays.
  await t.rho.clearRecords("demo");
  await t.rho.gc();
  expect([isStored(t, files[pathOf(35)]), isStored(t, files[pathOf(0)])]).toEqual([false, true]);
  expect(listReads(await loadNewest(t, "other"))).toEqual(now);
  await t.rho.clearRecords();
  expect([contentBytes(t), sql(t, "SELECT * FROM known_groups")]).toEqual([0, []]);
  expect(statSync(statePath(t, "state.db")).size).toBeLessThan(MB);
});

test("a scan is replayed from its record, damage makes that partial, and the next scan repairs it", async () => {
  const files = createTree();
  const t = await start(files);
  await t.install(scanner());
  await t.output("scan");
  writeFileSync(join(t.root, pathOf(5)), "edited since");
  const { replay } = await t.reviewed(scanner({ version: "1.0.1", scan: SCAN.replace("sum +=", "sum = sum +") }));
  expect(replay).toMatchObject({ same: 1, different: 0, unknown: 0 });
  writeFileSync(join(t.root, pathOf(5)), files[pathOf(5)]);

  const [largest] = sql(t, "SELECT id FROM contents ORDER BY length(bytes) DESC");
  sql(t, "UPDATE contents SET bytes = zeroblob(10) WHERE id = ?", largest.id);
  const later = await t.another();
  const [{ id }] = later.store.records.list("demo");
  const result = { ok: true, output: FILES * 2000 };
  expect(await later.store.records.load(id)).toMatchObject({ isPartial: true, answers: [], result });
  await later.output("scan");
  expect(listReads(await loadNewest(later))).toEqual(files);
  expect(listReads(await later.store.records.load(id))).toEqual(files);
});

test("recorded content holds no secret, whether it was set before the call or after", async () => {
  const [stored, ofProject, late] = ["hunter2-very-secret", "sk-live-4f9a1c77e2b0d3a8", 'set "after" the call'];
  const filler = "x".repeat(256 * KB - 5); // The secret spans two of the parts that are redacted at once.
  const t = await start({
    ".env": `API_KEY=${ofProject}\n`,
    "in/text": `${filler}${stored} and ${ofProject}`,
    "in/bytes": Buffer.from(`\xff${stored}`, "latin1"),
    "in/late": `${filler} ${late}`,
  });
  await t.app.secrets.set("TOKEN", stored);
  const read = 'return input.paths.map((path: string) => fs.readFileSync("in/" + path).toString());';
  await t.install({ permissions: { read: ["in/**"] }, quote: read, count: read.replace(".toString()", ".length") });
  await t.output("quote", { paths: ["text", "bytes"] });
  const record = await loadNewest(t);
  expect(listReads(record)["in/text"]).toMatch(/^x+\S*TOKEN\S* and \S*API_KEY\S*$/);
  expect(record.result.output[0]).toBe(listReads(record)["in/text"]);
  await t.output("count", { paths: ["late"] });
  await t.store.journal.flush();
  expect([stored, ofProject, late].map((text) => isStored(t, text))).toEqual([false, false, true]);

  await t.app.secrets.set("LATE", late);
  expect(t.store.records.list("demo")).toMatchObject([{ tool: "quote" }]);
  await t.output("count", { paths: ["late"] });
  expect(listReads(await loadNewest(t))["in/late"]).toMatch(/LATE/);
  expect(isStored(t, late)).toBe(false);
});

test("a call that is too large, or that talks to SQLite directly, is kept without those replies", async () => {
  const server = await startServer();
  const t = await start({ "in/log": Buffer.alloc(RECORDING.fileBytes + 1, "a"), "in/small": "small" });
  const also = `fs.readFileSync("in/small"); await call.storage.get("k"); await (await fetch("${server.url}/a")).text();`;
  await t.install({
    permissions: { read: ["in/**", "out/**"], write: ["out/**"], net: [server.host] },
    top: 'import { DatabaseSync } from "node:sqlite";',
    streams: `let n = 0; for await (const chunk of fs.createReadStream("in/log")) n += chunk.length; ${also} return n;`,
    queries: `fs.mkdirSync("out"); const query = new DatabaseSync("out/a.db").prepare("SELECT random() % 1");
      for (let n = 0; n < 500; n++) query.get();
      ${also} return 1;`,
  });
  const listKeys = ({ answers }) =>
    answers.map(({ asked }) => asked).filter((asked) => /^(read|seek|ask|GET)/.test(asked));
  await t.output("streams", { n: 1 });
  const streamed = await loadNewest(t);
  expect(streamed).toMatchObject({
    isPartial: true,
    input: { n: 1 },
    result: { output: RECORDING.fileBytes + 1 },
    stored: { values: [["k", null]] },
  });
  expect(listKeys(streamed)).toEqual(["read in/small", `GET ${server.url}/a`]);

  await t.output("queries");
  const queried = await loadNewest(t);
  expect(queried).toMatchObject({ isPartial: true, result: { output: 1 } });
  expect(listKeys(queried)).toEqual(listKeys(streamed));
});
