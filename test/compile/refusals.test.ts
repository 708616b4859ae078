import { symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { snapshotFolder } from "../../sandbox/compile/snapshot.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { LINE, plugin, problem, startCompiler } from "./support.ts";

const { refused, accepted, base } = startCompiler();
const fs = (name) => `import { ${name} } from "node:fs/promises";`;
/** The line of the loop, unless the worker was killed before it could report one. */
const whereStopped = expect.toBeOneOf([LINE.setup, LINE.setup - 1]);

test.each([
  ["doesn't parse", { body: "return (1;" }, "syntax_error", LINE.body, "Correct the syntax"],
  ["has a type error", { body: 'const n: number = "a"; return n;' }, "type_error", LINE.body, "TS2322"],
  ["reads an input that its schema lacks", { body: "return input.nope;" }, "type_error", LINE.body, "'nope'"],
  ["looks for storage on ctx", { body: "return ctx.storage;" }, "type_error", LINE.body, "The rest is on `call`"],
  ["looks for fetch on call", { body: "return call.fetch;" }, "type_error", LINE.body, "call has storage, secret"],
  ["misspells a name", { body: "const total = 1; return totl;" }, "type_error", LINE.body, "Did you mean 'total'"],
  [
    "takes a text file for a number",
    { top: 'import n from "./n.txt"; n.toFixed();' },
    "type_error",
    LINE.top,
    "'string'",
  ],
  ["throws as it loads", { top: 'JSON.parse("{");' }, "load_failed", LINE.top, "SyntaxError", "top level"],
  ["throws in setup", { setup: 'if (Date.now()) throw new Error("no");' }, "load_failed", LINE.setup, "no", "setup"],
  [
    "reads a file as it loads",
    { top: `${fs("readFile")} await readFile("a");`, fields: 'permissions: { read: ["a"] },' },
    "load_failed",
    LINE.top,
    "no permissions",
  ],
  [
    "fetches as it loads",
    { top: 'await fetch("https://a.example");', fields: 'permissions: { net: ["a.example"] },' },
    "load_failed",
    LINE.top,
    "move that into a tool's run",
  ],
  [
    "answers in setup",
    { setup: 'if (Date.now()) throw new ToolError("no");' },
    "load_failed",
    LINE.setup - 1,
    "no.",
    "setup must",
  ],
  ["loops in setup", { setup: "while (Date) {}" }, "timeout", whereStopped, "Move the work into a tool's run"],
  [
    "fills memory in setup",
    { setup: "const all = []; while (all) all.push(new Array(1e6).fill(1));" },
    "memory",
    LINE.setup - 1,
    "Hold less",
  ],
  [
    "uses a browser's global",
    { body: 'return localStorage.getItem("a");' },
    "missing_global",
    LINE.body,
    "localStorage",
    "call.storage",
  ],
  ["uses another runtime's global", { body: "return Bun.version;" }, "missing_global", LINE.body, "Bun"],
  ["uses a browser's threads", { body: 'return new Worker("a.js");' }, "missing_global", LINE.body, "one thread"],
  ["calls process.exit", { body: "process.exit(1);" }, "missing_member", LINE.body, "exit", "throw a ToolError"],
  ["reads process.stdin", { body: "process.stdin.read();" }, "missing_member", LINE.body, "stdin", "parameters"],
  [
    "uses what fs.promises lacks",
    { top: 'import fs from "fs";', body: 'fs.promises.watch("a");' },
    "missing_member",
    LINE.body,
    "watch of node:fs/promises",
  ],
  [
    "reads through fs.promises with no permission",
    { top: 'import fs from "fs";', body: 'return fs.promises.readFile("a");' },
    "missing_permission",
    LINE.body,
    "{ read:",
  ],
  [
    "imports a private module of Node's",
    { top: 'import "node:_stream_wrap";' },
    "missing_module",
    LINE.top,
    "public modules",
  ],
  [
    "uses what a module lacks",
    { top: 'import fs from "node:fs";', body: '// @ts-ignore\nfs.readAll("a");' },
    "missing_member",
    LINE.body + 1,
    "readAll",
    "readFileSync",
  ],
  ["imports a package it doesn't list", { top: 'import "zod";' }, "bad_import", LINE.top, "demo/package.json"],
  ["imports TypeBox itself", { top: 'import "@sinclair/typebox";' }, "bad_import", LINE.top, '"rho:plugin"'],
  ["imports a file that isn't there", { top: 'import "./nope.ts";' }, "bad_import", LINE.top, "is not there"],
  [
    "reads with no permission",
    { top: fs("readFile"), body: 'return readFile("a");' },
    "missing_permission",
    LINE.body,
    "permissions: { read:",
  ],
  [
    "writes with only read",
    { top: 'import * as fs from "fs";', fields: 'permissions: { read: ["**"] },', body: 'fs.writeFileSync("a", "");' },
    "missing_permission",
    LINE.body,
    "{ write:",
  ],
  [
    "fetches with no permission",
    { body: 'await fetch("https://a.example");' },
    "missing_permission",
    LINE.body,
    "{ net:",
  ],
  [
    "runs a program with no permission",
    { body: 'await call.exec("git");' },
    "missing_permission",
    LINE.body,
    "{ exec:",
  ],
  ["calls a tool with no permission", { body: 'await call.tool("a");' }, "missing_permission", LINE.body, "{ tools:"],
  ["takes a secret with no permission", { body: 'call.secret("A");' }, "missing_permission", LINE.body, "{ secrets:"],
  ["has another name than its folder", { name: "other" }, "invalid_declaration", LINE.name, "Make them the same"],
  [
    "asks for files outside the project",
    { fields: 'permissions: { read: ["../**"] },' },
    "invalid_declaration",
    LINE.fields,
    '"../**"',
  ],
  [
    "gives a URL for a host",
    { fields: 'permissions: { net: ["https://a.example/b"] },' },
    "invalid_declaration",
    LINE.fields,
    "must be a host",
  ],
  [
    "gives a path for a program",
    { fields: 'permissions: { exec: ["/bin/sh"] },' },
    "invalid_declaration",
    LINE.fields,
    "no path",
  ],
  [
    "has a secret for a host it can't reach",
    { fields: 'permissions: { secrets: { A: ["a.example"] } },' },
    "invalid_declaration",
    LINE.fields,
    "in net too",
  ],
  [
    "asks for too much memory",
    { fields: "limits: { memoryMb: 99999 }," },
    "invalid_declaration",
    LINE.fields,
    "memoryMb",
    "2048",
  ],
  [
    "requires what is no range",
    { fields: 'requires: { rho: "newest" },' },
    "invalid_declaration",
    LINE.fields,
    "must be a range",
  ],
  ["has a bad tool name", { tool: 'name: "Probe-It", description: "P",' }, "invalid_declaration", LINE.tool, "Rename"],
  ["takes what is no object", { parameters: "Type.String()" }, "invalid_declaration", LINE.tool, "Type.Object"],
  ["gates nothing", { setup: "ctx.gate([], () => {});" }, "invalid_declaration", LINE.setup, "must list"],
  [
    "has a gate example for a tool it doesn't gate",
    { setup: 'ctx.gate(["bash"], () => {}, [{ tool: "bsah" }]);' },
    "invalid_declaration",
    LINE.setup,
    '"bsah"',
    "correct the example",
  ],
  [
    "registers a tool twice",
    { setup: 'ctx.tool({ name: "probe", description: "P", parameters: Type.Object({}), examples: [{}], run() {} });' },
    "name_taken",
    LINE.tool,
    "Rename",
  ],
  ["has no example", { examples: "" }, "missing_example", LINE.tool, "Add examples"],
  ["has huge examples", { examples: '{ output: "x".repeat(5e6) }' }, "too_large", LINE.examples, "smaller"],
])("a plugin that %s is refused", async (_, parts, code, line, ...phrases) => {
  const problems = await refused({ "demo/index.ts": plugin(parts), "demo/n.txt": "1" });
  expect(problems).toEqual([problem(code, "demo/index.ts", line, ...phrases)]);
});

test.each([
  ["is empty", "", "no_export", 1, "export default defineCapability"],
  [
    "has only a named export",
    plugin().replace("export default", "export const demo ="),
    "no_export",
    1,
    "export default",
  ],
  ["has no setup", 'export default { name: "demo" };', "invalid_declaration", 1, "`setup` must be a function"],
  ["has no semantic version", plugin().replace("1.0.0", "one"), "invalid_declaration", LINE.name, '"1.0.0"'],
  [
    "misspells a permission",
    plugin({ fields: 'permissions: { raed: ["a"] },' }),
    "invalid_declaration",
    LINE.fields,
    "raed",
    "not a known field",
  ],
  ["misspells an expectation", plugin({ examples: "{ ouput: 2 }" }), "invalid_declaration", LINE.examples, "ouput"],
  [
    "subscribes to an unknown event",
    plugin({ setup: 'ctx.on("tool.done", () => {});' }),
    "invalid_declaration",
    LINE.setup,
    "tool.end",
  ],
  ["uses an unknown name", plugin({ body: "return totl;" }), "missing_global", LINE.body, "totl"],
  [
    "imports what rho:plugin lacks",
    plugin({ top: 'import { z } from "rho:plugin"; z.string();' }),
    "missing_member",
    LINE.top,
    "defineCapability",
  ],
  ["imports a package", plugin({ top: 'import "zod";' }), "bad_import", LINE.top, "Move the plugin to demo/index.ts"],
])("a .js plugin that %s is refused", async (_, source, code, line, ...phrases) => {
  expect(await refused({ "demo.js": source })).toEqual([problem(code, "demo.js", line, ...phrases)]);
});

const inLists = (schema) => `${'{ type: "array", items: '.repeat(200)}${schema}${" }".repeat(200)}`;

test.each([
  ["an unknown type", '{ type: "strng" }', '"properties.a.type" must be one of'],
  ["a type for a schema", '"string"', '"properties.a" must be'],
  ["a pattern that doesn't parse", 'Type.String({ pattern: "(" })', '"properties.a.pattern"'],
  ["a RegExp for a pattern", "Type.String({ pattern: /a/ })", '"properties.a.pattern" must be string'],
  ["a type that JSON lacks", "Type.BigInt()", '"properties.a.type"'],
  ["required in the wrong place", '{ type: "string", required: true }', '"properties.a.required" must be array'],
  ["a fault deep down", inLists('{ type: "strng" }'), 'items.items.type" must be one of'],
])("a schema with %s is refused", async (_, field, phrase) => {
  const source = plugin({ parameters: `{ type: "object", properties: { a: ${field} } }` });
  expect(await refused({ "demo.js": source })).toEqual([
    problem("invalid_declaration", "demo.js", LINE.tool + 1, "not valid JSON Schema", phrase),
  ]);
});

test.each([
  ["lib.ts", "export const a = (;", "syntax_error"],
  ["lib.ts", "export const a: string = 1;", "type_error"],
  ["lib.ts", 'export const a = JSON.parse("{");', "load_failed"],
  ["lib.js", "export const a = () => window;", "missing_global"],
  ["data.json", '{ "a": }', "syntax_error"],
])("a problem in %s is placed there: %s", async (file, text, code) => {
  const files = {
    "demo/index.ts": plugin({ top: `import "./my dír/${file}";` }),
    [`demo/my dír/${file}`]: `\r\n\r\n${text}`,
  };
  expect(await refused(files)).toEqual([problem(code, `demo/my dír/${file}`, 3)]);
});

describe("nothing outside the project is read", () => {
  const planted = 'export default "PLANTED"; export type T = "PLANTED";';
  const map = JSON.stringify({ version: 3, sources: ["PLANTED"], mappings: "AAAA" });
  writeFiles(base, { "out/a.ts": planted, "out/a.map": map });
  const out = join(base, "out");
  const climb = "../".repeat(20) + out.slice(1);

  test.each([
    ["../", `export { default as a } from "${climb}/a.ts";`],
    ["an absolute path", `import "${out}/a.ts";`],
    ["a file URL", `import "file://${out}/a.ts";`],
    ["a data URL", 'import "data:text/javascript,1";'],
    ["require", `require("${climb}/a.ts");`],
    ["import()", `await import("${climb}/a.ts");`],
    ["a text import", `import a from "${out}/a.ts" with { type: "text" }; console.log(a);`],
    ["a computed path", `await import("${climb}/" + String("a") + ".ts");`],
    ["a computed path from rho's working folder", `await import("./${relative(".", out)}/" + String("a") + ".ts");`],
    ["a computed path in escapes", `await import("${climb.replaceAll(".", "\\x2e")}/" + String("a") + ".ts");`],
    ["a tsconfig", 'import "alias";'],
    ["an imports map", 'import "#alias";'],
  ])("by %s", async (way, top) => {
    const problems = await refused({
      "demo/index.ts": plugin({ top }),
      "demo/tsconfig.json": JSON.stringify({ compilerOptions: { paths: { alias: [`${out}/a.ts`] } } }),
      "demo/package.json": JSON.stringify({ imports: { "#alias": `${out}/a.ts` } }),
    });
    const code = way.includes("computed") ? "load_failed" : "bad_import";
    expect(problems).toEqual([problem(code, "demo/index.ts", LINE.top)]);
    expect(JSON.stringify(problems)).not.toContain("PLANTED");
  });

  test.each([`${climb}/a.ts`, `${out}/a.ts`, `/node_modules/typebox/${climb}/a.ts`])(
    "by a type, from %s",
    async (path) => {
      const problems = await refused({
        "demo/index.ts": plugin({ top: `import type { T } from "${path}"; const a: T = 1;` }),
      });
      expect(problems).toEqual([problem("type_error", "demo/index.ts", LINE.top, "Cannot find module")]);
    },
  );

  test.each([`file://${out}/a.map`, `data:application/json;base64,${btoa(map)}`])(
    "by a source map, at %s",
    async (url) => {
      const build = await accepted(plugin({ top: `console.log(); //# sourceMappingURL=${url}` }));
      expect(build.bundle.map).not.toContain("PLANTED");
    },
  );

  test.each([
    ["demo.ts", "a.ts", {}],
    ["demo", ".", {}],
    ["demo/lib.ts", "a.ts", { "demo/index.ts": plugin() }],
  ])("by a link at %s", (link, target, files) => {
    using project = scratch();
    writeFiles(project.plugins, files);
    symlinkSync(join(out, target), join(project.plugins, link));
    expect(snapshotFolder(project.plugins, { root: project.root, hidden: [] }).get("demo")).toEqual([
      problem("unreadable", link, 1, "Copy the file in"),
    ]);
  });
});
