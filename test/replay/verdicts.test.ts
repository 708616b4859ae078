import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { start, startServer } from "../trial/support.ts";
import { reviewCases, toVersion, verdictsOf } from "./support.ts";

test("a gained field is extended, and time and chance raise no alarm but hide no change", async () => {
  const t = await start();
  const wait = "await new Promise((done) => setTimeout(done, 5));";
  const cases = {
    field: ["return [{ a: 1 }];", "return [{ a: 1, b: 2 }];"],
    both: ["return { a: 1 };", "return { a: 2, b: 2 };"],
    entry: ['return { "a.ts": 1 };', 'return { "a.ts": 1, "b.ts": 1 };'],
    table: [30, 31].map(
      (length) => `return Object.fromEntries(Array.from({ length: ${length} }, (_, n) => ["k" + n, n]));`,
    ),
    order: ["return [1, 2];", "return [2, 1];"],
    stored: ['await call.storage.set("k", { a: 1 });', 'await call.storage.set("k", { a: 1, b: 2 });'],
    extra: ["", 'await call.storage.set("k:2", 1);'],
    clock: [`Date.now(); ${wait} return new Date().toISOString();`, `${wait} return new Date().toISOString();`],
    expiry: ["return Date.now() + 1000;", "return Date.now() + 2000;"],
    dice: ["return Math.random();", "Math.random(); return Math.random();"],
    label: ['return "a " + Math.random();', 'Math.random(); return "b " + Math.random();'],
  };
  const { replay } = await reviewCases(t, {}, cases);
  const verdicts = Object.entries(verdictsOf(replay)).map(([name, [verdict]]) => [name, verdict]);
  expect(Object.fromEntries(verdicts)).toEqual({
    ...{ field: "extended", stored: "extended", dice: "unknown", table: "unknown" },
    ...Object.fromEntries(["both", "entry", "order", "extra", "expiry", "label"].map((name) => [name, "different"])),
  });
});

test("a missing file is the same failure, whichever request meets it first", async () => {
  const t = await start();
  const plugin = (version, work) => ({ version, work, permissions: { read: ["*"] } });
  await t.install(plugin("1.0.0", 'fs.readFileSync("none");'));
  await t.rho.call("work", {});
  expect((await t.reviewed(plugin("1.0.1", 'fs.statSync("none");'))).replay.same).toBe(1);
  expect((await t.reviewed(plugin("1.0.2", 'fs.statSync("other");'))).replay.different).toBe(1);
});

test("state that carries from call to call shows a stale cache, and no alarm for a sound one", async () => {
  const t = await start();
  const plugin = (version, work) => ({
    version,
    top: "let calls = 0; const memo = new Map();",
    work,
    count: "return ++calls;",
  });
  await t.install(plugin("1.0.0", "return input.n * 2;"));
  await t.output("count");
  await t.app.plugins.records({ clear: {} });
  await new Promise((done) => setTimeout(done, 2)); // A call in the same millisecond counts as cleared too.
  for (const n of [1, 2, 1]) await t.output("work", { n });
  await t.output("count");
  const stored = (key) =>
    `const value = (await call.storage.get(${key})) ?? input.n * 2; await call.storage.set(${key}, value); return value;`;
  const counts = async (...parts) => {
    const { same, extended, different } = (await t.reviewed(plugin(...parts))).replay;
    return { same, extended, different };
  };
  expect(await counts("1.0.1", stored('"cache:" + input.n'))).toEqual({ same: 2, extended: 2, different: 0 });
  expect(await counts("1.0.2", stored('"cache"'))).toEqual({ same: 2, extended: 1, different: 1 });
  const memoized = 'if (!memo.has("n")) memo.set("n", input.n * 2); return memo.get("n");';
  expect(await counts("1.0.3", memoized)).toEqual({ same: 3, extended: 0, different: 1 });
  await t.output("work", { n: 3 }); // A call made since the proposal meets the stale cache too.
  expect((await t.rho.review()).changes[0].replay.different).toBe(2);
});

