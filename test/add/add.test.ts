import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openApp } from "../support/app.ts";
import { plugin } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { commit, filesIn, withRegistry } from "./support.ts";

const { registry, newProject } = await withRegistry();

async function openAdder(at) {
  const app = await openApp({ cwd: at.root, home: at.home });
  const add = (source, options = {}) => app.plugins.add(source, { ...options, signal: new AbortController().signal });
  return { add, [Symbol.asyncDispose]: () => app.close() };
}

test("a git URL and a package are copied and proposed, and neither a script nor a policy acts", async () => {
  using at = newProject();
  fs.rmSync(join(at.root, ".rho"), { recursive: true });
  at.env.TMPDIR = join(at.base, "tmp");
  fs.mkdirSync(at.env.TMPDIR);
  const marker = join(at.base, "ran");
  const id = commit(join(at.base, "rho-hello"), { "index.ts": plugin("hello", 'return "from git";') });
  const scripts = Object.fromEntries(["preinstall", "postinstall", "prepare"].map((name) => [name, `touch ${marker}`]));
  registry.publish({ name: "rho-bye", scripts }, { "index.js": plugin("bye", "return 2;") });
  await at.cli("policy", "all");

  const url = `file://${at.base}/rho-hello`;
  const { status, stdout } = await at.cli("add", url);
  expect([status, stdout]).toEqual([0, expect.stringMatching(/^✓ Copied hello from .*\nNext: rho approve/s)]);
  const result = await at.json("add", "rho-bye");
  const files = [".rho/plugins/bye/index.js", ".rho/plugins/bye/package.json"];
  expect(result).toEqual({
    added: { plugin: "bye", source: "npm:rho-bye@1.0.0", files, saved: null },
    proposal: { generation: 1, digest: expect.any(String) },
    problems: [],
    held: [],
  });
  await at.approve(result);
  expect(await at.json("call", "hello")).toEqual({ ok: true, output: "from git" });
  const { events } = await at.json("audit", "--type", "plugin.added");
  expect(events.map(({ source }) => source)).toEqual([`${url}#${id}`, "npm:rho-bye@1.0.0"]);
  const leftOver = fs.readdirSync(at.env.TMPDIR).filter((name) => name.startsWith("rho-add"));
  expect([fs.existsSync(marker), leftOver, fs.readdirSync(at.plugins)]).toEqual([false, [], ["bye", "hello"]]);
});

test("a plugin that differs is replaced only with --force, and is saved whole", async () => {
  const source = plugin("hello", "return 1;");
  using at = newProject({ "vendor/x/index.ts": source, "vendor/x/a.md": "A\n", "vendor/hello.js": source });
  await using rho = await openAdder(at);
  await rho.add("vendor/x");
  at.save("hello/a.md", "\ufeffA\r\n");
  expect((await rho.add("vendor/x/index.ts")).added).toMatchObject({ files: [], saved: null });

  writeFiles(at.plugins, { "hello/a.md": "Mine", "hello/a.test.ts": "", "hello/b.ts": "" });
  const mine = filesIn(at.plugins);
  const message = expect.stringContaining("differs in .rho/plugins/hello/a.md, .rho/plugins/hello/b.ts.");
  await expect(rho.add("vendor/x")).rejects.toMatchObject({ code: "already_exists", message });
  await expect(rho.add("vendor/hello.js")).rejects.toMatchObject({ code: "already_exists" });
  expect(filesIn(at.plugins)).toEqual(mine);

  const { added, problems } = await rho.add("vendor/hello.js", { force: true });
  expect([problems, fs.readdirSync(at.plugins)]).toEqual([[], ["_saved", "hello.js"]]);
  expect(filesIn(join(at.root, added.saved))).toEqual(mine);
  expect(fs.readFileSync(join(at.root, added.saved, "hello/a.md"), "utf8")).toBe("Mine");
});

test("what is refused leaves the folder as it was, even with --force", async () => {
  const source = plugin("hello", "return 1;");
  using at = newProject({ "bad/index.ts": source, "bad/a.txt": Buffer.of(0xff), ".rho/plugins/hello.ts": source });
  fs.symlinkSync("bad", join(at.root, "link"));
  await using rho = await openAdder(at);
  for (const [given, words] of Object.entries({ bad: "hello/a.txt: This file is not UTF-8", link: "symbolic link" })) {
    const message = expect.stringContaining(words);
    await expect(rho.add(given, { force: true })).rejects.toMatchObject({ code: "unreadable", message });
  }
  expect(fs.readdirSync(at.plugins)).toEqual(["hello.ts"]);
});

test("a requirement that is missing, conflicting or circular is explained", async () => {
  const needing = (name, requires, version = "1.0.0") =>
    plugin(name, "return 1;", { version, fields: `requires: ${JSON.stringify(requires)},` });
  using at = newProject({
    "a.ts": needing("a", { b: "^2" }),
    "old/b.ts": needing("b", {}),
    "circle/b.ts": needing("b", { a: "*" }, "2.0.0"),
    "new/b.ts": needing("b", {}, "2.0.0"),
  });
  const { status, stdout } = await at.cli("add", "a.ts");
  expect([status, stdout]).toEqual([1, expect.stringContaining('"a" requires "b" ^2, which is not there.')]);
  await using rho = await openAdder(at);
  const said = async (source) => (await rho.add(source, { force: true })).problems.map(({ message }) => message).join();
  expect(await said("old")).toContain('"a" requires "b" ^2, and it is at 1.0.0.');
  expect(await said("circle")).toContain("a → b → a");
  expect(await said("new")).toBe("");
});

test("a source's words reach the terminal escaped", async () => {
  using at = newProject({ "two/a.ts": plugin("a\u001b[2J", ""), "two/b.ts": plugin("b", "") });
  const { status, stderr } = await at.cli("add", "two");
  expect([status, stderr]).toEqual([1, expect.stringContaining("holds a\\u001b[2J, b. Pick one with --name")]);
  expect((await at.cli("add", "--force")).status).toBe(2);
});
