// Packages that probe Node's rules for modules. Each case is a package's manifest and its files. Its default export, or
// what that function returns, must be the same in a plugin as in Node.

const ESM = { type: "module" };
const right = 'module.exports = "right";';
const wrong = 'module.exports = "wrong";';
const codeOf = (expression) =>
  `(() => { try { ${expression}; } catch (error) { return error.code ?? error.name; } })()`;

/** Packages that the cases depend on. */
export const HELPERS = {
  compiled: [{}, { "index.js": 'exports.__esModule = true; exports.default = "default"; exports.word = "word";' }],
  carrier: [{ dependencies: { compiled: "1" } }, { "index.js": "" }],
  mapped: [
    { exports: { ".": "./a.js", "./a/*": "./lib/*.js", "./a/deep/*.js": "./deep/*.js", "./a/hidden": null } },
    { "a.js": right, "lib/b.js": right, "lib/hidden.js": wrong, "deep/c.js": right },
  ],
};

export const CASES = {
  "the node condition": [
    {
      exports: { browser: "./a.js", worker: "./a.js", module: "./a.js", node: { require: "./a.js", import: "./b.js" } },
    },
    { "a.js": wrong, "b.js": right },
  ],
  "main, and not module or browser": [
    { main: "b", module: "a.js", browser: "a.js" },
    { "a.js": wrong, "b.js": right },
  ],
  "an imports map, and its own name": [
    { exports: { ".": "./index.js", "./b": "./b.js" }, imports: { "#a": { browser: "./a.js", node: "./b.js" } } },
    {
      "index.js": 'module.exports = [require("#a"), require(require("./package.json").name + "/b")];',
      "b.js": right,
    },
  ],
  "patterns in an exports map": [
    { dependencies: { mapped: "1" } },
    {
      "index.js": `module.exports = [require("mapped/a/b"), require("mapped/a/deep/c.js"),
        ${codeOf('require("mapped/a/hidden")')}, ${codeOf('require("mapped/a.js")')}, ${codeOf('require("absent")')}];`,
    },
  ],
  "folders, JSON and a hashbang": [
    {},
    {
      "index.js": '#!/usr/bin/env node\nmodule.exports = [require("./data").word, require("./a"), require("./a/")];',
      "data.json": '\uFEFF{"word":"right"}',
      "a.js": 'module.exports = "file";',
      "a/index.js": 'module.exports = "folder";',
    },
  ],
  "a package that it bundles, or doesn't list": [
    { dependencies: { in: "1", carrier: "1" }, bundleDependencies: ["in"] },
    { "index.js": 'module.exports = [require("in"), require("compiled").word];', "node_modules/in/index.js": right },
  ],
  "sloppy mode": [
    {},
    { "index.js": "leaked = 010; with ({ a: 1 }) module.exports = [a, leaked, this === exports]; return; // end" },
  ],
  "a cycle of CommonJS, and the cache": [
    {},
    {
      "index.js": `exports.early = 1; const a = require("./a"); delete require.cache[require.resolve("./a")];
        module.exports = [a, a === require("./a"), require.main === module, module.children.length];`,
      "a.js": 'module.exports = { ...require("./index") };',
    },
  ],
  "CommonJS as an ES module imports it": [
    { ...ESM, dependencies: { compiled: "1" } },
    {
      "index.js": `import all, { word } from "compiled"; import * as space from "compiled"; import { join } from "path";
        import data from "./data.json" with { type: "json" }; export * from "compiled";
        export default [all, word, space.word, space.default === all, join("a", "b"), data];`,
      "data.json": "[1]",
    },
  ],
  "the order in which modules run": [
    ESM,
    {
      "index.js": 'import "./a.js"; import "./b.cjs"; import "./c.js"; export default globalThis.order;',
      "a.js": 'globalThis.order = ["a"];',
      "b.cjs": 'order.push("b");',
      "c.js": 'order.push("c"); await new Promise((resolve) => setTimeout(resolve)); order.push("awaited");',
    },
  ],
  "live bindings, in a cycle": [
    ESM,
    {
      "index.js": `import { count, add, early } from "./a.js"; export function hoisted() { return "hoisted"; }
        add(); export default [count, early];`,
      "a.js": `import { hoisted } from "./index.js"; export let count = 0; export const add = () => count++;
        export const early = hoisted();`,
    },
  ],
  "require of an ES module": [
    {},
    {
      "index.js": `const a = require("./a.mjs");
        module.exports = [{ ...a }, require("./b.mjs"), { ...require("./guessed.js") },
          ${codeOf('require("./waits.mjs")')}, ${codeOf('require("./throws.mjs")')}];`,
      "a.mjs": "export default 1; export const b = 2;",
      "b.mjs": 'const b = "right"; export { b as "module.exports" };',
      "guessed.js": "export const c = 3;",
      "waits.mjs": "await 0;",
      "throws.mjs": "throw new RangeError();",
    },
  ],
  "computed imports, which share one instance": [
    ESM,
    {
      "index.js": `import { createRequire } from "node:module"; import a from "./a.js"; import b from "./b.cjs";
        const load = (name) => import("./" + name).then((all) => all.default);
        export default async () => [a === await load("a.js"), b === await load("b.cjs"), await b.load("./a.js") === a,
          b === createRequire(import.meta.url)("./b" + ".cjs"), (await b.hidden(import.meta.resolve("./a.js"))).default === a,
          (await import("data:text/javascript,export default 1")).default, "import(x)", { import(x) { return x; } }.import(2)];`,
      "a.js": "export default {};",
      "b.cjs": `exports.load = async (name) => (await import(name)).default;
        exports.hidden = new Function("id", "return import(id)");`,
    },
  ],
  "imports that fail": [
    ESM,
    {
      "index.js": `export default () => Promise.all(["./absent.js", "absent", "./throws.js", "./late.js", "./throws.cjs", "./lacks.js"]
        .map((name) => import(name).catch((error) => error.code ?? error.name)));`,
      "throws.js": "throw new RangeError();",
      "late.js": "await new Promise((resolve) => setTimeout(resolve)); throw new TypeError();",
      "throws.cjs": 'throw Object.assign(new Error(), { code: "OWN" });',
      "lacks.js": 'import { absent } from "./index.js";',
    },
  ],
  "its own files": [
    ESM,
    {
      "index.js": `import fs from "node:fs"; import { basename, join } from "node:path"; import where from "./lib/where.cjs";
        const url = new URL("data/a b.bin", import.meta.url);
        export default async () => [[...fs.readFileSync(url)], (await fs.promises.readFile(where.big)).length,
          fs.readdirSync(join(import.meta.dirname, "data")), fs.statSync(url).size, fs.existsSync(where.big + "x"),
          basename(import.meta.filename), where.name, (await fs.createReadStream(where.big, { start: 299_998 }).toArray()).join()];`,
      "lib/where.cjs": `exports.big = require.resolve("../data/big.txt"); exports.name = __filename.slice(__dirname.length);`,
      "data/a b.bin": Buffer.from([0, 255, 13, 10]),
      "data/big.txt": `${"x".repeat(300_000)}end`,
      "data/empty": "",
    },
  ],
  "every member of a built-in module": [
    ESM,
    {
      "index.js": `import * as process from "node:process"; import * as fs from "fs"; import { stdin } from "process";
        import * as crypto from "crypto"; import * as util from "util"; import * as module from "module";
        export default [process.cwd, fs.promises.rm, crypto.hash, util.inspect, module.createRequire].map((it) => typeof it);`,
    },
  ],
  "a require that leads back to an ES module which is running": [
    ESM,
    {
      "index.js": 'import "./a.js"; export default "survived";',
      "a.js": 'import "./b.cjs";',
      "b.cjs": 'for (const name of ["./a.js", "./index.js"]) try { require(name); } catch {}',
    },
  ],
  "the signs of Node": [
    {},
    { "index.js": "module.exports = [typeof process.versions.node, process.browser ?? null, typeof window];" },
  ],
};
