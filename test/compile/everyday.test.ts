import { expect, test } from "vitest";
import { NO_PERMISSIONS } from "../../sandbox/permissions.ts";
import { giving, plugin, startCompiler } from "./support.ts";

const { accepted, callBuild } = startCompiler();

test("a build keeps what setup registered, in one form", async () => {
  const source = plugin({
    fields: `permissions: { read: ["./src/", "docs/**", "docs/**"], net: ["API.example.com"] }, limits: { memoryMb: 64 }, requires: { rho: "^1" },`,
    setup: 'ctx.gate(["write", "bash"], () => {}); ctx.on("tool.end", ({ ok }) => console.log(ok));',
    parameters: "Type.Object({ n: Type.Optional(Type.Number()) })",
  });
  const build = await accepted(source);
  expect(build.declaration).toEqual({
    writesStorage: false,
    name: "demo",
    version: "1.0.0",
    description: "A demo",
    permissions: { ...NO_PERMISSIONS, read: ["docs/**", "src/**"], net: ["api.example.com"] },
    limits: { timeoutMs: 10_000, memoryMb: 64 },
    requires: { rho: "^1" },
    tools: [
      { name: "probe", description: "Probes", parameters: { type: "object", properties: { n: { type: "number" } } } },
    ],
    gates: [{ tools: ["bash", "write"] }],
    subscriptions: [{ type: "tool.end" }],
    packages: [],
    examples: 1,
  });
  expect((await accepted(`\uFEFF${source.replaceAll("\n", "\r\n")}`)).id).toBe(build.id);
  expect((await accepted(`${source}// A comment`)).id).not.toBe(build.id);
});

test.each(["demo.js", "demo/index.js", "my café.ts", "my café/index.ts", "v1.2.ts"])(
  "%s works, and its crashes are placed",
  async (file) => {
    const name = file.replace(/(\/index)?\.[jt]s$/, "");
    const build = await accepted({
      [file]: plugin({
        name,
        parameters: '{ type: "object" }',
        examples: '{ input: { a: "b" }, output: 1 }',
        body: "return input.a.length;",
      }),
    });
    expect(await callBuild(build)).toMatchObject({ ok: false, place: { file, line: 12 } });
  },
);

test("a CommonJS plugin works", async () => {
  const source = plugin(giving('const path = require("node:path");', 'path.extname("a.b")', ".b"))
    .replace(/import (.*) from (".*");/, "const $1 = require($2);")
    .replace("export default", "module.exports =");
  expect((await accepted({ "demo.js": source })).declaration.examples).toBe(1);
});

test("a folder's files are imported in each usual way, and those that nothing imports are not checked", async () => {
  const top = `import { a } from "./lib/a.js"; import { b } from "./lib"; import c from "./c.cjs"; import { d } from "./d.mjs";
import data from "./data.json" with { type: "json" }; import manifest from "./package.json"; import text from "./my nótes.md"; import type { Pair } from "./types.ts";
const pair: Pair = [1, 2]; const ambient: Ambient = 3;`;
  const expression = '[a, b, c, d, data.e, manifest.name, text.trim(), (await import("./lib/a.ts")).a, pair, ambient]';
  const build = await accepted({
    "demo/index.ts": plugin(giving(top, expression, [1, 2, 3, 4, 5, "demo", "x\ny", 1, [1, 2], 3])),
    "demo/lib/a.ts": "export const a = 1;",
    "demo/lib/index.ts": 'import { a } from "../lib/a"; export const b = a + 1;',
    "demo/c.cjs": "module.exports = 3;",
    "demo/d.mjs": "export const d = 4;",
    "demo/data.json": '\uFEFF{ "e": 5 }',
    "demo/package.json": '\uFEFF{ "name": "demo", "type": "module", "devDependencies": { "vitest": "*" } }\r\n',
    "demo/my nótes.md": "x\r\ny\r\n",
    "demo/types.ts": "export type Pair = [number, number];",
    "demo/ambient.d.ts": "type Ambient = number;",
    "demo/scripts/make.ts": 'import { writeFileSync } from "node:fs"; import "vitest"; writeFileSync(__dirname, 1);',
  });
  expect(build.declaration.examples).toBe(1);
});

