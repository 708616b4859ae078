import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { toRunnable } from "../../sandbox/build.ts";
import { writeFiles } from "../support/scratch.ts";
import { CASES, HELPERS } from "./module-cases.ts";
import { LINE, plugin, problem, startCompilerWithRegistry, withPackages } from "./support.ts";

const { registry, accepted, refused, call, callBuild, base, root } = await startCompilerWithRegistry();

describe("a package gives what it gives in Node", async () => {
  const cases = Object.keys(CASES).map((title, index) => ({ title, name: `case-${index}` }));
  const packages = [...Object.entries(HELPERS), ...cases.map(({ title, name }) => [name, CASES[title]])];
  for (const [name, [manifest, files]] of packages) {
    registry.publish({ name, ...manifest }, files);
    writeFiles(join(base, "node_modules", name), { "package.json": JSON.stringify({ name, ...manifest }), ...files });
  }
  const run = `const { default: value } = await import(name); return typeof value === "function" ? value() : value;`;
  const script = `const run = async (name) => { ${run} };
    console.log(JSON.stringify(await Promise.all(${JSON.stringify(cases.map(({ name }) => name))}.map(run))));`;
  const inNode = JSON.parse(
    execFileSync(process.execPath, ["--no-warnings", "-e", script], { cwd: base, encoding: "utf8" }),
  );
  const parts = { parameters: "Type.Any({ type: 'object' })", body: `const { name = "path" } = input; ${run}` };
  const dependencies = Object.fromEntries(cases.map(({ name }) => [name, "1"]));
  const build = await accepted(withPackages(dependencies, { ...parts, examples: '{ input: { name: "case-0" } }' }));

  test.each(cases)("$title", async ({ name }) => {
    expect(await callBuild(build, { name })).toMatchObject({ ok: true, output: inNode[Number(name.slice(5))] });
  });
});

test("a call fails if a package missed settings that exist, however the package takes it", async () => {
  const finder = `const { existsSync } = require("fs");
    let found;
    module.exports = (isStrict) => {
      found ??= ["package.json", ".env", "../.finderrc", ".finderrc", "finder.config.js"].filter((path) => existsSync(path));
      if (isStrict) throw new Error("No settings.");
      return found;
    };`;
  registry.publish(
    { name: "finder" },
    { "index.js": finder, "index.d.ts": "export default function (is: unknown): string[];" },
  );
  const parts = {
    top: 'import find from "finder";',
    fields: 'permissions: { read: ["src/**"] },',
    parameters: "Type.Object({ isStrict: Type.Optional(Type.Boolean()) })",
    body: "return find(input.isStrict);",
  };
  const build = await accepted(withPackages({ finder: "1" }, parts));
  writeFiles(root, { ".finderrc": "", "finder.config.js": "", ".env": "" });
  const message = expect.stringContaining('Add ".finderrc", "finder.config.js" to permissions.read');
  for (const input of [{}, {}, { isStrict: true }])
    expect(await callBuild(build, input)).toMatchObject({ blame: "none", error: { code: "denied", message } });
  for (const name of [".finderrc", "finder.config.js"]) rmSync(join(root, name));
  expect(await callBuild(build)).toMatchObject({ output: [] });
  rmSync(join(root, ".env"));
});

describe("the plugin's own folder", () => {
  test("is readable, byte for byte, with no permission and while it loads, and can't be written", async () => {
    const top = `import fs from "node:fs"; import { here } from "./lib/here.ts"; const bytes = [...fs.readFileSync(new URL("a.wasm", import.meta.url))];`;
    const body = `const template = fs.readFileSync(here + "/../page.hbs", "utf8");
      return [bytes, template, fs.readdirSync(import.meta.dirname), await fs.promises.rm(import.meta.filename).catch((e) => e.code)];`;
    const output = [[0, 97, 255], "a\r\nb", ["a.wasm", "index.ts", "lib", "page.hbs"], "EROFS"];
    await accepted({
      "demo/index.ts": plugin({
        top,
        body,
        examples: JSON.stringify({ output }),
        fields: 'permissions: { write: ["out"] },',
      }),
      "demo/lib/here.ts": "export const here = __dirname;",
      "demo/a.wasm": Buffer.from([0, 97, 255]),
      "demo/page.hbs": "a\r\nb",
      "demo/.env": "KEY=1",
      "demo/page.hbs~": "left by an editor",
    });
  });

  test("has modules that load by a computed path, and share those that are bundled", async () => {
    const top = 'import { seen } from "./state.ts"; import load from "./lib/load.cjs";';
    const body = `for (const name of ["a", "b.js"]) await import(\`./commands/\${name}\`); return [seen, load("c")];`;
    await accepted({
      "demo/index.ts": plugin({ top, body, examples: '{ output: [["a", "b"], 3] }' }),
      "demo/state.ts": "export const seen: string[] = [];",
      "demo/commands/a.ts":
        'import { ToolError } from "rho:plugin"; import { seen } from "../state.ts"; seen.push(new ToolError("a").message as string);',
      "demo/commands/b.ts": 'import { seen } from "../state.js"; seen.push("b");',
      "demo/lib/load.cjs": 'module.exports = (name) => require("./" + name + ".json");',
      "demo/lib/c.json": "3",
    });
  });
});

