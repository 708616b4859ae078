// Large files, the temporary folder and scans, in live calls: committed, undone, recorded and replayed.
import * as fs from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { MB } from "../../base/bytes.ts";
import { placeholderFor } from "../../base/secrets/placeholders.ts";
import { applySteps, planSteps } from "../../generations/run/apply.ts";
import { UndoLog } from "../../generations/run/undo-log.ts";
import { DISK } from "../../sandbox/effects/files/disk.ts";
import { FileOperations } from "../../sandbox/effects/files/operations.ts";
import { Overlay } from "../../sandbox/effects/files/overlay.ts";
import { FileRules } from "../../sandbox/effects/files/rules.ts";
import { BIN, eventually, project, start } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { open } from "../trial/support.ts";

const HUGE = 5 * 1024 * MB;
const server = await (async () => {
  const made = { onRequest() {}, http: createServer((_, response) => response.end(String(made.onRequest()))) };
  await new Promise((resolve) => made.http.listen(0, "127.0.0.1", resolve));
  return Object.assign(made, { host: `127.0.0.1:${made.http.address().port}` });
})();

const scratch = project();
const t = await open(scratch);
afterAll(async () => {
  server.http.close().closeAllConnections();
  await t.close();
  scratch[Symbol.dispose]();
});
const at = (path) => join(t.root, path);

const PLUGIN = {
  permissions: { read: ["data/**", "src/**"], write: ["data/**"], net: [server.host], tools: ["other"] },
  top: `import { tmpdir } from "node:os";
    const pause = (method = "GET") => fetch("http://${server.host}/", { method }).then((response) => response.text());
    function peek(path: string, position: number, length: number) {
      const [fd, bytes] = [fs.openSync(path, "r"), Buffer.alloc(length)];
      return bytes.toString("utf8", 0, fs.readSync(fd, bytes, 0, length, position));
    }`,
  patch: `const fd = fs.openSync(input.path, "r+");
    if (input.patch) fs.writeSync(fd, "PATCH", input.patch);
    fs.appendFileSync(input.path, "more");
    if (input.flush) await call.tool("other", {});
    if (input.fail) throw new ToolError("Asked to fail.");
    await call.storage.set("edited", true);
    return [peek(input.path, input.patch ?? 0, 5), peek(input.path, fs.statSync(input.path).size - 7, 99)];`,
  follow: `let bytes = 0;
    for await (const chunk of fs.createReadStream("data/log")) if ((bytes += chunk.length) === chunk.length) await pause("POST");
    fs.appendFileSync("data/log", "ours");
    return bytes;`,
  temp: `const before = fs.readdirSync(tmpdir());
    fs.writeFileSync(tmpdir() + "/marker", "m".repeat(input.bytes ?? 1));
    await pause();
    if (input.to) fs.renameSync(tmpdir() + "/marker", input.to);
    return before;`,
  split: `const fd = fs.openSync("data/split", "w"); fs.writeSync(fd, input.text.slice(0, 9)); fs.writeSync(fd, input.text.slice(9)); return null;`,
  total: `const names = fs.readdirSync("data/many");
    const texts = names.map((name) => fs.readFileSync("data/many/" + name, "utf8"));
    await pause();
    fs.writeFileSync("data/many/" + names[5], texts[5] + "!");
    return null;`,
  scan: `const texts: string[] = [];
    for (const name of fs.readdirSync("src").slice(0, input.count)) {
      if (texts.length === input.pauseAt) await pause();
      texts.push(fs.statSync("src/" + name).size + fs.readFileSync("src/" + name, "utf8"));
    }
    return texts;`,
};
await t.install(PLUGIN, { name: "helper", other: "return null;" });

function makeHuge(path) {
  writeFiles(t.root, { [path]: "start" });
  fs.truncateSync(at(path), HUGE - 3);
  fs.appendFileSync(at(path), "end");
  return fs.statSync(at(path));
}

const rules = new FileRules(
  { name: "demo", permissions: { read: [], write: ["data/**"] } },
  { root: t.root, hidden: [], readOnly: [] },
);

function readAt(path, position, length) {
  const [fd, bytes] = [fs.openSync(at(path), "r"), Buffer.alloc(length)];
  onTestFinished(() => fs.closeSync(fd));
  return bytes.toString("utf8", 0, fs.readSync(fd, bytes, 0, length, position));
}

test("a huge file is patched and appended to where it is, and a failed call takes that back", async () => {
  const { ino } = makeHuge("data/huge");
  for (const input of [{ patch: 1 }, { flush: true }]) {
    expect(await t.rho.call("patch", { path: "data/huge", fail: true, ...input })).toMatchObject({ ok: false });
    expect([readAt("data/huge", 0, 5), readAt("data/huge", HUGE - 3, 99)]).toEqual(["start", "end"]);
  }
  expect(await t.output("patch", { path: "data/huge", patch: HUGE / 2 })).toEqual(["PATCH", "endmore"]);
  expect([readAt("data/huge", HUGE / 2, 5), readAt("data/huge", HUGE - 3, 99)]).toEqual(["PATCH", "endmore"]);
  expect(fs.statSync(at("data/huge"))).toMatchObject({ ino, blocks: expect.toSatisfy((blocks) => blocks < 1000) });
});

