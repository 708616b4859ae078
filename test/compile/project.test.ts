import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { Compiler } from "../../sandbox/compile/compiler.ts";
import { MAX_IMPORTED } from "../../sandbox/compile/project/disk.ts";
import { findSpecifiers } from "../../sandbox/compile/project/specifiers.ts";
import { snapshotFolder } from "../../sandbox/compile/snapshot.ts";
import { eventually, plugin as livePlugin, startRho } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { LINE, plugin, problem, startCompiler } from "./support.ts";

const box = startCompiler();
const json = JSON.stringify;

beforeEach(() => {
  for (const name of readdirSync(box.root)) rmSync(join(box.root, name), { recursive: true });
  mkdirSync(box.plugins, { recursive: true });
});

function link(root, path, target) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  symlinkSync(target, join(root, path));
}

const snapshot = (bounds = box.sandbox.bounds) => snapshotFolder(box.plugins, bounds).get("demo");

const MONOREPO = {
  "package.json": json({ workspaces: ["packages/*"], imports: { "#config": "./src/config.json" } }),
  "tsconfig.json": '\uFEFF{ /* as Vite writes it */ "files": [], "references": [{ "path": "./tsconfig.app.json" }], }',
  "tsconfig.base.json": json({ compilerOptions: { paths: { "@/*": ["./src/*"] }, experimentalDecorators: true } }),
  "tsconfig.app.json": json({
    extends: "./tsconfig.base.json",
    compilerOptions: { jsx: "react-jsx", jsxImportSource: "tiny-jsx" },
    include: ["src"],
  }),
  "src/config.json": json({ port: 80 }),
  "src/router/index.ts": `import type { Route } from "../types.js";\r
    import { pad } from "pad"; import { View } from "@/view";\r
    const loose: string = 1 as number; // An error by any rules, in a file that is not the plugin's.
    const tag = (target: object, key: string) => { Object.assign(target, { tagged: key }); };
    class Decorated { @tag method() {} }
    export const route = (path: string): Route => ({ path: pad(path), view: View(), tagged: (new Decorated() as any).tagged });`,
  "src/types.ts": "export interface Route { path: string; view: unknown; tagged: string }",
  "src/view.tsx": `export const View = (): unknown => <b title="it's">don't import "nothing"</b>;`,
  "src/legacy.js": `let optional; try { optional = require("absent"); } catch (error) { optional = error.code; }
    exports.optional = optional;
    exports.beside = () => require("fs").readFileSync(require("path").join(__dirname, "config.json"), "utf8");`,
  "packages/linked/package.json": json({ name: "@acme/linked", exports: { "./*": { import: "./dist/*.js" } } }),
  "packages/linked/dist/sum.js": "export const sum = (a, b) => a + b;",
  "packages/linked/dist/sum.d.ts": "export declare const sum: (a: number, b: number) => number;",
  "packages/unlinked/package.json": json({ name: "unlinked", main: "src/index.ts" }),
  "packages/unlinked/src/index.ts": 'export default "not installed yet";',
  "node_modules/.store/node_modules/pad/package.json": json({ version: "1.2.3", dependencies: { fill: "1" } }),
  "node_modules/.store/node_modules/pad/index.js": 'exports.pad = (text) => require("fill") + text;',
  "node_modules/.store/node_modules/fill/package.json": json({ version: "1.0.0" }),
  "node_modules/.store/node_modules/fill/index.js": 'module.exports = "..";',
  "node_modules/tiny-jsx/package.json": json({ version: "1.0.0" }),
  "node_modules/tiny-jsx/jsx-runtime.js": "exports.jsx = (tag, props) => [tag, props.title];",
};
const IMPORTS = `import { route } from "@/router"; import config from "#config"; import { sum } from "@acme/linked/sum"; import unlinked from "unlinked"; import { pad } from "pad"; import legacy from "../../src/legacy"; import { shared } from "./_shared.ts";`;

function writeMonorepo() {
  writeFiles(box.root, MONOREPO);
  link(box.root, "node_modules/@acme/linked", "../../packages/linked");
  link(box.root, "node_modules/pad", ".store/node_modules/pad");
  return { "_shared.ts": "export const shared = 7;" };
}

test("a plugin imports the project's code by paths, aliases and workspaces, with the packages that it has installed", async () => {
  const body =
    'return [route("/a"), config, sum(1, 2), unlinked, pad("x"), legacy.optional, shared, input.go && legacy.beside()];';
  const parts = {
    top: IMPORTS,
    body,
    fields: 'permissions: { read: ["src/*.json"] },',
    parameters: '{ type: "object" }',
  };
  const build = await box.accepted({ ...writeMonorepo(), "demo.ts": plugin({ ...parts, examples: "{ input: {} }" }) });
  const routed = { path: "../a", view: ["b", "it's"], tagged: "method" };
  const expected = [routed, { port: 80 }, 3, "not installed yet", "..x", "MODULE_NOT_FOUND", 7, '{"port":80}'];
  expect((await box.callBuild(build, { go: true })).output).toEqual(expected);
  // A file that only lends its types is no part of the build, so editing it proposes nothing.
  expect(Object.keys(build.sources)).not.toContain("../../src/types.ts");

  // The stored sources are enough to build it again.
  for (const name of ["tsconfig.json", "package.json", "packages", "src/router"])
    rmSync(join(box.root, name), { recursive: true });
  await using compiler = new Compiler(box.sandbox);
  const again = await compiler.compile({ name: "demo", sources: build.sources, sourceHash: build.sourceHash });
  expect(again.build?.id).toBe(build.id);
});