test.each([
  [
    "implicit any",
    "function add(a, b) { const all = []; all.push(a, b); const seen = {}; seen[a] = b; let last; last = all; return [last, seen]; }",
    "add(1, 2)",
    [[1, 2], { 1: 2 }],
  ],
  [
    "a caught error's fields",
    'function code() { try { JSON.parse("{"); } catch (error) { return error.name; } }',
    "code()",
    "SyntaxError",
  ],
  ["a response's JSON", "", "(await new Response('{\"a\":[1]}').json()).a[0]", 1],
  [
    "bytes of any type as a body or for a digest",
    'const use = async (b: Uint8Array, c: Buffer) => [await new Response(b).text(), await new Request("https://a.example", { method: "POST", body: c }).text(), new Blob([b]).size, (await crypto.subtle.digest("SHA-256", b)).byteLength, (await crypto.subtle.digest("SHA-1", b.buffer)).byteLength];',
    'use(Buffer.from("a"), Buffer.from("b"))',
    ["a", "b", 1, 32, 20],
  ],
  [
    "timers",
    "const wait = () => new Promise((done) => { const a: NodeJS.Timeout = setTimeout(done, 1, 7); const b: ReturnType<typeof setInterval> = setInterval(() => {}, 9); clearInterval(b); });",
    "wait()",
    7,
  ],
  [
    "a stream in for await",
    'async function size() { let n = 0; for await (const part of new Response("abc").body!) n += part.length; return n; }',
    "size()",
    3,
  ],
  [
    "enums, namespaces and parameter properties",
    "enum E { A = 1, B = A * 2 } namespace N { export const c = 3; } import c = N.c; abstract class P { constructor(readonly d: number) {} } class Q extends P { static #e = 5; static e = Q.#e; }",
    "[E.B, c, new Q(4).d, Q.e]",
    [2, 3, 4, 5],
  ],
  [
    "decorators and using",
    "const same = (m: any, _: unknown) => m; class A { @same b() { const log: number[] = []; { using _ = { [Symbol.dispose]: () => log.push(1) }; } return log; } }",
    "new A().b()",
    [1],
  ],
  [
    "Node 24's language",
    "const top = await Promise.try(() => 1);",
    '[top, Object.groupBy([1], String), [...new Set([1]).union(new Set([2]))], [1].values().map((n) => n + 1).toArray(), await Array.fromAsync([3]), RegExp.escape("."), /[\\p{L}--a]/v.test("b")]',
    [1, { 1: [1] }, [1, 2], [2], [3], "\\.", true],
  ],
  [
    "local names that a browser or Node also has",
    "const fetch = (document: number) => document; function f({ window, location: name }: any, ...[require]: any[]) { event: for (const status of [1]) break event; return { window, name, require, localStorage: 4 }; }",
    "[fetch(1), f({ window: 1, location: 2 }, 3).localStorage]",
    [1, 4],
  ],
  [
    "missing things named in strings, comments and types",
    'let el: HTMLElement | typeof document | undefined; /* eval(require("net")) */ import type { Socket } from "node:net"; import { type Server } from "node:http";',
    "'require(\"child_process\"); import(`../a` + b); window.fetch()'.length",
    60,
  ],
  [
    "a source map comment in a string",
    "const text = `a\n//# sourceMappingURL=b`;",
    "text",
    "a\n//# sourceMappingURL=b",
  ],
  [
    "a test for what is missing",
    'import fs from "node:fs";',
    '[typeof window === "undefined" ? 1 : window.name, globalThis.document?.title ?? 2, typeof fs.lchmod, process.channel?.ref ?? 3, process.send?.(1) ?? 4]',
    [1, 2, "undefined", 3, 4],
  ],
  ["process", "", '[process.env.NODE_ENV ?? "unset", process.env, typeof process.cwd()]', ["unset", {}, "string"]],
  [
    "a regular expression's exec, and a method named like an effect",
    "const store = { fetch: () => 1, readFile: () => 2 };",
    '[/a/.exec("a")![0], store.fetch(), store.readFile()]',
    ["a", 1, 2],
  ],
  [
    "Node's modules, imported in each way",
    'import path, { join } from "path"; import * as util from "node:util"; import Emitter from "node:events"; import { strict as assert } from "node:assert"; import { constants, promises } from "node:fs"; import { createHash } from "node:crypto"; assert.ok(promises);',
    '[path.posix.sep, join("a", "b"), util.types.isDate(1), typeof Emitter.prototype.on, constants.F_OK, createHash("md5").digest("hex").slice(0, 4)]',
    ["/", "a/b", false, "function", 0, "d41d"],
  ],
  [
    "rho's types",
    'import type { Call, Context, Static } from "rho:plugin"; const S = Type.Object({ a: Type.Array(Type.Union([Type.Literal("x"), Type.Null()])) }); const f = (s: Static<typeof S>, c: Call, _?: Context) => c.storage.list(s.a[0] ?? "");',
    'f({ a: ["x"] }, call)',
    [],
  ],
])("code with %s is accepted", async (_, top, expression, output) => {
  expect((await accepted(plugin(giving(top, expression, output)))).declaration.examples).toBe(1);
});

test.each([
  [
    'Type.Object({ a: Type.String(), b: Type.Optional(Type.Enum(["x", "y"])), c: Type.Record(Type.String(), Type.Number(), { default: {} }) })',
    'input.a.length + (input.b === "x" ? 1 : (input.c.z ?? 0))',
  ],
  [
    `Type.Object({ a: Type.String(), b: Type.Optional(Type.Union([Type.Tuple([Type.Integer({ exclusiveMinimum: 0 }), Type.Any()]), Type.Null(), Type.String({ format: "uri" }),
      Type.Intersect([Type.Object({}), Type.Record(Type.Number(), Type.Unknown())]), Type.Cyclic({ List: Type.Array(Type.Ref("List")) }, "List")])) })`,
    "input.a.length",
  ],
  ['{ type: "object", properties: { a: { type: "string", pattern: "^a" } }, required: ["a"] }', "input.a.length"],
  ['{ type: "object", properties: { a: { type: "string" } } } as const', "input.a.length"],
])("the schema %s types its input", async (parameters, expression) => {
  const build = await accepted(
    plugin({ parameters, examples: '{ input: { a: "ab" }, output: 2 }', body: `return ${expression};` }),
  );
  expect(build.declaration.examples).toBe(1);
});
