// Builds dist/. Plain JavaScript, because npm runs it under whichever Node is installing rho.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { becomeProgram, exitOnFailure } from "../bin/child.js";
import { codeCacheDir } from "../bin/locate.js";
import { buildConsole } from "./build-console.js";
import { fewChunks, requireDefaultImports, writeAsCommonJs } from "./chunks.js";
import { BUILD_STAMP, CLEAN_STAMP, filesUnder, hashOfSources, ROOT } from "./fresh.js";
import { findPinnedNode, PINNED_NODE } from "./node-sources/pinned.js";
import { thirdPartyNotices } from "./third-party.js";

process.env.GOGC ??= "400"; // esbuild and tsc are Go programs, and by default spend a third of a build on garbage.

const DIST = join(ROOT, "dist");
const ENTRIES = { index: "app/index.ts", cli: "frontends/main.ts" };
/** Each of these runs in a thread or process of its own, and is bundled apart from the rest. */
const STANDALONE_ENTRIES = {
  "html-thread": "capabilities/web/html-thread.ts",
  "pdf-reader": "agent/attachments/pdf-reader.ts",
};
/** The processes that run a plugin's code and its SQL. Each is one file, since it is shown little else. */
const SANDBOX_ENTRIES = { worker: "sandbox/worker/main.ts", database: "sandbox/sqlite/main.ts" };
const DEFINE_REQUIRE =
  'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);';
/** esbuild names the parts that entries share, or import lazily, by a hash of their contents. */
const CHUNK = /^[^/]+-[A-Z0-9]{8}\.c?js$/;

/** @satisfies {import("esbuild").TransformOptions} */
const output = {
  platform: "node",
  target: "node24",
  // Names stay, and lines are short, so that a stack trace can still be read.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  logLevel: "warning",
};
/** @satisfies {import("esbuild").BuildOptions} */
const forNode = { ...output, absWorkingDir: ROOT, bundle: true, metafile: true };

/**
 * @param {string} outdir
 * @returns {Promise<void>}
 */
async function emitTypes(outdir) {
  const args = ["node_modules/typescript/bin/tsc", "--project", "tsconfig.types.json", "--outDir", outdir];
  await promisify(execFile)(process.execPath, args, { cwd: ROOT }).catch((error) => {
    throw new Error(`tsc could not emit the library's types.\n${error.stdout}${error.stderr}`);
  });
}

/**
 * Builds the library and the command, which share their chunks.
 * @param {string} outdir
 * @returns {Promise<import("esbuild").Metafile>}
 */
async function buildHost(outdir) {
  const { outputFiles, metafile } = await build({
    ...forNode,
    entryPoints: ENTRIES,
    outdir,
    outExtension: { ".js": ".cjs" },
    format: "esm",
    splitting: true,
    write: false,
    // These bring a binary. The rest is bundled, which makes a start much quicker, and is not installed with rho.
    external: ["esbuild", "typescript", "@lydell/*", "@vscode/*"],
    plugins: [fewChunks],
  });
  requireDefaultImports(metafile);
  await Promise.all(outputFiles.map((chunk) => writeAsCommonJs(chunk, output)));
  // The entries that others import are ES modules.
  for (const [name, source] of Object.entries(ENTRIES)) {
    const names = Object.values(metafile.outputs).find(({ entryPoint }) => entryPoint === source)?.exports;
    writeFileSync(
      join(outdir, `${name}.js`),
      `${DEFINE_REQUIRE}\nexport const { ${names} } = require("./${name}.cjs");\n`,
    );
  }
  return metafile;
}

/**
 * @param {string} outdir
 * @returns {Promise<void>}
 */
async function buildInto(outdir) {
  const { buildGuest } = await import("./build-guest.js"); // It can be loaded only by the pinned Node.
  const [page, guest, host, worker, standalone] = await Promise.all([
    buildConsole(ROOT, join(outdir, "console")),
    buildGuest(ROOT, join(outdir, "guest")),
    buildHost(outdir),
    build({ ...forNode, entryPoints: SANDBOX_ENTRIES, outdir, outExtension: { ".js": ".cjs" }, format: "cjs" }),
    build({ ...forNode, entryPoints: STANDALONE_ENTRIES, outdir, format: "esm", banner: { js: DEFINE_REQUIRE } }),
    emitTypes(join(outdir, "types")),
  ]);
  const metafiles = [page, guest, host, worker.metafile, standalone.metafile];
  writeFileSync(join(outdir, "THIRD-PARTY.md"), thirdPartyNotices(ROOT, metafiles));
}

/**
 * Moves a finished build into dist/ file by file, chunks first, so that a running rho never finds one missing.
 * Such a rho may yet import a chunk of an earlier build, so those stay unless `clean` is set.
 * @param {string} staging
 * @param {boolean} clean
 * @returns {boolean} whether none stays
 */
function moveIntoDist(staging, clean) {
  const built = filesUnder(staging).sort((a, b) => Number(CHUNK.test(b)) - Number(CHUNK.test(a)));
  for (const file of built) {
    mkdirSync(dirname(join(DIST, file)), { recursive: true });
    renameSync(join(staging, file), join(DIST, file));
  }
  const stale = filesUnder(DIST).filter((file) => !file.startsWith(".") && !built.includes(file));
  for (const file of stale) if (clean || !CHUNK.test(file)) rmSync(join(DIST, file), { force: true });
  rmSync(codeCacheDir(ROOT), { recursive: true, force: true, maxRetries: 3 }); // Or it would keep every build's chunks.
  return clean || !stale.some((file) => CHUNK.test(file));
}

if (process.versions.node !== PINNED_NODE) {
  await findPinnedNode(process.env)
    .then((node) => becomeProgram(node, process.argv.slice(1), {}))
    .catch(exitOnFailure);
}

const sources = hashOfSources(); // Taken first: a save during the build must count as newer than it.
mkdirSync(DIST, { recursive: true });
const staging = mkdtempSync(join(DIST, ".build-"));
// On exit, because other bundles are still being written when one of them fails.
process.on("exit", () => rmSync(staging, { recursive: true, force: true }));
try {
  await buildInto(staging);
  writeFileSync(join(staging, "sources.hash"), sources);
  rmSync(join(DIST, CLEAN_STAMP), { force: true });
  if (moveIntoDist(staging, process.argv.includes("--clean"))) writeFileSync(join(DIST, CLEAN_STAMP), sources);
  writeFileSync(join(DIST, BUILD_STAMP), sources);
} catch (error) {
  const shownByEsbuild = error instanceof Error && "errors" in error;
  if (!shownByEsbuild) console.error(error);
  process.exitCode = 1;
}