test("like calls are grouped, identical ones are listed once, and a tool with no evidence is named", async () => {
  const t = await start();
  await t.install({ work: "return { n: input.n };", idle: "return 1;" });
  for (const n of [1, 1, 1, 2, 3]) await t.output("work", { n });
  const { replay } = await t.reviewed({
    version: "1.0.1",
    work: 'if (input.n < 3) return {}; throw new Error("no");',
    idle: "return 1;",
  });
  expect(replay).toMatchObject({
    different: 5,
    failing: 1,
    groups: [
      { summary: "output.n is gone", count: 4 },
      { summary: "it now crashes", count: 1 },
    ],
    calls: [{ input: { n: 1 }, times: 3, group: 0 }, { times: 1, group: 0 }, { group: 1 }],
    tools: [
      { tool: "work", different: 5, hasRun: true },
      { tool: "idle", same: 0, different: 0, hasRun: false },
    ],
  });
  await t.output("idle");
  expect((await t.rho.review()).changes[0].replay.tools[1]).toMatchObject({ same: 1, hasRun: true });
});

test("gates are compared by what they decide, however they are split, and subscribers by what they do", async () => {
  const t = await start({ "banned.txt": "rm" });
  const gate = (test, why = "no") =>
    `ctx.gate(["work"], ({ input }: any) => { if (${test}) throw new ToolError("${why}"); });`;
  const banned = 'input.line.startsWith(fs.readFileSync("banned.txt", "utf8"))';
  const counter = (step) =>
    `ctx.on("tool.end", async (_, call) => call.storage.set("n", ((await call.storage.get<number>("n")) ?? 0) + ${step}));`;
  const guard = (version, ...parts) => ({
    name: "guard",
    version,
    permissions: { read: ["banned.txt"] },
    setup: parts.join("\n"),
  });
  await t.install({ work: "return 1;" }, guard("1.0.0", gate(banned), gate('input.line === "halt"'), counter(1)));
  for (const line of ["ls", "rm -rf", "halt"]) await t.rho.call("work", { line });
  await expect.poll(async () => (await t.app.plugins.records({})).records.map(({ calls }) => calls)).toEqual([1, 3, 1]);

  const review = async (...parts) => (await t.reviewed(guard(...parts))).replay;
  expect((await review("1.0.1", gate(`input.line === "halt" || ${banned}`, "never"), counter(1))).tools).toMatchObject([
    { kind: "gate", tool: "work", same: 3 },
    { kind: "subscriber", tool: "tool.end", same: 1 },
  ]);
  const loosened = await review("1.0.2", gate('input.line.length === 2 || input.line === "halt"'), counter(2));
  expect(
    loosened.calls
      .filter(({ kind }) => kind === "gate")
      .map(({ input, differences }) => [input.line, differences[0].text]),
  ).toEqual([
    ["ls", "it allowed this call, and now vetoes it (no)"],
    ["rm -rf", "it vetoed this call (no), and now allows it"],
  ]);
  expect(loosened.tools[1].different).toBe(1);
  const told = JSON.stringify((await t.output("plugin_propose")).waiting);
  expect([told.includes("it now allows what it vetoed"), told.includes("rm -rf")]).toEqual([true, false]);
  expect((await review("1.0.3", counter(1))).groups).toMatchObject([
    { summary: "it now allows what it vetoed", count: 2 },
  ]);
  expect((await t.app.plugins.show("guard")).calls).toBe(0);
});

test("each of a plugin's gates and subscribers counts, not only the last", async () => {
  const [t, server] = [await start(), await startServer()];
  const gate = (body) => `ctx.gate(["work"], async (_, call) => { ${body} });`;
  const count = (step) => gate(`await call.storage.set("n", ${step});`);
  const post = (path) =>
    `ctx.on("tool.end", async () => void (await fetch("${server.url}/${path}", { method: "POST" })));`;
  const guard = (version, ...gates) => ({
    ...{ name: "guard", version, permissions: { net: [server.host] } },
    setup: [...gates, post("a"), post("b")].join("\n"),
  });
  const second = gate('await call.storage.get("n");');
  await t.install({ work: "return 1;" }, guard("1.0.0", count(1), second));
  await t.output("work");
  await expect.poll(async () => (await t.app.plugins.records({})).records.length).toBe(3);
  expect((await t.reviewed(guard("1.0.1", count(1)))).replay).toMatchObject({ same: 2, calls: [] });
  expect((await t.reviewed(guard("1.0.2", count(2), second))).replay).toMatchObject({ same: 1, different: 1 });
});

