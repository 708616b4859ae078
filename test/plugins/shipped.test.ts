import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { SHIPPED } from "../../generations/add/source.ts";
import { commit, withRegistry } from "../add/support.ts";
import { failure } from "../agent/support.ts";
import { overStdio } from "../mcp/support.ts";
import { writeFiles } from "../support/scratch.ts";

const TOKEN = "a-token-for-the-mock";
const KEY = `ghp_${"a".repeat(36)}`;
const ISSUE = { number: 7, title: "Bug", state: "open", html_url: "u", labels: [], comments: 1, user: null, body: "B" };
const REPLIES = {
  "/repositories/42/issues/9": { ...ISSUE, comments: 0 },
  "/repos/acme/app/issues/7": ISSUE,
  "/repos/acme/app/issues/7/comments?per_page=100": [{ user: { login: "ada" }, body: `It was ${TOKEN}` }],
  "/search/issues?q=repo%3Aacme%2Fapp+is%3Apr+a+%26+b&per_page=20": { total_count: 1, items: [ISSUE] },
};
const github = createServer(({ url, headers }, response) => {
  // GitHub answers like this for a repository that was renamed.
  if (url === "/repos/acme/old/issues/9")
    return response.writeHead(301, { location: "/repositories/42/issues/9" }).end();
  const body = headers.authorization === `Bearer ${TOKEN}` && REPLIES[url];
  response.writeHead(body ? 200 : 502).end(body ? JSON.stringify(body) : "<h1>Bad gateway</h1>");
});
await once(github.listen(0, "127.0.0.1"), "listening");

const { registry, newProject } = await withRegistry();
const at = newProject();
const call = (tool, input = {}) => at.json("call", tool, JSON.stringify(input));
const read = (file) => fs.readFileSync(join(at.root, file), "utf8");
afterAll(() => {
  github.close();
  at[Symbol.dispose]();
});

// Each shipped plugin is compiled unchanged, with its examples. Then one is edited to use another host.
beforeAll(async () => {
  registry.publishInstalled("yaml");
  fs.cpSync(SHIPPED, at.plugins, { recursive: true });
  fs.rmSync(join(at.plugins, "yaml"), { recursive: true });
  expect(await at.json("add", "yaml")).toMatchObject({ added: { source: "rho:yaml" }, problems: [] });
  const host = `127.0.0.1:${github.address().port}`;
  at.save("github.ts", read(".rho/plugins/github.ts").replace("api.github.com", host).replace("https://$", "http://$"));
  await at.approve(await at.json("propose"));
}, 120_000);

test("`rho add` lists them, and keeps the user's edits to one", async () => {
  fs.rmSync(join(at.plugins, "notes.ts"));
  const { plugins } = await at.json("add");
  expect(Object.fromEntries(plugins.map(({ name, inFolder }) => [name, inFolder]))).toEqual({
    "git-history": "same",
    github: "different",
    notes: null,
    "secret-scan": "same",
    "todo-board": "same",
    yaml: "same",
  });
  for (const listed of plugins)
    expect(listed).toMatchObject({
      version: expect.stringMatching(/^1\.\d+\.\d+$/),
      description: expect.stringMatching(/\w/),
    });
  expect(await at.json("add", "github")).toEqual(failure("already_exists", "--force"));
  expect(read(".rho/plugins/github.ts")).toContain("127.0.0.1");
});

test("notes outlive their process, and secret-scan keeps a key out of them", async () => {
  expect(await call("note_save", { title: "tests", text: "Run make" })).toMatchObject({ ok: true });
  expect(await call("note_save", { title: "key", text: `It is\n${KEY}` })).toEqual(failure("vetoed", "GitHub token"));
  expect((await call("note_search")).output).toMatchObject({ total: 1, notes: [{ title: "tests", text: "Run make" }] });
});

test("secret-scan finds a key's place, reads no dot file, and lets the key be taken out", async () => {
  writeFiles(at.root, { "src/é a.ts": `\r\nconst key = "${KEY}";`, ".env": KEY, "big.txt": "x".repeat(1_000_001) });
  fs.symlinkSync("absent", join(at.root, "dangling"));
  expect((await call("secret_scan")).output).toMatchObject({
    stoppedAt: null,
    tooLarge: ["big.txt"],
    findings: [{ file: "src/é a.ts", line: 2, kind: "GitHub token" }],
  });
  const replace = (old_text, new_text) =>
    call("edit", { path: "src/é a.ts", edits: [{ replace: { old_text, new_text } }] });
  expect(await replace("const", KEY)).toEqual(failure("vetoed", "GitHub token"));
  expect(await replace(KEY, "")).toMatchObject({ ok: true });
});

