import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import { runInNewContext } from "node:vm";
import { build } from "esbuild";

/** Modules of the guest's core that libraries share, by the name that `loadLibrary()` knows them under. */
const CORE_MODULES = { "bridge.ts": "bridge", "timers.ts": "core-timers" };

/**
 * Each file directly in lib/ is one library. An import of another library, of the core or of a Node module is
 * left for the guest to resolve, so that all of them share one instance.
 * @param {string} guest
 * @returns {import("esbuild").Plugin}
 */
const sharedModules = (guest) => ({
  name: "shared-modules",
  setup(bundler) {
    bundler.onResolve({ filter: /./ }, ({ path, resolveDir, kind }) => {
      if (kind === "entry-point") return undefined;
      if (isBuiltin(path)) return { path: `node:${path.replace(/^node:/, "")}`, external: true };
      const file = resolve(resolveDir, path);
      if (!path.startsWith(".") || !file.endsWith(".ts")) return undefined;
      if (dirname(file) === join(guest, "lib")) return { path: basename(file, ".ts"), external: true };
      if (dirname(file) !== guest) return undefined;
      const name = CORE_MODULES[/** @type {keyof typeof CORE_MODULES} */ (basename(file))];
      return name ? { path: name, external: true } : { errors: [{ text: `A library can't import ${path}.` }] };
    });
  },
});

/**
 * Code that goes before each file of a package, to stand in for globals that an isolate lacks or loads lazily.
 * @type {[RegExp, string][]}
 */
const PRELUDES = [
  // This package implements the guest's codecs. It looks for native ones first, and would find itself.
  [
    /@exodus.bytes/,
    "const globalThis = { escape, decodeURIComponent, get TransformStream() { return TransformStream; } };",
  ],
  // These packages read SharedArrayBuffer as they load, and a guest has none.
  [
    /whatwg-url|webidl-conversions/,
    "const SharedArrayBuffer = class { get byteLength() { throw new TypeError(); } get growable() { throw new TypeError(); } };",
  ],
  // This package also reads missing globals, and would load the URL library just for an `instanceof` test.
  [
    /node-inspect-extracted/,
    `const URL = class {};
     const globalThis = Object.create(null, Object.getOwnPropertyDescriptors(self));
     Object.assign(globalThis, { Atomics: {}, FinalizationRegistry: class {} });`,
  ],
  // TypeBox would load the text codecs at once, for an encoder that it seldom uses.
  [
    /typebox.build.system.hashing/,
    "class TextEncoder { encode(text) { return new globalThis.TextEncoder().encode(text); } }",
  ],
];

/**
 * Fits packages that were written for a browser to a bare isolate.
 * @param {string} guest
 * @returns {import("esbuild").Plugin}
 */
const fittedPackages = (guest) => ({
  name: "fitted-packages",
  setup(bundler) {
    const bytes = dirname(createRequire(join(guest, "main.ts")).resolve("@exodus/bytes"));
    // The browser build of @exodus/bytes needs a native TextDecoder, so its "browser" replacements are bypassed.
    bundler.onResolve({ filter: /^\./ }, ({ path, importer, resolveDir }) =>
      importer.startsWith(bytes) ? { path: resolve(resolveDir, path) } : undefined,
    );
    bundler.onResolve({ filter: /^@exodus\/bytes\// }, ({ path, importer }) => {
      // A URL is always UTF-8 here, so it needs no tables of other encodings.
      const file = importer.includes("whatwg-url") ? path.replace("encoding.js", "encoding-lite.js") : path;
      return { path: join(bytes, basename(file)) };
    });
    bundler.onResolve({ filter: /^tr46$/ }, () => ({ path: join(guest, "lib/url/domains.ts") }));
    bundler.onResolve({ filter: /^abort-controller$/ }, () => ({ path: "dom", external: true }));
    bundler.onResolve({ filter: /^(process|string_decoder)\/$/ }, ({ path }) => ({
      path: `node:${path.slice(0, -1)}`,
      external: true,
    }));
    for (const [name, prelude] of PRELUDES) {
      bundler.onLoad({ filter: new RegExp(`node_modules.(${name.source}).*\\.m?js$`) }, ({ path }) => ({
        contents: `"use strict"; ${prelude}\n${readFileSync(path, "utf8")}`,
      }));
    }
  },
});

/** These libraries build their module as one object, so its members are found by evaluating them. */
const OBJECT_MODULES = ["assert", "assert-strict", "fs", "fs-promises", "path", "process", "util-types", "zlib"];

/**
 * Evaluates a built library, with empty modules in place of the core's.
 * @param {string} outdir
 * @param {string} name
 * @returns {{ default?: object }}
 */
function evaluateLibrary(outdir, name) {
  const module = { exports: {} };
  if (Object.values(CORE_MODULES).includes(name)) return module.exports;
  const factory = runInNewContext(`${readFileSync(join(outdir, `${name}.js`), "utf8")}\n__rhoModule`);
  factory(module, module.exports, evaluateLibrary.bind(undefined, outdir));
  return module.exports;
}

/**
 * Builds the guest's core and libraries, and `exports.json`, which lists what each library exports.
 * @param {string} root
 * @param {string} outdir
 * @returns {Promise<import("esbuild").Metafile>}
 */
export async function buildGuest(root, outdir) {
  const guest = join(root, "sandbox/guest");
  const entryPoints = readdirSync(join(guest, "lib"))
    .filter((name) => name.endsWith(".ts") && !name.endsWith(".d.ts"))
    .map((name) => join(guest, "lib", name));
  /** @satisfies {import("esbuild").BuildOptions} */
  const common = {
    absWorkingDir: root,
    bundle: true,
    platform: "browser",
    target: "node24",
    minifyWhitespace: true,
    minifySyntax: true,
    logLevel: "warning",
  };
  const libraries = {
    ...common,
    entryPoints,
    outdir,
    keepNames: true,
    plugins: [sharedModules(guest), fittedPackages(guest)],
  };
  /** @satisfies {import("esbuild").BuildOptions} */
  const asModules = {
    ...libraries,
    format: "cjs",
    metafile: true,
    banner: { js: "globalThis.__rhoModule = function (module, exports, require) {" },
    footer: { js: "}; undefined" },
  };
  // Every isolate holds the core, so it is minified: a plugin has no use for its function names, which cost memory.
  const inEvery = join(guest, "lib/typebox-common.ts");
  const [, { metafile }, listing] = await Promise.all([
    build({
      ...common,
      entryPoints: [join(guest, "main.ts")],
      outfile: join(outdir, "core.js"),
      format: "iife",
    }),
    build({ ...asModules, entryPoints: entryPoints.filter((entry) => entry !== inEvery) }),
    build({ ...libraries, format: "esm", metafile: true, write: false }),
    build({ ...asModules, entryPoints: [inEvery], keepNames: false, minifyIdentifiers: true }),
  ]);
  const exported = Object.entries(listing.metafile.outputs).map(([file, { exports }]) => {
    const name = basename(file, ".js");
    const members = OBJECT_MODULES.includes(name) ? Object.keys(evaluateLibrary(outdir, name).default ?? {}) : [];
    return [name, [...new Set([...exports, ...members])].sort()];
  });
  writeFileSync(join(outdir, "exports.json"), JSON.stringify(Object.fromEntries(exported)));
  return metafile;
}