test("a reply holds only on the same side of a change, and with the permissions that it was made with", async () => {
  const posts = new Set();
  const server = createServer(({ method, url }, response) =>
    response.end(String(method === "POST" ? !posts.add(url) : posts.has(url))),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  const t = await start({ "in/a": "new", "out/a": "old" });
  await t.app.secrets.set("KEY", "0123456789abcdef");
  const top = `import { execSync } from "node:child_process";
    const get = async (path: string, init = {}) => (await fetch("http://${host}/" + path, init)).text();
    const post = (path: string, body?: any) => get(path, { method: "POST", body });`;
  const [copy, read] = ['await call.exec("cp", ["in/a", "out/a"]);', 'fs.readFileSync("out/a", "utf8")'];
  const cases = {
    early: ['await post("a"); return get("a");', 'const got = await get("a"); await post("a"); return got;'],
    unrelated: ['await post("b"); return get("c");', 'const got = await get("c"); await post("b"); return got;'],
    dropped: ['await get("d"); await post("d"); return get("d");', 'await post("d"); return get("d");'],
    form: ['await post("e", new URLSearchParams("a=1&b=2"));', 'await post("e", new URLSearchParams("b=2&a=1"));'],
    unbuilt: [`${copy} return ${read};`, `const got = ${read}; ${copy} return got;`],
    shell: ['await call.exec("cp", ["in/a", "out/a b"]);', `execSync("cp 'in/a' 'out/a b'");`],
    secret: Array(2).fill('await get("f", { headers: { authorization: call.secret("KEY") } });'),
  };
  const permissions = {
    net: [host, "a.test"],
    exec: ["cp"],
    read: ["out/**"],
    write: ["out/**"],
    secrets: { KEY: [host] },
  };
  const doubt = ["unknown", expect.stringContaining("the number of changes before it")];
  expect(verdictsOf((await reviewCases(t, { top, permissions }, cases)).replay)).toEqual({
    early: doubt,
    unbuilt: doubt,
  });

  const narrowed = { ...permissions, write: ["other/**"], secrets: { KEY: ["a.test"] } };
  expect(verdictsOf((await t.reviewed(toVersion({ top, permissions: narrowed }, cases, 0))).replay)).toEqual({
    unbuilt: ["unknown", "it would run cp in/a out/a, without access to out/**"],
    shell: ["unknown", expect.stringContaining("without access to out/**")],
    secret: ["different", expect.stringContaining("without its credentials")],
  });
});

test("a call that became many times slower is different, but one slow run is not", async () => {
  const t = await start();
  const nap = "await new Promise((done) => setTimeout(done, 1000));";
  const cases = { slower: ["", nap], once: ["", `if (isFirst()) ${nap}`] };
  // An isolate's first call is slow, as one can be for a lazy import.
  const top = "let runs = 0; const isFirst = () => runs++ === 0;";
  const { replay } = await reviewCases(t, { top }, cases);
  expect(verdictsOf(replay)).toEqual({
    slower: ["different", expect.stringMatching(/^it took \d+ ms, and now takes \d/)],
  });
});

test("a reply takes as long as it did for real, so requests that no longer overlap are slower", async () => {
  const server = createServer((_, response) => setTimeout(() => response.end(), 150));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  const top = `const urls = Array.from({ length: 20 }, (_, n) => "http://${host}/" + n);`;
  const cases = {
    all: ["await Promise.all(urls.map((url) => fetch(url)));", "for (const url of urls) await fetch(url);"],
  };
  const { replay } = await reviewCases(await start(), { top, permissions: { net: [host] } }, cases);
  expect(replay.groups).toMatchObject([{ verdict: "different", summary: "it is many times slower" }]);
});

test("same-permissions approves only when every tool has evidence, and none is different or unknown", async () => {
  const t = await start();
  const plugin = (version, work = "return { a: 1 };") => ({
    version,
    permissions: { net: ["a.test"] },
    work,
    rare: "return 1;",
  });
  const isApproved = async (...parts) => (await t.propose(plugin(...parts))).activated !== undefined;
  await t.install(plugin("1.0.0"));
  await t.app.proposals.standingPolicy("same-permissions");
  expect(await isApproved("1.0.1")).toBe(false);
  await t.output("work");
  expect(await isApproved("1.0.2")).toBe(false);
  await t.output("rare");
  expect(await isApproved("1.0.3", "return { a: 2 };")).toBe(false);
  expect(await isApproved("1.0.4", 'await fetch("https://a.test").catch(() => {}); return { a: 1 };')).toBe(false);
  expect(await isApproved("1.0.5", "return { a: 1, b: 2 };")).toBe(true);
});
