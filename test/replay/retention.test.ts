import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { KB, MB } from "../../base/bytes.ts";
import { RECORDS } from "../../generations/store/recorded/limits.ts";
import { Store } from "../../generations/store/store.ts";
import { recordBatch } from "../../sandbox/effects/files/record-batch.ts";
import { emptyRecording, RECORDING, Recorder, toBytes } from "../../sandbox/effects/recording.ts";
import { project } from "../support/rho.ts";

const FAILED = { result: { ok: false, error: { code: "tool_error", message: "no" } } };
const KINDS = { success: {}, failure: FAILED, crash: { ...FAILED, crashed: true } };

const createRecord = (fields) => ({
  ...{ tool: "t", time: Date.now(), input: {}, ...emptyRecording(), result: { ok: true, output: 1 }, crashed: false },
  ...fields,
});
const reading = (content, fields = {}) => ({ answers: [{ asked: "read a", content }], heldBytes: MB, ...fields });

async function openStore(at) {
  const store = await Store.open(at.home);
  store.onFailure = (_, error) => expect.soft(error).toBeUndefined();
  const add = (fields) => {
    const record = createRecord(fields);
    return store.journal.count("p", record.tool, { ok: true, crashed: false, durationMs: 1, record });
  };
  const list = () => store.journal.flush().then(() => store.records.list("p"));
  const measure = async () =>
    (await list().then(() => store.records.counts())).reduce((sum, { bytes }) => sum + bytes, 0);
  return { store, add, list, measure, [Symbol.dispose]: () => store[Symbol.dispose]() };
}

test.each(["between flushes", "on disk"])("no kind of call pushes out another, %s", async (where) => {
  for (const flood of Object.keys(KINDS)) {
    using at = project();
    using t = await openStore(at);
    for (const [kind, fields] of Object.entries(KINDS)) t.add({ ...fields, input: { first: kind } });
    for (let n = 0; n < 60; n++) {
      t.add({ ...KINDS[flood], input: { n } });
      if (where === "on disk") await t.list();
    }
    const others = Object.keys(KINDS).filter((kind) => kind !== flood);
    const newest = Array.from({ length: 60 }, (_, n) => ({ n })).slice(-RECORDS.kept[flood]);
    expect((await t.list()).map(({ input }) => input)).toEqual([...others.map((first) => ({ first })), ...newest]);
  }
});

test("every large field comes back as it was, is stored once, and keeps fields that the store doesn't know", async () => {
  using at = project();
  using t = await openStore(at);
  const createText = () => randomBytes(300 * KB).toString("base64");
  const [body, stdout, rows, kept, output, text] = Array.from({ length: 6 }, createText);
  const createLarge = (n) => ({
    input: { text },
    answers: [
      { asked: "GET http://a/", value: { whole: true, chunks: body.match(new RegExp(`.{1,${9000 + n}}`, "g")) } },
      { asked: "run git log", value: { code: 0, stdout: `${"new ".repeat(n)}${stdout}` }, tookMs: n },
      { asked: "ask the database a", content: rows },
      { asked: "call t", value: { chunks: [1, 2] } },
      { asked: "read gone", error: { code: "ENOENT" } },
    ],
    stored: { values: [["key", kept]], listed: [], keys: [] },
    result: { ok: true, output: [n, output] },
    time: 1 + n,
    tookMs: n,
  });
  t.add({ ...createLarge(0), heldBytes: MB });
  const oneCopy = await t.measure();
  t.add({ ...createLarge(1), heldBytes: MB });
  t.add({
    ...createLarge(1),
    heldBytes: MB,
    answers: createLarge(1).answers.map((reply) => ({ ...reply, tookMs: 7 })),
  });
  expect(await t.measure()).toBeLessThan(1.2 * oneCopy);
  const summaries = await t.list();
  for (const n of [0, 1]) expect(await t.store.records.load(summaries[n].id)).toEqual(createRecord(createLarge(n)));
  expect(summaries.map(({ fingerprint }) => fingerprint === summaries[1].fingerprint)).toEqual([false, true, true]);
  expect(JSON.stringify(summaries).length).toBeLessThan(16 * KB);
  expect(await t.store.records.load(99)).toBeUndefined();
});

