import { chmodSync, existsSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { start, startServer } from "../trial/support.ts";

const textsOf = ({ calls }) => calls.map(({ input, differences }) => [input, differences.map(({ text }) => text)]);

test("a version that passes its examples and drops a field for some real inputs shows exactly those calls", async () => {
  const people = Array.from({ length: 12 }, (_, id) => ({ id, email: `p${id}@x.test`, admin: id % 5 === 0 }));
  const t = await start({ "people.json": JSON.stringify(people) });
  const version = (number, result) => ({
    version: number,
    permissions: { read: ["people.json"] },
    example: { files: { "people.json": JSON.stringify(people) }, input: { id: 1 }, output: { email: "p1@x.test" } },
    person: `const { id, email, admin } = JSON.parse(fs.readFileSync("people.json", "utf8"))[input.id]; return ${result};`,
  });
  await t.install(version("1.0.0", "{ id, email, admin }"));
  for (const { id } of people) await t.output("person", { id });
  rmSync(join(t.root, "people.json")); // A replay needs nothing of the project.

  const { replay, examples } = await t.reviewed(version("1.1.0", "admin ? { id, admin } : { admin, email, id }"));
  expect({ ...replay, examples }).toMatchObject({ same: 9, different: 3, examples: 1 });
  expect(textsOf(replay)).toEqual([0, 5, 10].map((id) => [{ id }, [`output.email is gone: it was "p${id}@x.test"`]]));

  t.save(version("1.1.1", "id === 10 ? { id, admin } : { id, email, admin }"));
  const { waiting } = await t.output("plugin_propose");
  expect(textsOf(waiting[0].replay)).toEqual(textsOf((await t.rho.review()).changes[0].replay));
  expect(waiting[0].replay).toMatchObject({ same: 11, calls: [{ input: { id: 10 } }] });
});

test("effects are matched by content, time and randomness repeat, and nothing real happens", async () => {
  const server = await startServer();
  const t = await start({ "in/a": "A", "in/b": "B", "out/keep": "" });
  const permissions = { read: ["in/**"], write: ["out/**"], net: [server.host], tools: ["other"] };
  const top = `const get = async (path: string, body?: object) =>
    (await fetch("${server.url}" + path, body && { method: "POST", body: JSON.stringify(body) })).text();`;
  const chance = `const at = Date.now(); await new Promise((done) => setTimeout(done, 5));
    return [at, new Date().toISOString(), Math.random(), crypto.randomUUID(), [...crypto.getRandomValues(new Uint8Array(4))]];`;
  const first = `const a = fs.readFileSync("in/a", "utf8"), b = fs.readFileSync("in/b", "utf8");
    const x = await get("/x?p=1&q=2"), y = await get("/y", { k: 1, l: 2 });
    const n = (await call.storage.get<number>("n")) ?? 0; await call.storage.set("n", n + 1);
    fs.writeFileSync("out/ab", a + b);
    return [a, b, x, y, n, await call.tool("other", { u: 1, v: 2 })];`;
  const second = `const other = await call.tool("other", { v: 2, u: 1 });
    const n = (await call.storage.get<number>("n")) ?? 0; await call.storage.set("n", -1); await call.storage.set("n", n + 1);
    const [y, x] = await Promise.all([get("/y", { l: 2, k: 1 }), get("/x?q=2&p=1")]);
    const b = String(await fs.promises.readFile("./in/../in/b")), a = fs.readFileSync(process.cwd() + "/in/a", "utf8");
    fs.writeFileSync("out/tmp", a); fs.appendFileSync("out/tmp", b); fs.renameSync("out/tmp", "out/ab");
    return [a, b, x, y, n, other];`;
  await t.install({ permissions, top, work: first, chance }, { name: "helper", other: "return Math.random();" });
  for (const tool of ["work", "work", "chance", "chance"]) await t.output(tool);
  rmSync(join(t.root, "out/ab"));
  const [requests, events] = [server.requests.length, t.events.length];

  const { replay } = await t.reviewed({ version: "1.0.1", permissions, top, work: second, chance });
  expect(textsOf(replay)).toEqual([]);
  expect(replay.same).toBe(4);
  expect([server.requests.length, existsSync(join(t.root, "out/ab"))]).toEqual([requests, false]);
  expect(t.events.slice(events).map(({ type }) => type)).not.toContain("tool.start");
  expect((await t.output("work"))[4]).toBe(2);
});

test("differences in files, requests and storage are shown, and a request that wasn't recorded is unknown", async () => {
  const server = await startServer();
  const t = await start({ "in/a": "A", "in/b": "B", "out/old": "" });
  const version = (number, cases, parameters = "Type.Object({})") => ({
    version: number,
    parameters,
    permissions: { read: ["in/**"], write: ["out/**"], net: [server.host] },
    work: Object.entries(cases)
      .map(([name, body]) => `if (input.do === "${name}") { ${body} }`)
      .join("\n"),
  });
  const ask = (path, init = "{}") => `await fetch("${server.url}${path}", ${init});`;
  const cases = {
    file: ['fs.writeFileSync("out/a", "one\\ntwo\\n");', 'fs.writeFileSync("out/a", "one\\n2\\n");'],
    removal: ["", 'fs.rmSync("out/old");'],
    request: [ask("/a") + ask("/b"), ask("/a")],
    header: [ask("/a"), ask("/a", '{ headers: { "x-extra": "1" } }')],
    storage: ['await call.storage.set("k", { v: 1 });', 'await call.storage.set("k", { v: 2 });'],
    caught: ['fs.readFileSync("in/a");', 'try { fs.readFileSync("in/b"); } catch {}'],
    unasked: ["", ask("/new")],
    answer: ["return 1;", 'throw new ToolError("no");'],
    schema: ["", ""],
    unposted: [ask("/a", '{ method: "POST", body: "x" }'), ""],
    posted: [ask("/a", '{ method: "POST", body: "x" }'), ask("/a", '{ method: "POST", body: "y" }')],
    anonymous: [ask("/a", '{ headers: { authorization: "a" } }'), ask("/a")],
  };
  const side = (index) => Object.fromEntries(Object.entries(cases).map(([name, both]) => [name, both[index]]));
  await t.install({ ...version("1.0.0", side(0)), gone: "return 1;" });
  for (const name of Object.keys(cases)) await t.output("work", { do: name, ...(name === "schema" && { n: "1" }) });
  await t.output("gone");

  const { replay } = await t.reviewed(version("2.0.0", side(1), "Type.Object({ n: Type.Optional(Type.Number()) })"));
  const byCase = new Map(replay.calls.map((call) => [call.input.do ?? call.tool, call]));
  const found = [...byCase].map(([name, { verdict, differences }]) => [
    name,
    [verdict, ...differences.map(({ text }) => text)],
  ]);
  // Dropping a GET, or reading a file to no effect, changes nothing.
  expect(Object.fromEntries(found)).toEqual({
    file: ["different", "out/a differs"],
    removal: ["different", "out/old is now removed"],
    header: ["unknown", expect.stringContaining('the header x-extra is new ("1")')],
    storage: ["different", 'storage["k"].v was 1, and is now 2'],
    unasked: ["unknown", `it needs what the recorded call didn't do: GET ${server.url}/new`],
    answer: ["different", "it gave 1, and now fails (tool_error: no)"],
    schema: ["different", expect.stringMatching(/^it gave null, and now fails \(invalid_input: .*"n"/)],
    unposted: ["different", `it would no longer send POST ${server.url}/a with x, as text/plain`],
    posted: ["different", expect.stringMatching(/with x, .*", and is now .* with y, /), expect.any(String)],
    anonymous: ["different", `it would send GET ${server.url}/a, without its credentials`],
    gone: ["different", "the tool gone is gone"],
  });
  expect(replay).toMatchObject({ same: 2, extended: 0, different: 9, unknown: 2, failing: 2 });
  expect(byCase.get("file").differences[0].diff).toBe("@@ -1,2 +1,2 @@\n one\n-two\n+2");
  expect([readFileSync(join(t.root, "out/a"), "utf8"), existsSync(join(t.root, "out/old"))]).toEqual([
    "one\ntwo\n",
    true,
  ]);
});

test("a change of a file's mode is shown under the name that the file ends with, and a copy's mode is no change", async () => {
  const t = await start({ "in/run.sh": "true", "out/old": "" });
  chmodSync(join(t.root, "in/run.sh"), 0o755);
  const version = (number, mode) => ({
    version: number,
    permissions: { read: ["in/**"], write: ["out/**"] },
    work: `fs.copyFileSync("in/run.sh", "out/run.sh");
      fs.writeFileSync("out/${number}.tmp", "key", { mode: ${mode} });
      fs.renameSync("out/${number}.tmp", "out/key");`,
  });
  await t.install(version("1.0.0", 0o600));
  await t.output("work");
  expect((await t.reviewed(version("1.0.1", 0o600))).replay).toMatchObject({ same: 1, different: 0 });
  const { replay } = await t.reviewed(version("1.0.2", 0o640));
  expect(textsOf(replay).map(([, texts]) => texts)).toEqual([["the mode of out/key was 600, and is now 640"]]);
});

test("code that didn't change replays the same, whatever its effects met", async () => {
  const server = await startServer();
  const t = await start({
    "in/a": "\uFEFFé\r\n",
    "in/bytes": new Uint8Array([255, 0, 200]),
    "in/sub/b": "B",
    "out/a": "",
    "out/log": "one\n",
    "out/tree/.hidden": "",
    "both/a": "1",
    private: "",
  });
  symlinkSync("in", join(t.root, "alias"));
  const steps = [
    'fs.readFileSync("in/a", "utf8")',
    '[...fs.readFileSync("in/bytes")]',
    'fs.readFileSync("in/none")',
    'fs.readFileSync("in")',
    'fs.readFileSync("")',
    'fs.readFileSync("in/" + "x".repeat(300))',
    'fs.readFileSync("private")',
    'fs.readFileSync("alias/a", "utf8")',
    'fs.readdirSync(".")',
    'fs.readdirSync("in", { recursive: true })',
    'fs.statSync("in/a").mtimeMs',
    'fs.statSync("out/a").size',
    'fs.rmSync("out/tree", { recursive: true })',
    'fs.renameSync("out/a", "private")',
    'fs.appendFileSync("out/log", "two\\n")',
    'fs.writeFileSync("out/a", "", { flag: "wx" })',
    'fs.mkdirSync("out/new/deep", { recursive: true })',
    '[fs.readFileSync("both/a", "utf8"), fs.appendFileSync("both/a", "2"), fs.readFileSync("both/a", "utf8")]',
    '[fs.renameSync("both/a", "both/b"), fs.readFileSync("both/b", "utf8"), fs.existsSync("both/a")]',
    '[fs.writeFileSync("both/c", "c"), fs.renameSync("both/b", "both/c"), fs.readFileSync("both/c", "utf8")]',
    '[fs.rmSync("both/c"), fs.mkdirSync("both/c"), fs.readFileSync("both/c")]',
    `(await fetch("${server.url}/unread")).status`,
    `(await fetch("${server.url}/form", { method: "POST", body: form() })).text()`,
    `Promise.race([fetch("${server.url}/late").then(() => "late"), "first"])`,
    '[await call.storage.set("b", 1), await call.storage.list(), await call.storage.entries("b")]',
    '[await call.storage.entries(), await call.storage.delete("b"), await call.storage.get("c")]',
  ];
  const plugin = {
    permissions: { read: ["in/**", "both/**"], write: ["out/**", "both/**"], net: [server.host] },
    top: 'const form = () => { const data = new FormData(); data.set("a", "1"); return data; };',
    work: `return [${steps.map((step) => `async () => ${step}`).join(",\n")}][input.step]!();`,
  };
  await t.install(plugin);
  for (const step of steps.keys()) await t.rho.call("work", { step });

  const { replay } = await t.reviewed({ ...plugin, version: "1.0.1" });
  expect(textsOf(replay).map(([{ step }, texts]) => [steps[step], ...texts])).toEqual([]);
  expect([replay.same, replay.crashes]).toEqual([steps.length, []]);
});

test("a write into a folder that would be missing fails, as it would for real", async () => {
  const t = await start({ "out/kept/old": "" });
  const write = (folder) =>
    `fs.writeFileSync("out/${folder}/tmp", "x"); fs.renameSync("out/${folder}/tmp", "out/" + input.do);`;
  const cases = {
    unmade: [`fs.mkdirSync("out/made", { recursive: true }); ${write("made")}`, write("made")],
    removed: [write("kept"), `fs.rmSync("out/kept", { recursive: true }); ${write("kept")}`],
    absent: [write("."), write("absent")],
    present: [write("."), write("kept")],
    reordered: [
      `fs.mkdirSync("out/a"); fs.mkdirSync("out/b"); ${write("a")}`,
      `fs.mkdirSync("out/b"); fs.mkdirSync("out/a"); ${write("b")}`,
    ],
  };
  const version = (index) => ({
    version: `1.0.${index}`,
    permissions: { write: ["out/**"] },
    work: Object.entries(cases)
      .map(([name, both]) => `if (input.do === "${name}") { ${both[index]} }`)
      .join(" "),
  });
  await t.install(version(0));
  for (const name of Object.keys(cases)) await t.output("work", { do: name });

  const { replay } = await t.reviewed(version(1));
  expect(textsOf(replay).map(([input, [text]]) => [input.do, text])).toEqual(
    ["unmade", "removed", "absent"].map((name) => [name, expect.stringMatching(/now fails .*ENOENT/)]),
  );
});

test("code that didn't change replays the same, although a tool changed its folders in between", async () => {
  const t = await start({ "out/old": "" });
  const helper = {
    name: "helper",
    permissions: { write: ["out/**"] },
    build: 'fs.mkdirSync("out"); fs.writeFileSync("out/a", "A");',
  };
  const plugin = {
    permissions: { read: ["out/**"], write: ["out/**"], tools: ["build"] },
    work: `fs.rmSync("out", { recursive: true }); await call.tool("build");
      fs.writeFileSync("out/b", fs.readFileSync("out/a")); return fs.readFileSync("out/b", "utf8");`,
  };
  await t.install(helper, plugin);
  expect(await t.output("work")).toBe("A");
  expect((await t.reviewed({ ...plugin, version: "1.0.1" })).replay).toMatchObject({ same: 1, calls: [] });
});

test("a change of permissions shows the calls that it would affect", async () => {
  const t = await start({ "in/a": "A", "in/b": "B" });
  const work = 'return input.path ? fs.readFileSync(input.path, "utf8") : fs.readdirSync("in");';
  await t.install({ permissions: { read: ["in/**"] }, work });
  for (const input of [{ path: "in/a" }, { path: "in/b" }, {}]) await t.output("work", input);
  const { replay } = await t.reviewed({ version: "1.0.1", permissions: { read: ["in/a"] }, work });
  expect(textsOf(replay)).toEqual([
    [{ path: "in/b" }, [expect.stringContaining('now fails (denied: Plugin "demo" may not read in/b.')]],
    [{}, ['output had 2 items, and now has 1; "b" is gone']],
  ]);

  await t.rho.call("work", { path: "more/c" });
  const wider = await t.reviewed({ version: "1.0.2", permissions: { read: ["in/**", "more/**"] }, work });
  expect(textsOf(wider.replay)).toEqual([
    [{ path: "more/c" }, [expect.stringMatching(/^it failed \(denied: .*, and now fails .*ENOENT/)]],
  ]);
});

test("inputs that crashed show whether the fix works, and come back if it is undone", async () => {
  const t = await start({ "in/a": "A" });
  const permissions = { read: ["in/**"], write: ["in/**"], tools: ["other"] };
  const version = (number, work) => ({ version: number, permissions, work });
  const fates = async (...parts) => {
    const { crashes } = (await t.reviewed(version(...parts))).replay;
    return crashes.map(({ input, version, now }) => `${input.n} ${version} ${now}`);
  };
  await t.install(version("1.0.0", 'throw new Error("boom");'), { name: "helper", other: "return 1;" });
  for (const n of [1, 2, 3, 4]) await t.rho.call("work", { n });

  expect(
    await fates(
      "1.0.1",
      `if (input.n === 2) throw new Error("still");
      if (input.n === 4) fs.writeFileSync("in/missing/a", "");
      return input.n === 3 ? call.tool("other") : fs.existsSync("in/a");`,
    ),
  ).toEqual(["1 1.0.0 fixed", "2 1.0.0 crashes", "3 1.0.0 unknown", "4 1.0.0 fails"]);
  await t.install(version("1.0.2", "return 1;"));
  expect(await fates("1.0.3", "return 2;")).toEqual([]);
  await t.approve();
  expect(await fates("1.0.4", 'if (input.n === 1) throw new Error("again");')).toEqual(["1 1.0.0 crashes"]);
});

test("a call stays evidence after a version that answers it otherwise, and is compared with that version", async () => {
  const t = await start();
  await t.install({ work: "return input.n;" });
  for (const n of [1, 2]) await t.output("work", { n });
  await t.install({ version: "2.0.0", work: "return input.n === 2 ? 20 : input.n;" });
  await t.output("work", { n: 3 });
  const { replay } = await t.reviewed({ version: "3.0.0", work: "return input.n;" });
  expect([replay.same, textsOf(replay)]).toEqual([2, [[{ n: 2 }, ["output was 20, and is now 2"]]]]);
});
