// How the host's bundle is split into files, and written.
import { readFileSync, writeFileSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import { transform } from "esbuild";
import { ROOT } from "./fresh.js";
import { LAYERS } from "./layers.js";

/**
 * @param {string} path
 * @returns {string} relative to the root, with forward slashes
 */
const toProjectPath = (path) => relative(ROOT, path).replaceAll(sep, "/");

/** @param {string} path */
const isOurs = (path) => LAYERS.includes(toProjectPath(path).split("/")[0] ?? "");

/** This file runs in a process of its own, without the rest of rho. */
const STANDALONE = /\/watchdog\.ts$/;

/**
 * esbuild makes a chunk for each set of lazy modules that share a file, which would split the code that every start
 * loads into some eighty files. This plugin makes each lazy module also import that code, so that it stays in one.
 * @type {import("esbuild").Plugin}
 */
export const fewChunks = {
  name: "few-chunks",
  setup(bundler) {
    bundler.onResolve({ filter: /^\..*\.ts$/ }, ({ kind, importer, path, resolveDir }) => {
      if (kind !== "dynamic-import" || !isOurs(importer) || STANDALONE.test(importer) || STANDALONE.test(path))
        return undefined;
      return { namespace: "lazy", path: toProjectPath(resolve(resolveDir, path)) };
    });
    bundler.onLoad({ filter: /./, namespace: "lazy" }, ({ path }) => {
      const shared = ["app/wiring/open.ts", ...(path.startsWith("frontends/") ? ["frontends/main.ts"] : [])];
      const imports = shared.map((file) => `import "./${file}";`).join("");
      return { contents: `${imports} export * from "./${path}";`, resolveDir: ROOT };
    });
  },
};

/**
 * Once bundled, a CommonJS package that is imported lazily has only its default export. Tests that run the source can't
 * see that, so the build refuses any other use.
 * @param {import("esbuild").Metafile} metafile
 * @returns {void}
 */
export function requireDefaultImports({ inputs }) {
  for (const [file, { imports }] of Object.entries(inputs)) {
    if (!isOurs(resolve(ROOT, file))) continue;
    for (const { kind, path, original } of imports) {
      if (kind !== "dynamic-import" || inputs[path]?.format !== "cjs") continue;
      const lines = readFileSync(resolve(ROOT, file), "utf8").split("\n");
      const line = lines.findIndex(
        (text) => text.includes(`import("${original}")`) && !/\b(default|typeof)\b/.test(text),
      );
      if (line >= 0) throw new Error(`${file}:${line + 1}: "${original}" is CommonJS. Take its default export.`);
    }
  }
}

/**
 * Writes a chunk as CommonJS, which takes a tenth off every command's start: an ES module's import of `node:fs` or
 * `node:util` runs all their lazy getters, and `require` doesn't. esbuild splits only ES modules, hence this second step.
 * @param {import("esbuild").OutputFile} chunk
 * @param {import("esbuild").TransformOptions} options
 * @returns {Promise<void>}
 */
export async function writeAsCommonJs({ path, text }, options) {
  const { code } = await transform(text, {
    ...options,
    format: "cjs",
    supported: { "dynamic-import": false },
    banner: '"use strict"; const __fileUrl = require("node:url").pathToFileURL(__filename).href;',
    define: {
      "import.meta.url": "__fileUrl",
      "import.meta.dirname": "__dirname",
      "import.meta.filename": "__filename",
    },
    logOverride: { "empty-import-meta": "error" },
  });
  writeFileSync(path, code);
}