test("a sweep keeps each kind within its limit, newest of each tool first, and deletes what a killed rho left", async () => {
  using at = project();
  using t = await openStore(at);
  const { records } = t.store;
  const addLarge = (fields) => t.add(reading(randomBytes(100 * KB), fields));
  addLarge({ ...FAILED, input: "veto", time: 1 });
  addLarge({ tool: "rare", input: "rare", time: 2 });
  t.add({ input: "small" });
  for (let n = 0; n < 5; n++) addLarge({ input: n });
  await t.list();
  // A rho that is killed after this step has stored content, and no row that refers to it.
  await records.withContents((contents) => contents.save(createRecord(reading(randomBytes(100 * KB)))));
  const freedBytes = await records.withContents((contents) => contents.sweep(350 * KB));
  expect(Math.round(freedBytes / (100 * KB))).toBe(4);
  const kept = await t.list();
  expect(kept.map(({ input }) => input)).toEqual(["veto", "rare", "small", 3, 4]);
  for (const { id } of kept) expect(await records.load(id)).not.toHaveProperty("isPartial");

  // What a dropped record held is given back by `rho gc`.
  for (let n = 0; n < RECORDS.kept.success; n++) t.add({ input: { n } });
  await t.list();
  await t.store.collect();
  expect(await records.withContents((contents) => contents.sweep())).toBe(0);
  expect(Math.round((await t.measure()) / (100 * KB))).toBe(2);
});

test("a loop of large calls is written at once, and waits for the disk", async () => {
  using at = project();
  using t = await openStore(at);
  const huge = reading(Buffer.from("a"), { heldBytes: 100 * MB });
  expect(t.add(huge)).toBeUndefined();
  expect(t.add({})).toBeUndefined();
  await t.add(huge);
  expect(t.store.records.list("p")).toHaveLength(1);
  expect(await t.list()).toHaveLength(3);
});

test("past a limit, a recorder drops the files first, and then everything", () => {
  const recorder = new Recorder("/root");
  const listKeys = () => recorder.recording.answers.map(({ asked }) => asked);
  const content = new Uint8Array(RECORDING.readBytes / 8 - KB);
  recorder.recording.answers.push({ asked: "read 0", error: { code: "ENOENT" } }, { asked: "GET http://a/" });
  for (let n = 0; n < 8; n++) recorder.noteRead({ asked: `read ${n}`, content });
  expect([listKeys().length, recorder.recording.isPartial]).toEqual([10, undefined]);
  for (const n of [8, 9]) recorder.noteRead({ asked: `read ${n}`, content });
  expect([listKeys(), recorder.recording.isPartial, recorder.heldBytes]).toEqual([["GET http://a/"], true, 0]);

  expect([recorder.fits(RECORDING.otherBytes), recorder.fits(1)]).toEqual([true, false]);
  expect(recorder.recording).toEqual({ ...emptyRecording(), isPartial: true });
});

test.each(["a/b", "./a/b", "a//b", "a/./b", "a/c/../b", "/root/a/b", "../root/a/b"])(
  "a file that was read ahead as %s has the usual key, and one that wasn't used is left out",
  (path) => {
    const recorder = new Recorder("/root");
    const batch = { paths: ["unused", "skipped", path], lengths: [2, -1, 3], statBytes: 0, listings: {} };
    recordBatch(
      recorder,
      { ...batch, payload: Buffer.from("noyes") },
      { read: [1, 2, 9], stat: [], lstat: [], list: [] },
    );
    const replies = recorder.recording.answers.map(({ asked, content }) => [asked, `${toBytes(content)}`]);
    expect(replies).toEqual([["read a/b", "yes"]]);
  },
);