test("a commit in place that is cut short is taken back from its undo log", async () => {
  const before = makeHuge("data/cut");
  using overlay = new Overlay(DISK);
  const files = new FileOperations(rules, overlay);
  await files.perform({ op: "fs.writeAt", path: "data/cut", position: 1, payload: "PATCH" });
  await files.perform({ op: "fs.truncate", path: "data/cut", length: HUGE - 2 });
  await files.perform({ op: "fs.chmod", path: "data/cut", mode: 0o400 });
  const log = new UndoLog(join(t.home, "log"), t.root);
  await applySteps(planSteps(overlay), { root: t.root, log, spill: overlay.spill, isLast: true });
  log.close();
  expect([readAt("data/cut", 0, 6), readAt("data/cut", HUGE - 3, 99)]).toEqual(["sPATCH", "e"]);

  const recovered = UndoLog.read(log.folder, t.root);
  await recovered.undo();
  await recovered.discard();
  expect([readAt("data/cut", 0, 6), readAt("data/cut", HUGE - 3, 99)]).toEqual(["start\0", "end"]);
  expect(fs.statSync(at("data/cut"))).toMatchObject({ ino: before.ino, mode: before.mode });
});

test("a large file that a call appends to, and its program then overwrites, is put back whole", async () => {
  writeFiles(t.root, { "data/large": "start" });
  fs.truncateSync(at("data/large"), 65 * MB);
  using overlay = new Overlay(DISK);
  await new FileOperations(rules, overlay).perform({ op: "fs.write", path: "data/large", append: true, payload: "!" });
  const log = new UndoLog(join(t.home, "log"), t.root);
  await applySteps(planSteps(overlay), { root: t.root, log, spill: overlay.spill, isLast: false });
  fs.writeFileSync(at("data/large"), "other");
  log.adopt(at("data/large"));
  await log.undo();
  await log.discard();
  expect([readAt("data/large", 0, 5), fs.statSync(at("data/large")).size]).toEqual(["start", 65 * MB]);
  fs.rmSync(at("data/large"));
});

test("a small file's patch is undone like any write", async () => {
  writeFiles(t.root, { "data/small": "0123456789" });
  await t.output("patch", { path: "data/small", patch: 2 });
  expect(fs.readFileSync(at("data/small"), "utf8")).toBe("01PATCH789more");
  await t.rho.undo();
  expect(fs.readFileSync(at("data/small"), "utf8")).toBe("0123456789");
});

test("a log may grow while a call reads it, but not be rewritten under its append", async () => {
  const follow = (change) => {
    writeFiles(t.root, { "data/log": "x".repeat(200_000) });
    server.onRequest = change;
    return t.rho.call("follow", {});
  };
  expect(await follow(() => fs.appendFileSync(at("data/log"), "theirs"))).toMatchObject({ output: 200_006 });
  expect(readAt("data/log", 200_000, 99)).toBe("theirsours");
  expect(await follow(() => fs.writeFileSync(at("data/log"), "y".repeat(200_001)))).toMatchObject({
    error: { code: "stale" },
  });
});

test("each call has an empty temporary folder, which is gone when it ends, even if rho is killed", async () => {
  const listTemp = () => fs.readdirSync(join(t.home, "tmp"), { recursive: true });
  let during: string[] = [];
  server.onRequest = () => (during = listTemp());
  expect([await t.output("temp"), await t.output("temp", { to: "data/kept", bytes: 5 * MB })]).toEqual([[], []]);
  expect([during.length, listTemp(), fs.statSync(at("data/kept")).size]).toEqual([2, [], 5 * MB]);
  expect(await t.rho.call("temp", { to: "src/kept" })).toMatchObject({ error: { code: "denied" } });

  const rho = start([process.execPath, BIN, "call", "temp"], { cwd: t.root, env: scratch.env });
  await new Promise((resolve) => (server.onRequest = () => resolve(rho.child.kill("SIGKILL"))));
  await eventually(() => expect(listTemp()).toEqual([]));
});

test("a placeholder is refused even if two writes each hold a part of it", async () => {
  expect(await t.rho.call("split", { text: placeholderFor("KEY") })).toMatchObject({ error: { code: "denied" } });
});

test("a file that was read ahead conflicts like any other", async () => {
  writeFiles(t.root, Object.fromEntries([..."0123456789"].map((name) => [`data/many/${name}`, "old"])));
  let runs = 0;
  server.onRequest = () => runs++ === 0 && fs.writeFileSync(at("data/many/5"), "saved");
  await t.output("total");
  expect([runs, fs.readFileSync(at("data/many/5"), "utf8")]).toEqual([2, "saved!"]);
});

test("a scan sees each change that it could know of, and its recording holds just what it read", async () => {
  const names = Array.from({ length: 40 }, (_, index) => `src/${index + 10}.ts`);
  writeFiles(t.root, Object.fromEntries(names.map((name) => [name, "é"])));
  server.onRequest = () => fs.writeFileSync(at(names[20]), "changed");
  const texts = await t.output("scan", { count: 30, pauseAt: 20 });
  expect(texts).toEqual(names.slice(0, 30).map((_, index) => (index === 20 ? "7changed" : "2é")));

  const scan = PLUGIN.scan.replace("input.count", "input.count + 1");
  const { replay } = await t.reviewed({ ...PLUGIN, version: "1.0.1", scan });
  expect(replay.calls.map(({ tool, differences }) => [tool, differences[0].text])).toEqual([
    ["scan", 'output had 30 items, and now has 31; "2é" is new'],
  ]);
  expect(replay.calls[0].usedToday).toBe(true); // The record lacks src/40.ts, although that was read ahead.
});