test("each file is compiled by its own tsconfig.json, and keeps its lines", async () => {
  const app = (factory) => ({
    [`${factory}/tsconfig.json`]: json({ compilerOptions: { jsx: "react", jsxFactory: factory } }),
    [`${factory}/app.tsx`]: `type Unused = 1;\n\nconst ${factory} = () => "${factory}";\nexport default <b />;\nexport const fail = () => { throw new Error("here"); };`,
  });
  writeFiles(box.root, { ...app("one"), ...app("two") });
  const top = 'import one from "../../one/app"; import two, { fail } from "../../two/app";';
  const build = await box.accepted(plugin({ top, body: "return [one, two];" }));
  expect((await box.callBuild(build)).output).toEqual(["one", "two"]);
  expect(await box.refused(plugin({ top: `${top} fail();` }))).toEqual([
    problem("load_failed", "../../two/app.tsx", 5, "here"),
  ]);
});

test("the project's types check the plugin's use of its code", async () => {
  const body = 'sum("1", 2);\nreturn route("/a").missing;';
  expect(await box.refused({ ...writeMonorepo(), "demo.ts": plugin({ top: IMPORTS, body }) })).toEqual([
    problem("type_error", "demo.ts", LINE.body, "'string' is not assignable"),
    problem("type_error", "demo.ts", LINE.body + 1, "'missing' does not exist on type 'Route'"),
  ]);
});

test("an import that can't be followed says why, at its line, and shows nothing of the file", async () => {
  writeFiles(box.base, {
    "outside.json": '"PLANTED"',
    "elsewhere/package.json": "{}",
    "elsewhere/index.js": "PLANTED",
  });
  writeFiles(box.root, {
    ".env.json": '"PLANTED"',
    ".aws/keys.json": '"PLANTED"',
    "key.pem": "PLANTED",
    "config/secrets.yaml": "PLANTED",
    "service-account.json": '"PLANTED"',
    "cloud.json": json({ private_key: `-----BEGIN PRIVATE KEY-----\n${"PLANTED".repeat(9)}` }),
    "latin.ts": Buffer.from("// caf\xe9", "latin1"),
    "huge.json": " ".repeat(MAX_IMPORTED.bytes + 1),
    "package.json": json({ workspaces: ["unbuilt"] }),
    "unbuilt/package.json": json({ name: "unbuilt", main: "dist/index.js" }),
    "node_modules/a/index.js": "",
    "src/needs.ts": '\nimport "uninstalled";',
    "broken/tsconfig.json": json({ extends: "@tsconfig/absent" }),
    "broken/a.ts": 'import "~/b";',
  });
  link(box.root, "innocent.json", ".aws/keys.json");
  link(box.root, "far.json", "../outside.json");
  link(box.root, "node_modules/linked", "../../elsewhere");
  const reasons = {
    "../../.env.json": "where keys are kept",
    "../../.aws/keys": "where keys are kept",
    "../../innocent.json": "where keys are kept",
    "../../far.json": "outside the project",
    "../../../outside.json": "outside the project",
    "../../../absent.json": "outside the project",
    linked: "linked from outside",
    "../../config/secrets.yaml": "where keys are kept",
    "../../service-account": "where keys are kept",
    "../../cloud.json": "where keys are kept",
    "../../key.pem": "is not code, JSON or text",
    "../../latin": "Save it as UTF-8",
    "../../huge.json": "over the limit of 8 MB",
    unbuilt: "unbuilt/dist/index.js, which is not there",
    "../../node_modules/a": "by its name",
    "../../absent": "is not there",
  };
  const refused = async (...paths) => {
    const problems = await box.refused(plugin({ top: paths.map((path) => `import "${path}";`).join("\n") }));
    expect(json(problems)).not.toContain("PLANTED");
    return problems;
  };
  for (const [path, reason] of Object.entries(reasons))
    expect(await refused(path)).toEqual([problem("bad_import", "demo.ts", LINE.top, path, reason)]);
  expect(await refused("../../broken/a", "../../src/needs")).toEqual([
    problem("bad_import", "../../broken/a.ts", 1, "broken/tsconfig.json", "@tsconfig/absent"),
    problem("bad_import", "../../src/needs.ts", 2, "Install its packages"),
  ]);
});

