import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { MAX } from "../../sandbox/limits.ts";
import { writeFiles } from "../support/scratch.ts";
import { giving, LINE, problem, startCompilerWithRegistry, withPackages } from "./support.ts";

const { registry, accepted, refused, callBuild, base } = await startCompilerWithRegistry();
const ENTRY = "demo/index.ts";

let published = 0;
/** Publishes a package, and gives a plugin that imports it as "pkg". */
function using(manifest, files, parts = {}) {
  const { name } = registry.publish({ name: `pkg-${++published}`, ...manifest }, files);
  return withPackages({ pkg: `npm:${name}@1` }, { top: 'import value from "pkg";', body: "return value;", ...parts });
}
const RIGHT = { examples: '{ output: "right" }' };
const right = 'module.exports = "right";';
const wrong = 'module.exports = "wrong";';

describe("a package is bundled", () => {
  registry.publish({ name: "compiled" }, { "index.js": 'exports.__esModule = true; exports.word = "right";' });
  registry.publish({ name: "carrier", dependencies: { compiled: "1" } });

  test.each([
    [
      "by its browser condition",
      { exports: { node: "./a.js", browser: "./b.js", default: "./a.js" } },
      { "a.js": wrong, "b.js": right },
    ],
    ["by its worker condition", { exports: { worker: "./b.js", browser: "./a.js" } }, { "a.js": wrong, "b.js": right }],
    ["by its node condition, if it has no other", { exports: { node: "./b.js" } }, { "b.js": right }],
    ["by its browser field", { main: "a.js", browser: "b.js" }, { "a.js": wrong, "b.js": right }],
    [
      "by its browser map",
      { browser: { "./a.js": "./b.js", net: false, fs: false } },
      {
        "index.js": 'require("net"); module.exports = require("fs").readFileSync ?? require("./a");',
        "a.js": wrong,
        "b.js": right,
      },
    ],
    [
      "by its imports map",
      { imports: { "#a": { browser: "./b.js" } } },
      { "index.js": 'module.exports = require("#a");', "b.js": right },
    ],
    [
      "as built for Node, if its browser build needs a page",
      { main: "b.js", browser: "a.js" },
      { "a.js": "module.exports = document.title;", "b.js": right },
    ],
    [
      "as built for Node, if its browser build leaves out an export",
      { type: "module", imports: { "#a": { browser: "./a.js", node: "./b.js" } } },
      {
        "index.js": 'export { word as default } from "#a";',
        "a.js": "export {};",
        "b.js": 'export const word = "right";',
      },
    ],
    [
      "as in Node, if it reads Node's version",
      {},
      { "index.js": 'module.exports = process.versions.node.startsWith("24.") && !process.browser && "right";' },
    ],
    [
      "as in Node, if it asks where it is",
      { type: "module" },
      {
        "index.js":
          'import "./a.cjs"; function process() { return "right"; } new URL(".", import.meta.url); export default process();',
        "a.cjs": 'require("path").relative(__dirname, __filename);',
      },
    ],
    [
      "with the little that packages use of module, tty and constants",
      { type: "module" },
      {
        "index.js": `import { createRequire } from "node:module"; import tty from "tty"; import { O_RDONLY } from "constants";
          export default !tty.isatty(1) && O_RDONLY === 0 && createRequire(import.meta.url)("path").basename("a/right");`,
      },
    ],
    [
      "when it holds a module that a guest lacks, and never uses it",
      { type: "module", browser: { "./a.cjs": "./b.cjs" } },
      {
        "index.js": `import http, { Agent, get } from "node:http"; import { promisify } from "util"; import word from "./a.cjs";
          globalThis.held = [http.request, promisify(get), class extends Agent {}]; export default word;`,
        "a.cjs": wrong,
        "b.cjs": `const { request } = require("https"); request.bind(null); ${right}`,
      },
    ],
    [
      "with the guest's modules",
      {},
      { "index.js": 'module.exports = require("path").basename(require("node:util").format("a/%s", "right"));' },
    ],
    [
      "with JSON and a hashbang",
      {},
      { "index.js": '#!/usr/bin/env node\nmodule.exports = require("./data").word;', "data.json": '{"word":"right"}' },
    ],
    [
      "with what it bundles",
      { dependencies: { in: "1" }, bundleDependencies: ["in"] },
      { "index.js": 'module.exports = require("in");', "node_modules/in/index.js": right },
    ],
    [
      "with a package that only its dependency lists",
      { dependencies: { carrier: "1" } },
      { "index.js": 'module.exports = require("compiled").word;' },
    ],
    [
      "with Node's default import, if it is a module",
      { type: "module", dependencies: { compiled: "1" } },
      { "index.js": 'import all from "compiled"; export default all.word;' },
    ],
    [
      "unscanned",
      {},
      { "index.js": `${right} exports.unused = () => [eval("1"), fetch("a"), window, process.binding];` },
    ],
    [
      "when it tries for what a guest lacks",
      {},
      {
        "index.js": `for (const _ of [1]) { try { require("net"); } catch {} try { require("absent"); } catch { ${right} } }`,
      },
    ],
    [
      "when only an unused function needs what a guest lacks",
      {},
      { "index.js": 'export default "right"; export const a = () => [require("http"), import("node:child_process")];' },
    ],
    [
      "when only an unused export needs what a guest lacks",
      { sideEffects: false },
      {
        "index.js": 'export * from "./a.js"; export default "right";',
        "a.js": 'import net from "node:net"; export const a = net.connect();',
      },
    ],
    [
      "with the files that it says have effects",
      { sideEffects: ["./set.js"] },
      {
        "index.js": 'import "./set.js"; import "./unset.js"; export default globalThis.word;',
        "set.js": 'globalThis.word = "right";',
        "unset.js": 'globalThis.word = "wrong";',
      },
    ],
    [
      "when it is an addon with a browser build",
      { browser: "b.js" },
      { "binding.gyp": "{}", "index.js": wrong, "b.js": right },
    ],
  ])("%s", async (_, manifest, files) => {
    expect((await accepted(using(manifest, files, RIGHT))).declaration.examples).toBe(1);
  });
});

