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
const right = 'module.exports = "right";';
registry.publish({ name: "compiled" }, { "index.js": 'exports.__esModule = true; exports.word = "right";' });

describe("a package that can't work is refused at the plugin's import", () => {
  test.each([
    ["a package that it doesn't list", 'require("unlisted");', ["'unlisted'", "/deep.js", "list it in package.json"]],
    ["code that doesn't parse", "let = = 1", ["SyntaxError", "/deep.js:1"]],
    ["what a plugin can't do, as it loads", 'require("dgram").createSocket("udp4");', ["createSocket", "no UDP"]],
  ])("%s", async (_, code, phrases) => {
    const files = { "index.js": 'module.exports = require("./deep");', "deep.js": code };
    expect(await refused(using({}, files))).toEqual([problem("load_failed", ENTRY, LINE.top, ...phrases)]);
  });

  test.each([
    [{}, { "binding.gyp": "{}" }],
    [{}, { "prebuilds/a.node": "\0" }],
    [{ optionalDependencies: { "addon-linux-x64-gnu": "1" } }, {}],
  ])("a native addon, with the chain of imports: %j %j", async (manifest, files) => {
    const { name } = registry.publish({ name: `addon-${++published}`, ...manifest }, { "index.js": right, ...files });
    const plugin = using(
      { dependencies: { [name]: "1" } },
      { "index.js": 'require("fs"); require("./deep");', "deep.js": `module.exports = () => require("${name}");` },
    );
    const chain = `${ENTRY} -> pkg-${published}@1.0.0/index.js -> pkg-${published}@1.0.0/deep.js -> ${name}@1.0.0.`;
    expect(await refused(plugin)).toEqual([problem("unsupported_package", ENTRY, LINE.top, chain, "native addon")]);
  });

  test("a well-known addon, with what to use instead", async () => {
    registry.publish({ name: "sharp" }, { "index.js": right, "binding.gyp": "{}" });
    expect(await refused(withPackages({ sharp: "1" }, giving('import sharp from "sharp";', "sharp", 1)))).toEqual([
      problem("unsupported_package", ENTRY, LINE.top, "sharp@1.0.0. It is a native addon. Use jimp"),
    ]);
  });
});

test("an addon that is tried for, never imported, optional or has a fallback is no reason to refuse", async () => {
  const addon = { "index.js": 'module.exports = require("./a.node");', "a.node": "\0" };
  for (const name of ["tried", "unused"]) registry.publish({ name }, addon);
  registry.publish({ name: "for-one-system", os: ["linux"] }, addon);
  registry.publish({ name: "plain-option" }, { "index.js": right });
  const fallingBack = 'try { module.exports = require("./a.node"); } catch { module.exports = require("./plain"); }';
  registry.publish({ name: "falls-back" }, { ...addon, "index.js": fallingBack, "plain.js": right });
  const manifest = {
    dependencies: { tried: "1", unused: "1", "falls-back": "1" },
    optionalDependencies: { "for-one-system": "1", "plain-option": "1", unpublished: "1", elsewhere: "github:a/b" },
  };
  const code = `module.exports = [require("falls-back"), require("plain-option")];
    try { require("tried"); } catch (error) { module.exports.push(error.code); }
    try { require("for-one-system"); } catch (error) { module.exports.push(error.code); }`;
  const examples = '{ output: ["right", "right", "ERR_DLOPEN_DISABLED", "MODULE_NOT_FOUND"] }';
  await accepted(using(manifest, { "index.js": code }, { examples }));
});

test("a package sees none of a web worker's globals, and the plugin's own code still has `self`", async () => {
  const files = { "index.js": "module.exports = [typeof self, typeof window, typeof importScripts];" };
  const build = await accepted(using({}, files, { body: "return [value, self === globalThis];" }));
  expect((await callBuild(build)).output).toEqual([["undefined", "undefined", "undefined"], true]);
});

test("a build for a trial has its packages, and a failing example doesn't stop it", async () => {
  const mistaken = using({}, { "index.js": right }, { examples: '{ output: "wrong" }' });
  expect(await callBuild(await accepted(mistaken, { examples: false }))).toMatchObject({ output: "right" });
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
    expect(problems).toEqual([problem(expect.stringMatching(/^(load_failed|bad_import)$/), ENTRY, LINE.top)]);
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

  test("get the default of compiled CommonJS as its types say, and as Node gives it", async () => {
    const files = {
      "index.js": 'exports.__esModule = true; exports.default = () => "right"; exports.word = "right";',
      "index.d.ts": "export default function run(): string; export const word: string;",
    };
    const top = 'import value, { word } from "pkg"; import * as all from "pkg";';
    const parts = giving(
      top,
      "[value(), value.default(), (value as any).word, word, all.word]",
      Array(5).fill("right"),
    );
    await accepted(using({}, files, parts));
  });

  test("are checked against the types of the build for Node", async () => {
    const exports = { node: "./node.js", default: "./web.js" };
    const files = { "node.js": right, "node.d.ts": "export default 1;", "web.d.ts": 'export default "web";' };
    await accepted(using({ exports }, files, { body: "const n: number = value; return n;" }));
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

test("a package may be larger than a bundle, but text that the plugin imports is bundled", async () => {
  const files = { "index.js": "module.exports = 1;", "big.txt": "x".repeat(MAX.bundleBytes) };
  await accepted(using({}, files));
  expect(await refused(using({}, files, { top: 'import value from "pkg/big.txt";' }))).toEqual([
    problem("too_large", ENTRY, 1, "16 MB", "Import less"),
  ]);
});