test("rho's own state can't be imported or linked to, even inside the project", () => {
  writeFiles(box.root, {
    "state/credentials.json": "{}",
    ".rho/plugins/demo.ts": 'import "../../state/credentials.json";',
  });
  const bounds = { root: box.root, hidden: [join(box.root, "state")] };
  expect(Object.keys(snapshot(bounds).sources)).toEqual(["demo.ts"]);
  rmSync(join(box.plugins, "demo.ts"));
  link(box.plugins, "demo", "../..");
  expect(snapshot(bounds)).toEqual([problem("unreadable", "demo/state", 1, "outside the project")]);
});

test("a folder that a plugin links to gives its data files, but not its keys", () => {
  writeFiles(box.root, {
    "tools/index.ts": "import.meta.url;",
    "tools/a.wasm": "",
    "tools/a.pem": "",
    "tools/id_rsa": "",
  });
  link(box.plugins, "demo", "../../tools");
  expect(Object.keys(snapshot().sources).sort()).toEqual(["demo/a.wasm", "demo/index.ts"]);
});

test("a folder of the project that an installed package depends on is copied without its keys", async () => {
  writeFiles(box.root, {
    "node_modules/outer/package.json": json({ peerDependencies: { inner: "*" } }),
    "node_modules/outer/index.js": 'exports.list = () => require("fs").readdirSync(require("inner"));',
    "inner/package.json": "{}",
    "inner/index.js": "module.exports = __dirname;",
    "inner/secrets.json": "{}",
  });
  link(box.root, "node_modules/inner", "../inner");
  const parts = { top: 'import { list } from "outer";', body: "return list().sort();", examples: "{ input: {} }" };
  const build = await box.accepted(plugin({ ...parts, parameters: '{ type: "object" }' }));
  expect((await box.callBuild(build, {})).output).toEqual(["index.js", "package.json"]);
});

test("an import is followed past a comment, and a flood of imports is refused", () => {
  writeFiles(box.plugins, { "demo.ts": 'import(// Seldom needed.\n"../../a.env");' });
  writeFiles(box.root, { "a.env.ts": `import "./${".git/".repeat(200_000)}";` });
  expect(Object.keys(snapshot().sources)).toContain("../../a.env.ts");
  writeFiles(box.root, { "a.env.ts": Array.from({ length: 200_000 }, (_, n) => `import "./${n}";`).join("") });
  expect(snapshot()).toMatchObject([{ code: "too_large", message: expect.stringContaining("100,000 paths") }]);
});

test("an import in a comment, a string or a file that nothing imports leaves the sources as they were", () => {
  const files = {
    "demo/index.ts": `// import "../../../a";\nconst text = 'import a from "../../../a"'; Array.from("../../../a");`,
    "demo/script.js": 'import "../../../a";',
  };
  writeFiles(box.root, { "a.ts": "" });
  writeFiles(box.plugins, files);
  expect(snapshot().sources).toEqual(files);
});

test("every form of import is found", () => {
  const code = `import a, { type T } from "a"; export type * from 'b'; import type from "c"; import type { U } from "d"
    const e = await import(/* note */ \`e\`), f = require("f"); export { g } from "g"; import "h"; x.require("no"); /from "no"/`;
  const found = findSpecifiers(code, "a.ts");
  expect(found.map(({ text, start }) => code.slice(start, start + text.length)).join("")).toBe("abcdefgh");
  expect(found.filter(({ isTypeOnly }) => isTypeOnly).map(({ text }) => text)).toEqual(["b", "d"]);
});

test("a linked plugin and the code that it imports are reviewed, reload on a save, and stay put in a restore", async () => {
  const source = livePlugin("greet", "return greeting;", { top: 'import { greeting } from "../src/greeting";' });
  await using rho = await startRho({ "tools/greet.ts": source, "src/greeting.ts": 'export const greeting = "one";' });
  link(rho.plugins, "greet.ts", "../../tools/greet.ts");
  await rho.propose();
  expect((await rho.review()).changes[0].files.map(({ file }) => file)).toEqual([
    ".rho/plugins/greet.ts",
    "src/greeting.ts",
    "(imports)",
  ]);
  await rho.approveAll();

  await using watching = await rho.open({ approve: "all", watch: true });
  const gives = (output) =>
    eventually(async () => expect(await watching.call("greet", {})).toEqual({ ok: true, output }));
  writeFiles(rho.root, { "src/greeting.ts": 'export { greeting } from "./later/text";' });
  writeFiles(rho.root, { "src/later/text.ts": 'export const greeting = "two";' });
  await gives("two");
  writeFiles(rho.root, { "src/later/text.ts": 'export const greeting = "three";' });
  await gives("three");
  writeFiles(rho.root, { "tools/greet.ts": source.replace("return greeting", "return greeting + 4") });
  await gives("three4");
  await watching.close();

  await rho.restore("greet", 1);
  expect(readFileSync(join(rho.root, "tools/greet.ts"), "utf8")).toBe(source);
  expect(readFileSync(join(rho.root, "src/greeting.ts"), "utf8")).toContain("./later/text");
  expect(existsSync(join(rho.plugins, "(imports)"))).toBe(false);
});
