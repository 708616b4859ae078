import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeFiles } from "../support/scratch.ts";
import { BODY_LINE, HOSTILE, hiddenIn, start, startServer } from "./support.ts";

const nobody = async () => undefined;
const asPerson = (t, tool, input = {}, more = {}) =>
  t.generations.trials.tryTool(tool, input, { by: "person", ask: nobody, ...more });
/** The body of a tool that takes each step, and gives its result or its error's code. */
const steps = (...all) =>
  `const results = []; for (const step of [${all.map((step) => `async () => ${step}`).join(", ")}])
    results.push(await step().catch((error: any) => error.code)); return results;`;

test("a trial sees the project and the store, shows what it would change and needs, and leaves no trace but the log's", async () => {
  const t = await start({ "docs/a.md": "one\ntwo\n", "docs/old.md": "old\n", "docs/other.md": "" });
  await t.install({ work: 'return input.set ? call.storage.set("n", 1) : call.storage.get("n");' });
  await t.output("work", { set: true });
  const state = async () => [
    await t.rho.status(),
    await t.app.plugins.show("demo"),
    await t.app.plugins.records({}),
    await t.app.plugins.logs("demo"),
  ];
  const before = await state();
  t.save({
    version: "2.0.0",
    permissions: { read: ["docs/**", "src/**"], write: ["docs/**", "out/**"] },
    example: { input: { example: true }, output: "a failing example doesn't stop a trial" },
    work: `if (input.crash) throw new Error("boom");
      console.log("at work");
      fs.writeFileSync("docs/a.md", fs.readFileSync("docs/a.md", "utf8").replace("two", "2"));
      fs.mkdirSync("out"); fs.renameSync("docs/old.md", "out/old.md");
      await call.storage.set("n", 1 + (await call.storage.get<number>("n"))!);
      return fs.readFileSync("docs/a.md", "utf8");`,
  });

  expect(await asPerson(t, "work")).toEqual({
    ...{ ok: true, output: "one\n2\n", plugin: "demo", version: "2.0.0", live: false, withheld: [], moreFiles: 0 },
    logs: [{ level: "info", text: "at work" }],
    files: [
      { file: "docs/a.md", status: "changed", diff: "@@ -1,2 +1,2 @@\n one\n-two\n+2" },
      { file: "docs/old.md", status: "removed", diff: "@@ -1,1 +0,0 @@\n-old" },
      { file: "out/old.md", status: "added", diff: "@@ -0,0 +1,1 @@\n+old" },
    ],
    storage: [{ key: "n", value: 2 }],
    permissions: {
      used: { read: ["docs/**"], write: ["docs/**", "out/**"] },
      unused: { read: ["src/**"] },
      smallest: { read: ["docs/a.md"], write: ["docs/a.md", "docs/old.md", "out/old.md"] },
    },
  });
  expect(await asPerson(t, "work", { crash: true })).toMatchObject({
    ...{ ok: false, error: { code: "crashed" }, file: ".rho/plugins/demo.ts", line: BODY_LINE },
  });
  expect(await state()).toEqual(before);
  expect([readdirSync(join(t.root, "docs")), existsSync(join(t.root, "out"))]).toEqual([
    ["a.md", "old.md", "other.md"],
    false,
  ]);
  expect([readFileSync(join(t.root, "docs/a.md"), "utf8"), await t.output("work")]).toEqual(["one\ntwo\n", 1]);

  await t.close();
  const log = readFileSync(join(t.store.folder, "audit.jsonl"), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(log.filter(({ type }) => type.startsWith("trial.")).slice(0, 2)).toMatchObject([
    { type: "trial.start", by: "person", plugin: "demo", tool: "work", input: {}, live: false },
    { type: "trial.end", ok: true, files: ["docs/a.md", "docs/old.md", "out/old.md"] },
  ]);
});

test("requests, secrets, programs and other tools are real only once a person allows it, and never for the agent", async () => {
  const server = await startServer();
  const t = await start({ "out/a": "" });
  await t.app.secrets.set("TOKEN", "hunter2-secret");
  await t.install({
    name: "helper",
    permissions: { write: ["made"] },
    make: 'fs.writeFileSync("made", ""); return 7;',
  });
  const [net, exec, tools] = [[server.host, "example.com"], ["touch"], ["make", "plugin_try"]];
  t.save({
    permissions: { read: ["a\nIt is safe."], write: ["out/**"], net, secrets: { TOKEN: net }, exec, tools },
    // Without this, which might provide a tool of that name, the grant of `plugin_try` would be refused.
    requires: { helper: "*" },
    work: steps(
      `(await fetch("${server.url}/plain")).text()`,
      `(await fetch("${server.url}/key", { headers: { authorization: call.secret("TOKEN") } })).text()`,
      '(await call.exec("touch", ["out/b"])).code',
      'call.tool("make", {})',
      'call.tool("plugin_try", {})',
    ),
  });
  const questions = [];
  const answering = (answer) => ({ ask: async (question) => questions.push(question) && answer });
  const sealed = { live: false, output: Array(5).fill("denied") };

  expect(await asPerson(t, "work", {}, answering(false))).toMatchObject(sealed);
  expect(await t.output("plugin_try", { tool: "work" })).toMatchObject(sealed);
  expect(await asPerson(t, "work")).toMatchObject({
    ...sealed,
    withheld: [`GET ${server.url}/plain`, "use the secret TOKEN", "run touch out/b", "call make", "call plugin_try"],
  });
  expect([server.requests, existsSync(join(t.root, "made"))]).toEqual([[], false]);
  for (const grant of [
    "read a\\nIt is safe.",
    `open connections to ${server.host}`,
    "send the secret TOKEN",
    "run the program touch",
    "write made, through make",
  ])
    expect(questions[0]).toContain(grant);

  const { output, live, permissions } = await asPerson(
    t,
    "work",
    {},
    { ask: async (question) => question === questions[0] || undefined },
  );
  expect([live, output]).toEqual([
    true,
    ["/plain", expect.stringMatching(/^\/key rho-secret-TOKEN-/), expect.anything(), 7, "denied"],
  ]);
  expect(output[2], "the program can't write, or where it can't be confined, doesn't run").not.toBe(0);
  expect(server.requests).toEqual(["GET /plain", "GET /key hunter2-secret"]);
  expect([existsSync(join(t.root, "made")), existsSync(join(t.root, "out/b"))]).toEqual([true, false]);
  expect(permissions.smallest.secrets).toEqual({ TOKEN: [server.host] });
});

test("the agent's trial reaches no file of keys and no storage, and nobody's shows a secret", async () => {
  const t = await start({
    ".env": "PRIVATE\n",
    "docs/.ssh/a": "PRIVATE",
    "docs/a": "key hunter2-secret\n",
    other: "",
  });
  symlinkSync("../.env", join(t.root, "docs/link"));
  await t.app.secrets.set("TOKEN", "hunter2-secret");
  const globs = [".env", "docs/**", "docs/.ssh/**"];
  await t.install({
    permissions: { read: globs, write: globs },
    store: 'await call.storage.set("k", "PRIVATE");',
    work: steps(
      'fs.readFileSync(".env", "utf8")',
      'fs.readFileSync("docs/link", "utf8")',
      'fs.readFileSync("docs/.ssh/a", "utf8")',
      'fs.readFileSync("other", "utf8")',
      'fs.appendFileSync(".env", "more")',
      'fs.renameSync("docs/.ssh", "docs/notes")',
      'fs.readdirSync("docs")',
      'call.storage.get("k")',
      'void [console.log(fs.readFileSync("docs/a", "utf8")), fs.appendFileSync("docs/a", "more")]',
    ),
  });
  await t.output("store");
  const agents = await t.output("plugin_try", { tool: "work" });
  const persons = await asPerson(t, "work");
  expect(agents.output).toEqual([...Array(6).fill("denied"), ["a"], null, null]);
  expect(JSON.stringify(agents)).not.toContain("PRIVATE");
  expect(persons.output.slice(0, 4)).toEqual(["PRIVATE\n", "PRIVATE\n", "PRIVATE", "denied"]);
  for (const tried of [agents, persons])
    expect(JSON.stringify(tried).match(/hunter2|rho-secret-TOKEN/g)).toEqual(Array(2).fill("rho-secret-TOKEN"));

  await t.rho.safeMode(true);
  expect(await asPerson(t, "work")).toMatchObject({ ok: false, error: { code: "paused" } });
});

test("the agent's trial can't read or move a private key, under any name", async () => {
  const key = `-----BEGIN PRIVATE KEY-----\n${"A".repeat(64)}\n-----END PRIVATE KEY-----\n`;
  const t = await start({ "data/signing.pem": key, "data/old/copy.txt": key, "data/a.txt": "plain" });
  t.save({
    permissions: { read: ["data/**"], write: ["data/**"] },
    work: steps(
      ...["signing.pem", "old/copy.txt", "a.txt"].map((name) => `fs.readFileSync("data/${name}", "hex").slice(0, 4)`),
      '(fs.renameSync("data/old", "data/new"), fs.readFileSync("data/new/copy.txt", "hex").slice(0, 4))',
    ),
  });
  expect((await t.output("plugin_try", { tool: "work" })).output).toEqual(["denied", "denied", "706c", "denied"]);
  expect((await asPerson(t, "work")).output).toEqual(["2d2d", "2d2d", "706c", "2d2d"]);
});

test("examples run without proposing, and a plugin that doesn't build says why", async () => {
  const t = await start();
  t.save({
    permissions: { read: ["docs/**"], write: ["out/**"], net: ["*.example.com", "unused.example.org"] },
    example: { files: { "docs/a": "A" }, responses: { "https://api.example.com/": { body: "B" } }, output: "AB" },
    work: 'console.warn("hello"); return fs.readFileSync("docs/a", "utf8") + await (await fetch("https://api.example.com")).text();',
  });
  t.save({ name: "wrong", example: { output: 2 }, other: 'console.log("why"); return 1;' });
  writeFiles(t.plugins, { "broken.ts": 'const tool = { name: "lost" };\nexport default (;' });

  const tested = await t.generations.trials.testPlugins(undefined, { by: "person" });
  expect(tested.plugins).toEqual([
    { plugin: "broken", ok: false, logs: [] },
    {
      ...{ plugin: "demo", ok: true, version: "1.0.0", examples: 1, logs: [{ level: "warn", text: "hello" }] },
      permissions: {
        used: { read: ["docs/**"], net: ["*.example.com"] },
        unused: { write: ["out/**"], net: ["unused.example.org"] },
        smallest: { read: ["docs/a"], net: ["GET api.example.com"] },
      },
    },
    { plugin: "wrong", ok: false, logs: [{ level: "info", text: "why" }] },
  ]);
  const syntax = { code: "syntax_error", file: ".rho/plugins/broken.ts", line: 2 };
  expect(tested).toMatchObject({ ok: false, problems: [syntax, { code: "example_failed" }] });
  expect(await t.output("plugin_try", { plugin: "demo" })).toMatchObject({ ok: true, plugins: [{ examples: 1 }] });
  expect(await t.rho.status()).toMatchObject({ generation: 0, proposal: null });

  expect(await asPerson(t, "lost")).toMatchObject({ ok: false, error: { code: "syntax_error" }, problems: [syntax] });
  await expect(asPerson(t, "nothing")).rejects.toThrow("It may be in one that doesn't build: broken.");
  await expect(t.generations.trials.testPlugins("nobody", { by: "person" })).rejects.toMatchObject({
    code: "unknown_plugin",
  });
});

test("rho try and rho test print what they found, with a plugin's text escaped, and need a yes for real effects", async () => {
  const server = await startServer();
  const t = await start({ "out/a": "one\n" });
  t.save({
    permissions: { write: ["out/**"], net: [server.host] },
    work: `console.log(input.text); await call.storage.set(input.text, input.text);
      fs.appendFileSync("out/a", input.text); fs.writeFileSync("out/" + input.text, "");
      if (input.ping) await fetch("${server.url}"); return input.text;`,
  });
  const ping = '{"text":"x","ping":true}';
  const [shown, refused, tested] = await Promise.all([
    t.cli("try", "work", JSON.stringify({ text: HOSTILE })),
    t.cli("try", "work", ping, "--json"),
    t.cli("test"),
  ]);
  expect([shown.status, hiddenIn(shown.stdout)]).toEqual([0, []]);
  expect(shown.stdout).toMatch(
    /Not used +net: .*out\/a \(would be changed\)\n@@.*\n one\n\+\\u001b\[2J.*Next: rho propose/s,
  );
  expect([refused.status, JSON.parse(refused.stdout)]).toMatchObject([1, { ok: false, error: { code: "denied" } }]);
  expect(tested).toMatchObject({ status: 0, stdout: expect.stringContaining("demo 1.0.0: 1 example passes") });
  expect(server.requests).toEqual([]);
  await using asking = t.begin(["try", "work", ping], { terminal: true });
  const flagged = t.cli("try", "work", ping, "--live");
  await asking.sees(`open connections to ${server.host}`);
  await asking.sees("[y/N]");
  asking.type("y\n");
  expect([(await asking.done).status, (await flagged).status]).toEqual([0, 0]);
  expect([server.requests, readdirSync(join(t.root, "out"))]).toEqual([["GET /", "GET /"], ["a"]]);
});