describe("a package that can't work is refused with its import chain", () => {
  test.each([
    [
      "raw sockets",
      { "deep.js": 'module.exports = () => require("net").connect(1);' },
      "/deep.js -> net.",
      "Use fetch",
    ],
    [
      "child_process",
      { "deep.js": 'import { spawn } from "node:child_process"; export default spawn;' },
      "/deep.js -> node:child_process.",
      "call.exec",
    ],
    [
      "a module that it calls as it loads",
      { "deep.js": 'new (require("https").Agent)();' },
      "/deep.js -> https.",
      "Use fetch",
    ],
    [
      "a module that it reads as it loads",
      { "deep.js": 'require("http").STATUS_CODES[404].trim();' },
      "/deep.js -> http.",
      "Use fetch",
    ],
    [
      "for the nearest of many reasons",
      { "deep.js": 'require("http"); require("./a"); require("tls");', "a.js": 'require("net");' },
      "/deep.js -> tls.",
      "no raw sockets",
    ],
    [
      "a package that it doesn't list",
      { "deep.js": 'require("unlisted");' },
      "/deep.js -> unlisted.",
      "list it in package.json",
    ],
    [
      "WebAssembly",
      { "deep.js": 'require("./a.wasm");', "a.wasm": "\0asm" },
      "/deep.js -> ./a.wasm.",
      "plain JavaScript",
    ],
    ["code that doesn't parse", { "deep.js": "let = = 1" }, "/deep.js.", "another package"],
  ])("%s", async (_, files, end, remedy) => {
    const { name } = registry.publish(
      { name: `deep-${++published}` },
      { "index.js": 'module.exports = require("./deep");', ...files },
    );
    const plugin = using({ dependencies: { [name]: "1" } }, { "index.js": `require("${name}"); module.exports = 1;` });
    const chain = `${ENTRY} -> pkg-${published}@1.0.0/index.js -> ${name}@1.0.0/index.js -> ${name}@1.0.0${end}`;
    expect(await refused(plugin)).toEqual([problem("unsupported_package", ENTRY, LINE.top, chain, remedy)]);
  });

  test.each([
    [{}, { "binding.gyp": "{}" }],
    [{}, { "prebuilds/a.node": "\0" }],
    [{ optionalDependencies: { "addon-linux-x64-gnu": "1" } }, {}],
  ])("a native addon: %j %j", async (manifest, files) => {
    const { name } = registry.publish({ name: `addon-${++published}`, ...manifest }, { "index.js": right, ...files });
    const plugin = using(
      { dependencies: { [name]: "1" } },
      { "index.js": `module.exports = () => require("${name}");` },
    );
    expect(await refused(plugin)).toEqual([
      problem("unsupported_package", ENTRY, LINE.top, `index.js -> ${name}. It is a native addon`),
    ]);
  });

  test("a module that an example comes to need", async () => {
    const files = { "index.js": 'module.exports = () => require("http").get("a");' };
    expect(await refused(using({}, files, { body: "return value();" }))).toEqual([
      problem("unsupported_package", ENTRY, LINE.top, "index.js -> http.", "Use fetch"),
    ]);
  });
});

test("a build for a trial is bundled as its proposal would be, and a failing example doesn't stop it", async () => {
  const files = { "a.js": "module.exports = () => document.title;", "b.js": 'module.exports = () => "right";' };
  const paged = using({ main: "b.js", browser: "a.js" }, files, { body: "return value();" });
  const mistaken = using({}, { "index.js": right }, { examples: '{ output: "wrong" }' });
  for (const plugin of [paged, mistaken]) {
    expect(await callBuild(await accepted(plugin, { examples: false }))).toMatchObject({ output: "right" });
  }
});

describe("a plugin's own fault is what it is told of", () => {
  const crash = { body: 'return JSON.parse(value ? "{" : "1");' };

  test.each([
    ["its packages' builds for Node can't work", { main: "a.js", browser: "index.js" }, right],
    ["only those builds work", {}, `process.versions.node.trim(); ${right}`],
  ])("when %s", async (_, manifest, code) => {
    expect(await refused(using(manifest, { "index.js": code, "a.js": 'require("net");' }, crash))).toEqual([
      problem("example_failed", ENTRY, LINE.body, "SyntaxError"),
    ]);
  });
});