test("yaml changes one value, and leaves every other byte", async () => {
  const text =
    "\ufeff# Settings\r\nid: 12345678901234567891\r\nmode: 0644\r\nsha: 1234e56\r\nweb:\r\n    image: app:1  # Pinned";
  writeFiles(at.root, { "a.yml": text, ".github/ci.yml": "on: [push]" });
  expect(await call("yaml_set", { file: "a.yml", keys: ["web", "image"], value: "app:2" })).toMatchObject({ ok: true });
  expect(read("a.yml")).toBe(text.replace("app:1", "app:2"));
  expect((await call("yaml_get", { file: ".github/ci.yml", keys: ["on", 0] })).output).toEqual({ value: "push" });
});

test("20 calls of yaml_set on one file, at once through two servers, all land", async () => {
  writeFiles(at.root, { "busy.yml": "first: 0\n" });
  await using one = await overStdio(at);
  await using two = await overStdio(at);
  const numbers = [...Array(20).keys()];
  const set = (n) => (n % 2 ? one : two).data("yaml_set", { file: "busy.yml", keys: [`k${n}`], value: n });
  expect(await Promise.all(numbers.map(set))).toMatchObject(numbers.map(() => ({ file: "busy.yml" })));
  expect(read("busy.yml").trim().split("\n").sort()).toEqual(["first: 0", ...numbers.map((n) => `k${n}: ${n}`)].sort());
});

test("yaml takes the one document that can be meant, and refuses what it would misread", async () => {
  const text = "kind: Service\n---\nkind: Pod\nmode: 0644\n";
  writeFiles(at.root, { "two.yml": text, "latin.yml": Buffer.from("# caf\xe9\na: 1\n", "latin1") });
  const set = (keys, value, more = {}) => call("yaml_set", { file: "two.yml", keys, value, ...more });
  expect(await set(["kind"], "Job")).toEqual(failure("tool_error", 'Give "document", from 0 to 1'));
  expect((await set(["mode"], "0755", { asNumber: true })).output).toEqual({ file: "two.yml", document: 1 });
  await set(["kind"], "Job", { document: 1 });
  expect(read("two.yml")).toBe(text.replace("Pod", "Job").replace("0644", "0755"));
  expect(await set(["a"], 2, { file: "latin.yml" })).toEqual(failure("tool_error", "not UTF-8"));
});

test("todo-board's buttons hide a note and bring it back", async () => {
  writeFiles(at.root, { "lib/é.c": "int a;\r\n/* HACK: <b>works</b> */\r\n" });
  const blocks = async () => Object.fromEntries((await call("todo_board")).output.view.map((one) => [one.type, one]));
  const [[kind, place, note, hide]] = (await blocks()).table.rows;
  expect([kind, place, note]).toEqual(["HACK", "lib/é.c:2", "<b>works</b>"]);
  await call(hide.tool, hide.input);
  const { table, button } = await blocks();
  expect(table).toBeUndefined();
  await call(button.tool);
  expect((await blocks()).table.rows).toHaveLength(1);
});

test("git-history reads a real repository", async () => {
  commit(at.root, { "é b.txt": "one\ntwo\n" }, "Start");
  commit(at.root, { "é b.txt": "one\n2\n" }, "Use digits\n\nThey are shorter.");
  expect((await call("git_why", { path: "é b.txt", line: 2 })).output.commits).toMatchObject([
    { author: "Ada", message: "Use digits\n\nThey are shorter." },
    { message: "Start" },
  ]);
  expect((await call("git_hotspots", { limit: 1 })).output).toEqual({ files: [{ path: "é b.txt", commits: 2 }] });
});

test("github sends the token and never sees it, and a server's failure is no crash", async () => {
  await at.begin(["secret", "set", "GITHUB_TOKEN"], { input: TOKEN }).done;
  const [issue, search, failed, moved] = await Promise.all([
    call("github_issue", { repo: "acme/app", number: 7 }),
    call("github_search", { repo: "acme/app", query: "a & b", pullRequests: true }),
    call("github_issue", { repo: "acme/app", number: 8 }),
    call("github_issue", { repo: "acme/old", number: 9 }),
  ]);
  expect(issue.output).toMatchObject({ title: "Bug", comments: [{ author: "ada" }] });
  expect(JSON.stringify(issue)).not.toContain(TOKEN);
  expect(search.output).toMatchObject({ total: 1, results: [{ number: 7 }] });
  expect(failed).toEqual(failure("tool_error", "502"));
  expect(moved.output).toMatchObject({ title: "Bug" });
});
