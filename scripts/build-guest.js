import { readdirSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import { build } from "esbuild";

/** Modules of the guest's core that libraries share, by the name that `library()` knows them under. */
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
  const libraries = { ...common, entryPoints, outdir, plugins: [sharedModules(guest)] };
  const [, { metafile }, listing] = await Promise.all([
    build({
      ...common,
      entryPoints: [join(guest, "main.ts")],
      outfile: join(outdir, "core.js"),
      format: "iife",
      globalName: "globalThis.__rhoCore",
    }),
    build({
      ...libraries,
      format: "cjs",
      metafile: true,
      banner: { js: "globalThis.__rhoModule = function (module, exports, require) {" },
      footer: { js: "}; undefined" },
    }),
    build({ ...libraries, format: "esm", metafile: true, write: false }),
  ]);
  const exported = Object.entries(listing.metafile.outputs).map(([file, out]) => [basename(file, ".js"), out.exports]);
  writeFileSync(join(outdir, "exports.json"), JSON.stringify(Object.fromEntries(exported)));
  return metafile;
}