describe("no import of a package's reaches outside", () => {
  const outside = join(base, "outside.js");
  const map = JSON.stringify({ version: 3, sources: ["PLANTED"], mappings: "AAAA" });
  writeFiles(base, { "outside.js": 'module.exports = "PLANTED";', "outside.map": map });
  const upTo = `${"../".repeat(12)}${outside.slice(1)}`;
  const requiring = (path) => ({ "index.js": `module.exports = require(${JSON.stringify(path)});` });

  test.each([
    ["../", {}, requiring(upTo)],
    ["an absolute path", {}, requiring(outside)],
    ["a file URL", {}, requiring(`file://${outside}`)],
    ["the plugin's files", {}, requiring("/plugins/demo/package.json")],
    ["rho's own packages", {}, requiring("typebox")],
    [
      "a computed path",
      {},
      { "index.js": `module.exports = require("${upTo.replace("outside.js", "")}" + String("outside") + ".js");` },
    ],
    ["a symbolic link", {}, { ...requiring("./link.js"), "link.js": { type: "SymbolicLink", linkpath: outside } }],
    ["a hard link", {}, { ...requiring("./link.js"), "link.js": { type: "Link", linkpath: outside } }],
    ["main", { main: upTo }, {}],
    ["an exports map", { exports: `./${upTo}` }, {}],
    ["an imports map", { imports: { "#a": outside } }, requiring("#a")],
    ["a browser map", { browser: { "./a.js": outside } }, requiring("./a.js")],
    [
      "an entry above its folder",
      {},
      { ...requiring("sibling"), "../sibling/index.js": 'module.exports = "PLANTED";' },
    ],
  ])("by %s", async (_, manifest, files) => {
    const problems = await refused(using(manifest, files));
    expect(problems).toEqual([problem(expect.stringMatching(/^(unsupported_package|bad_import)$/), ENTRY, LINE.top)]);
    expect(JSON.stringify(problems)).not.toContain("PLANTED");
  });

  test("by a source map or its types", async () => {
    writeFiles(base, { "outside.d.ts": 'declare const planted: "PLANTED"; export default planted;' });
    const files = {
      "index.js": `module.exports = 1; //# sourceMappingURL=file://${base}/outside.map`,
      "index.d.ts": `export { default } from "${base}/outside";`,
    };
    const build = await accepted(using({}, files, { body: "const n: number = value; return n;" }));
    expect(JSON.stringify(build)).not.toContain("PLANTED");
  });
});

describe("the plugin's own imports", () => {
  test("reach only the packages that it lists, and what they export", async () => {
    const manifest = { exports: "./index.js", dependencies: { compiled: "1" } };
    const importing = (name) =>
      using(manifest, { "index.js": right, "inner.js": right }, { top: `import value from "${name}";` });
    expect(await refused(importing("compiled"))).toEqual([
      problem("bad_import", ENTRY, LINE.top, "List it in demo/package.json"),
    ]);
    expect(await refused(importing("pkg/inner.js"))).toEqual([
      problem("bad_import", ENTRY, LINE.top, "Check its exports"),
    ]);
  });

  test("are told of an export that isn't there", async () => {
    const plugin = using({ type: "module" }, { "index.js": "export const other = 1;" });
    expect(await refused(plugin)).toEqual([
      problem(
        "bad_import",
        ENTRY,
        LINE.top,
        `in "pkg-${published}@1.0.0/index.js" for import "default"`,
        "import * as",
      ),
    ]);
  });

  test("are untyped, until @types gives them types", async () => {
    registry.publish({ name: "bare" }, { "index.js": "exports.twice = (n) => n * 2;", "effect.js": "" });
    registry.publish({ name: "@types/bare" }, { "index.d.ts": "export function twice(n: number): number;" });
    const parts = giving('import { twice } from "bare"; import "bare/effect.js";', 'twice("2")', 4);
    await accepted(withPackages({ bare: "1" }, parts));
    const devDependencies = { "@types/bare": "1", "@types/node": "*", vitest: "*" };
    expect(await refused(withPackages({ bare: "1" }, parts, { devDependencies }))).toEqual([
      problem("type_error", ENTRY, LINE.body, "'string'"),
    ]);
  });

  test("get the blame for a throw inside a package", async () => {
    const files = { "index.js": 'module.exports = (fails) => { if (fails) throw new Error("inside"); };' };
    const build = await accepted(using({}, files, { parameters: '{ type: "object" }', body: "value(input.fails);" }));
    expect(await callBuild(build, { fails: true })).toMatchObject({
      ok: false,
      place: { file: ENTRY, line: LINE.body },
    });
  });
});

test("a bundle over 16 MB is refused", async () => {
  const files = { "index.js": `module.exports = "${"x".repeat(MAX.bundleBytes)}";` };
  expect(await refused(using({}, files))).toEqual([problem("too_large", ENTRY, 1, "16 MB", "Import less")]);
});
