import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createRho } from "../../app/index.ts";
import { plugin, startRho } from "../support/rho.ts";

test("every example of the guide compiles, and passes its own examples", async () => {
  await using rho = await startRho();
  const { output: guide } = await rho.call("plugin_guide");
  const examples = [...guide.matchAll(/```ts\n(.*?)```/gs)].map(([, source]) => source);
  expect(examples).toHaveLength(4);
  for (const content of examples)
    await rho.call("plugin_write", { path: `${/name: "(.+?)"/.exec(content)[1]}.ts`, content });
  const { output } = await rho.call("plugin_propose");
  expect(output.problems).toEqual([]);
  expect(output.waiting.map(({ plugin }) => plugin)).toEqual(["stars", "guard", "line-count", "builds"]);
  expect(output.waiting.map(({ level }) => level)).toEqual(["check", "check", "check", "unproven"]);
});

test("no authoring tool approves", async () => {
  await using rho = await startRho();
  rho.save("p.ts", plugin("p", "return 1;"));
  await rho.call("plugin_propose");
  const { digest } = await rho.review();
  for (const { name } of (await rho.tools()).tools) {
    expect((await rho.call(name, { digest, approve: true })).error.code).toBe("invalid_input");
  }
  expect((await rho.call("plugin_wait", { seconds: 0 })).output).toMatchObject({
    decided: false,
    plugins: [{ name: "p", source: "waiting for a person" }],
  });
  expect((await rho.status()).generation).toBe(0);
});

test("files are written, listed, read, edited and deleted, by either form of path", async () => {
  await using rho = await startRho();
  const file = join(rho.plugins, "p/index.ts");
  await rho.call("plugin_write", { path: "p/index.ts", content: "\uFEFFone\r\ntwo\r\ntwo\r\n" });
  expect((await rho.call("plugin_list")).output.plugins).toEqual([
    { name: "p", files: ["p/index.ts"], source: "not proposed" },
  ]);
  expect((await rho.call("plugin_read", { path: ".rho/plugins/p/index.ts" })).output).toBe("one\ntwo\ntwo\n");
  const edit = (old, text) => rho.call("plugin_edit", { path: "p/index.ts", old, new: text });
  expect((await edit("two", "")).error.message).toContain("2 times");
  expect((await edit("three", "")).error.message).toContain("doesn't hold");
  await edit("one\ntwo", "$&\n2");
  expect(readFileSync(file, "utf8")).toBe("\uFEFF$&\r\n2\r\ntwo\r\n");
  await Promise.all([edit("2", "3"), edit("two", "four")]);
  expect(readFileSync(file, "utf8")).toBe("\uFEFF$&\r\n3\r\nfour\r\n");
  expect((await rho.call("plugin_delete", { path: "p" })).ok).toBe(true);
  expect(existsSync(file)).toBe(false);
  expect((await rho.call("plugin_read", { path: "p.ts" })).error).toMatchObject({
    code: "tool_error",
    message: expect.stringContaining("There is no p.ts"),
  });
});

test("they reach nothing but the plugins' sources", async () => {
  await using rho = await startRho({ "src/a.ts": "mine" });
  symlinkSync(join(rho.root, "src"), join(rho.plugins, "linked"));
  symlinkSync(join(rho.root, "src/a.ts"), join(rho.plugins, "link.ts"));
  const paths = [
    "../../src/a.ts",
    join(rho.root, "src/a.ts"),
    join(rho.home, "settings.json"),
    "linked/a.ts",
    "link.ts",
    "",
    ".",
    "..",
    ".rho/plugins",
    "p/.npmrc",
    "p/node_modules/x.js",
    "p/run.sh",
    "a\0.ts",
  ];
  for (const path of paths) {
    for (const [tool, more] of [
      ["read"],
      ["write", { content: "x" }],
      ["edit", { old: "mine", new: "x" }],
      ["delete"],
    ]) {
      expect((await rho.call(`plugin_${tool}`, { path, ...more })).error?.code, `${tool} ${path}`).toBe("denied");
    }
  }
  expect(readFileSync(join(rho.root, "src/a.ts"), "utf8")).toBe("mine");

  await using inHome = await createRho({ cwd: rho.root, home: join(rho.root, ".rho") });
  expect((await inHome.call("plugin_write", { path: "p.ts", content: "" })).error.code).toBe("denied");
});

test("a replay shows the agent each difference, but not in a call that read a file of keys", async () => {
  await using rho = await startRho({ ".env": "KEY=hunter2\nUSER=ada", "open.txt": "for all" });
  const parts = { fields: 'permissions: { read: [".env", "*.txt"] },', top: 'import { readFileSync } from "node:fs";' };
  await rho.install("p", "return readFileSync(input.path).length;", parts);
  for (const path of [".env", "open.txt"]) await rho.call("p", { path });
  rho.save("p.ts", plugin("p", 'return readFileSync(input.path, "utf8");', parts));
  const { replay } = (await rho.call("plugin_propose")).output.waiting[0];
  expect(replay).toMatchObject({ same: 0, different: 2 });
  expect(JSON.stringify(replay)).toContain("for all");
  expect(JSON.stringify(replay)).not.toMatch(/hunter2|USER=ada/);
  expect(JSON.stringify(await rho.review())).toMatch(/KEY=rho-secret-KEY.*USER=ada/);
});