test("a module of the project loads at run time under the read permission, and afresh for each call", async () => {
  registry.publish({ name: "listed" }, { "index.js": "module.exports = 10;" });
  const config = (n) => `import ten from "listed"; import one from "own"; export default ten + one + (${n} as number);`;
  writeFiles(root, { "config/a.ts": config(1), "node_modules/own/index.js": "module.exports = 100;", "b.js": "" });
  const build = await accepted(
    withPackages(
      { listed: "1" },
      {
        fields: 'permissions: { read: ["config/**", "node_modules/**"] },',
        parameters: "Type.Object({ file: Type.Optional(Type.String()) })",
        body: 'return input.file ? (await import(process.cwd() + "/" + input.file)).default : 0;',
      },
    ),
  );
  expect(await callBuild(build, { file: "config/a.ts" })).toMatchObject({ output: 111 });
  writeFiles(root, { "config/a.ts": config(2) });
  expect(await callBuild(build, { file: "config/a.ts" })).toMatchObject({ output: 112 });
  expect(await callBuild(build, { file: "b.js" })).toMatchObject({ error: { code: "denied" } });
});

describe("an import of the project's code at run time", async () => {
  const parts = {
    fields: 'permissions: { read: ["app/**", "ex/**", "node_modules/**"] },',
    parameters: "Type.Object({ file: Type.Optional(Type.String()) })",
    body: 'return input.file ? (await import(process.cwd() + "/ex/" + input.file)).a : 0;',
  };
  const build = await accepted({ "demo.ts": plugin(parts) });
  const load = (file, code) => {
    writeFiles(root, {
      "app/index.ts": 'export * from "./values.js"; export { Shape } from "./types";',
      "app/values.ts": "export const a = 1;",
      "app/types.ts": "export interface Shape {}",
      "app/only.d.ts": "export type Only = 1;",
      "node_modules/fast/index.js": 'try { require("./a.node"); } catch { throw new Error("Reinstall."); }',
      "node_modules/fast/a.node": "",
      [`ex/${file}`]: code,
    });
    return callBuild(build, { file });
  };

  test.each([
    ["folder.ts", 'export { a } from "../app";'],
    ["plain.tsx", "export const a: number = 1;"],
    ["types.ts", 'import { a as b, Shape } from "../app/"; export const a: Shape = b;'],
    ["declared.ts", 'import { Only } from "../app/only";\n/** An Only. */\nexport const a: Only = 1;'],
  ])("loads %s", async (file, code) => {
    expect(await load(file, code)).toMatchObject({ output: 1 });
  });

  test("compiles enums and parameter properties, or says what does", async () => {
    const code = "enum E { A = 1 } class C { constructor(public n: E) {} } export const a = new C(E.A).n;";
    const { output, error } = await load("enum.ts", code);
    if (process.versions.node.startsWith("24.")) expect(output).toBe(1);
    else expect(output ?? error.message).toSatisfy((got) => got === 1 || got.includes("by a fixed path"));
  });

  test.each([
    ["jsx.tsx", "export const a = <b>c</b>;", /JSX is not compiled at run time/],
    ["alias.ts", 'import "@/app";', /tsconfig.json don't apply/],
    ["no-file.ts", 'import "../app/none";', /Cannot find module '..\/app\/none'/],
    ["no-package.js", 'import "none";', /Cannot find package 'none'.* Install it/],
    ["addon.js", 'import "fast";', /Reinstall.\nfast tried to load its native addon.*permissions.exec/],
  ])("explains %s, and doesn't blame permissions.read", async (file, code, message) => {
    const { error } = await load(file, code);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain("permissions.read");
  });
});

describe("the limits hold for code that is loaded late", async () => {
  const files = {
    "index.js": "",
    "loops.mjs": "for (;;);",
    "grows.cjs": "const all = []; for (;;) all.push(new Array(1e6).fill(1));",
    "imports.mjs":
      'for (let n = 0; ; n++) await import("data:text/javascript,export default `" + "x".repeat(1e5) + n + "`");',
  };
  registry.publish({ name: "runaway" }, files);
  const build = await accepted(
    withPackages(
      { runaway: "1" },
      {
        parameters: "Type.Object({ file: Type.Optional(Type.String()) })",
        body: 'if (input.file) await import("runaway/" + input.file);',
      },
    ),
  );

  test.each([
    ["loops.mjs", "timeout", 200],
    ["grows.cjs", "memory", 10_000],
    ["imports.mjs", "memory", 10_000],
  ])("%s", async (file, code, timeoutMs) => {
    const declaration = { ...build.declaration, limits: { timeoutMs, memoryMb: 32 } };
    expect(await call({ ...toRunnable(build), declaration }, { input: { file } })).toMatchObject({ error: { code } });
  });
});

test("an error in a package that is loaded late has the line of the import", async () => {
  registry.publish({ name: "fails", type: "module" }, { "index.js": 'await 0; throw new Error("inside");' });
  expect(await refused(withPackages({ fails: "1" }, { body: 'await import("fails");' }))).toEqual([
    problem("example_failed", "demo/index.ts", LINE.body, "inside"),
  ]);
});
