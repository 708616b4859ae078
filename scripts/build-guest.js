import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, dirname, join, relative, resolve } from "node:path";
import { createContext, runInContext } from "node:vm";
import { build } from "esbuild";
import { GLOBALS, MODULES } from "../sandbox/guest/manifest.ts";
import { extractNodeLibraries } from "./node-sources/extract.js";

/** The parentheses make V8 compile the function at once, which parses it once and puts it in the code cache. */
const BANNER = "globalThis.__rhoModule = (function (module, exports, require) {";
const FOOTER = "}); undefined";

/** @type {(path: string) => boolean} Whether a path from lib/ is a library: a file directly in it, or under node/. */
const isLibrary = (path) => /^(node\/.+|[^/]+)(?<!\.d)\.ts$/.test(path);

/** Modules of the guest's core that libraries share, by the name that `loadLibrary()` knows them under. */
const CORE_MODULES = { "bridge.ts": "bridge", "timers.ts": "core-timers" };

/**
 * An import of another library, of the core or of a Node module is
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
      if (path.startsWith("node/")) return { path, external: true };
      const file = resolve(resolveDir, path);
      if (!path.startsWith(".") || !file.endsWith(".ts")) return undefined;
      const inLib = relative(join(guest, "lib"), file);
      if (isLibrary(inLib)) return { path: inLib.slice(0, -".ts".length), external: true };
      // The manifest holds only constants, so a library may have its own copy.
      if (dirname(file) !== guest || basename(file) === "manifest.ts") return undefined;
      const name = CORE_MODULES[/** @type {keyof typeof CORE_MODULES} */ (basename(file))];
      return name ? { path: name, external: true } : { errors: [{ text: `A library can't import ${path}.` }] };
    });
  },
});

/**
 * TypeBox would load the text codecs at once, for an encoder that it seldom uses.
 * @type {import("esbuild").Plugin}
 */
const lazyTypeBoxEncoder = {
  name: "lazy-typebox-encoder",
  setup(bundler) {
    const encoder = "class TextEncoder { encode(text) { return new globalThis.TextEncoder().encode(text); } }";
    bundler.onLoad({ filter: /node_modules.typebox.build.system.hashing.*\.m?js$/ }, ({ path }) => ({
      contents: `"use strict"; ${encoder}\n${readFileSync(path, "utf8")}`,
    }));
  },
};

/**
 * Lists the members of each module, by its library. A module that a library of ours builds as one object, its default
 * export, is loaded for that as a guest would load it, but without a worker.
 * @param {string} outdir
 * @param {string} loader libraries.ts, bundled as the global `loader`
 * @param {Map<string, string[]>} own
 * @returns {Record<string, string[]>}
 */
function listMembers(outdir, loader, own) {
  process.noDeprecation = true; // Loading "punycode" or "sys" would print a warning.
  const guest = createContext({ __rhoNative: {}, queueMicrotask });
  runInContext(`globalThis.self = globalThis; ${loader}`, guest);
  guest.loader.installLibraries((/** @type {string} */ name) =>
    runInContext(readFileSync(join(outdir, `${name}.js`), "utf8"), guest, `${name}.js`),
  );
  const entries = Object.entries(MODULES).map(([module, library]) => {
    const names = own.get(library) ?? ["default", ...Object.keys(process.getBuiltinModule(module) ?? {})];
    const isOneObject = own.get(library)?.includes("default");
    return [
      library,
      (isOneObject ? ["default", ...Object.keys(guest.loader.loadNodeModule(module))] : names).toSorted(),
    ];
  });
  return Object.fromEntries(entries);
}

/**
 * Writes those of Node's own modules that the manifest names, or that a library of ours imports.
 * @param {string} outdir
 * @param {import("esbuild").Metafile} metafile
 * @param {Map<string, string[]>} own
 * @returns {Promise<void>}
 */
async function writeNodeLibraries(outdir, metafile, own) {
  const imported = Object.values(metafile.outputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  const wanted = [...Object.keys(GLOBALS), ...Object.values(MODULES), ...imported].filter((name) =>
    /^node\//.test(name),
  );
  for (const [name, code] of await extractNodeLibraries(wanted, own)) {
    mkdirSync(dirname(join(outdir, name)), { recursive: true });
    writeFileSync(join(outdir, `${name}.js`), BANNER + code + FOOTER);
  }
}

/**
 * Builds the guest's core and libraries, and `exports.json`, which lists the members of each module.
 * @param {string} root
 * @param {string} outdir
 * @returns {Promise<import("esbuild").Metafile>}
 */
export async function buildGuest(root, outdir) {
  const guest = join(root, "sandbox/guest");
  const entryPoints = readdirSync(join(guest, "lib"), { recursive: true, encoding: "utf8" })
    .filter(isLibrary)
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
    outbase: join(guest, "lib"),
    keepNames: true,
    plugins: [sharedModules(guest), lazyTypeBoxEncoder],
  };
  /** @satisfies {import("esbuild").BuildOptions} */
  const asModules = {
    ...libraries,
    format: "cjs",
    metafile: true,
    banner: { js: BANNER },
    footer: { js: FOOTER },
  };
  // Every isolate holds the core, so it is minified: a plugin has no use for its function names, which cost memory.
  const inEvery = join(guest, "lib/typebox-common.ts");
  const [, { metafile }, listing, loader] = await Promise.all([
    build({
      ...common,
      entryPoints: [join(guest, "main.ts")],
      outfile: join(outdir, "core.js"),
      format: "iife",
    }),
    build({ ...asModules, entryPoints: entryPoints.filter((entry) => entry !== inEvery) }),
    build({ ...libraries, format: "esm", metafile: true, write: false }),
    build({ ...common, entryPoints: [join(guest, "libraries.ts")], globalName: "loader", write: false }),
    build({ ...asModules, entryPoints: [inEvery], keepNames: false, minifyIdentifiers: true }),
  ]);
  const own = new Map(
    Object.entries(listing.metafile.outputs).map(([file, { exports }]) => [
      relative(outdir, resolve(root, file)).slice(0, -".js".length),
      exports,
    ]),
  );
  await writeNodeLibraries(outdir, metafile, own);
  const members = listMembers(outdir, loader.outputFiles[0]?.text ?? "", own);
  writeFileSync(join(outdir, "exports.json"), JSON.stringify(members));
  return metafile;
}
