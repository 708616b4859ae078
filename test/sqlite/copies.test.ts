// A call's private copy of a database, when something else in the call uses the same file.
import * as fs from "node:fs";
import { afterAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { MAX } from "../../sandbox/limits.ts";
import { HELPERS, NOTES, startRunners, WAL_NOTES } from "./support.ts";

const FILES = 'read: ["data/**", "go"], write: ["data/**"]';
const rho = await startRunners({
  writer: `permissions: { ${FILES}, tools: ["peer", "reader"] },`,
  reader: 'permissions: { read: ["data/**"] },',
  peer: `permissions: { ${FILES} },`,
});
afterAll(() => rho[Symbol.asyncDispose]());
beforeEach(() => {
  rho.emptyData();
  rho.create("data/a.db", WAL_NOTES);
  rho.create("data/b.db", NOTES.replace("first", "other"));
});

const add = (text) => `db.exec("insert into notes values ('${text}')");`;
const OPEN = "const db = open('data/a.db');";
const CALL_PEER = `await call.tool("peer", { code: input.peer });`;
const peer = HELPERS + OPEN + add("peers");

test("a tool's write to a database that its caller wrote first is kept", async () => {
  await rho.run("writer", OPEN + add("second") + CALL_PEER, { peer });
  expect(rho.read("data/a.db")).toEqual(["first", "second", "peers"]);
});

test("so it is if the caller's connection can't be closed for the tool, and writes again", async () => {
  const code = `${OPEN} db.exec("create temp table t(x)"); ${add("second")} ${CALL_PEER} ${add("third")}`;
  await rho.run("writer", code, { peer });
  expect(rho.read("data/a.db")).toEqual(["first", "second", "peers", "third"]);
});

test.for([
  "db.close(); fs.renameSync('data/b.db', 'data/a.db');",
  "db.close(); fs.copyFileSync('data/b.db', 'data/a.db');",
  "fs.renameSync('data/b.db', 'data/a.db');",
])("a file that replaces the database stays: %s", async (replace) => {
  await rho.run("writer", `${OPEN} ${add("second")} fs.statSync("data/a.db"); ${replace}`);
  expect(rho.read("data/a.db")).toEqual(["other"]);
});

test.for(["await backup(open('data/b.db'), 'data/a.db');", "fs.copyFileSync('data/b.db', 'data/a.db');"])(
  "an open connection goes on from what was restored: %s",
  async (restore) => {
    await rho.run("writer", OPEN + add("second") + restore + add("third"));
    expect(rho.read("data/a.db")).toEqual(["other", "third"]);
  },
);

test("a new mode doesn't count as a replacement", async () => {
  await rho.run("writer", `${OPEN} ${add("second")} fs.chmodSync("data/a.db", 0o600); ${add("third")}`);
  expect(rho.read("data/a.db")).toEqual(["first", "second", "third"]);
});

test("a write that a stream makes after the tool has returned is kept, with all before it", async () => {
  const late = `fs.createWriteStream("data/log").end("x", () => { ${add("third")} });`;
  await rho.run("writer", OPEN + add("second") + late);
  expect(rho.read("data/a.db")).toEqual(["first", "second", "third"]);
});

test("iterate() can make the call's first write", async () => {
  const code = `${OPEN} return [...db.prepare("insert into notes values ('second') returning text").iterate()];`;
  expect(await rho.run("writer", code)).toEqual([{ text: "second" }]);
  expect(rho.read("data/a.db")).toEqual(["first", "second"]);
});

test("a walk that fills a database doesn't write all of it out at each step", async () => {
  const code = `const db = open("data/new.db"); db.exec(input.sql); db.exec("insert into notes values (zeroblob(1e6))");
    for (let i = 0; i < 30; i++) {
      if (!fs.readdirSync("data").includes("new.db")) return "not listed";
      fs.rmSync("data/gone", { force: true });
      ${add("more")}
    }
    return "done";`;
  // Thirty copies would be more than the call may write.
  const { writtenBytes } = MAX;
  Object.assign(MAX, { writtenBytes: 20e6 });
  onTestFinished(() => void Object.assign(MAX, { writtenBytes }));
  expect(await rho.run("writer", code, { sql: NOTES })).toBe("done");
});

test("a database is committed in one step even while a tool is running", async () => {
  const { ino } = fs.statSync(rho.at("data/a.db"));
  const waitForFile = `while (!fs.existsSync("data/done")) await new Promise((resolve) => setTimeout(resolve, 5));`;
  const code = `const running = call.tool("reader", { code: input.peer }); ${OPEN} ${add("second")}
    fs.statSync("data/a.db"); fs.writeFileSync("data/done", ""); await running;`;
  await rho.run("writer", code, { peer: waitForFile });
  expect([rho.read("data/a.db"), fs.statSync(rho.at("data/a.db")).ino]).toEqual([["first", "second"], ino]);
});

test("a write isn't forgotten if another program changes the file before the call opens it again", async () => {
  const code = `{ ${OPEN} ${add("second")} db.close(); } call.progress("closed");
    while (!fs.existsSync("go")) await new Promise((resolve) => setTimeout(resolve, 5));
    open("data/a.db").close();`;
  function onEvent({ type }) {
    if (type !== "tool.progress") return;
    rho.create("data/a.db", "insert into notes values ('theirs')");
    fs.writeFileSync(rho.at("go"), "");
  }
  await using watching = await rho.open({
    capabilities: [{ name: "watcher", setup: (ctx) => void ctx.on("*", onEvent) }],
  });
  expect(await watching.call("writer", { code: HELPERS + code })).toMatchObject({ ok: true });
  expect(rho.read("data/a.db")).toEqual(["first", "theirs", "second"]);
});

test("a descriptor sees what a tool adds to a file that the call wrote", async () => {
  const code = `const [fd, bytes] = [fs.openSync("data/log", "w+"), Buffer.alloc(9)];
    fs.writeSync(fd, "ours"); fs.readSync(fd, bytes, 0, 4, 0); ${CALL_PEER}
    return bytes.toString("utf8", 0, fs.readSync(fd, bytes, 0, 9, 4));`;
  expect(await rho.run("writer", code, { peer: `fs.appendFileSync("data/log", "theirs");` })).toBe("theirs");
});
