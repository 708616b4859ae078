// Brings node_modules/ and dist/ up to date. Each holds a hash of what it was made from, so a second run skips both.
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { downloadsAreOff, NPM_INSTALL } from "../bin/cache.js";
import { runStep, say } from "../bin/child.js";
import { LAYERS } from "./layers.js";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));
export const BUILD_STAMP = ".sources";
/** Written like BUILD_STAMP, but only if dist/ holds no chunk of an earlier build and can be packed as it is. */
export const CLEAN_STAMP = ".clean";

const MANIFESTS = ["package.json", "package-lock.json"];

/**
 * @param {string} folder
 * @returns {string[]} the files at any depth, relative to `folder` and sorted
 */
export const filesUnder = (folder) =>
  (existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: "utf8" }) : [])
    .filter((name) => statSync(join(folder, name), { throwIfNoEntry: false })?.isFile())
    .sort();

/**
 * @param {string} file
 * @returns {string}
 */
const textOrEmpty = (file) => (existsSync(file) ? readFileSync(file, "utf8") : "");

/**
 * @param {string[]} files relative to the root
 * @returns {string}
 */
const hashFiles = (files) =>
  createHash("sha256")
    .update(JSON.stringify(files.map((file) => [file, textOrEmpty(join(ROOT, file))])))
    .digest("hex");

/** @returns {string} */
export const hashOfSources = () =>
  hashFiles([
    ...MANIFESTS,
    "tsconfig.json",
    "tsconfig.types.json",
    ...[...LAYERS, "bin", "scripts"].flatMap((top) => filesUnder(join(ROOT, top)).map((file) => join(top, file))),
  ]);

/**
 * Installs what package-lock.json names, and leaves that file as it is.
 * @param {NodeJS.ProcessEnv} env
 * @param {string} folder the package's, relative to the root
 * @returns {Promise<void>}
 */
export async function install(env, folder = ".") {
  const cwd = resolve(ROOT, folder);
  const offline = downloadsAreOff(env);
  say(`Installing packages${offline ? " from npm's cache alone, because RHO_NO_DOWNLOAD is set" : ""}.`);
  const flags = ["--include=dev", "--include=optional", offline ? "--offline" : "--prefer-offline"];
  await runStep("npm", [...NPM_INSTALL, "--prefix", cwd, ...flags], { cwd, env });
}

/**
 * Installs if a manifest changed. Also repairs an install made under an old Node, which leaves out optional packages:
 * npm rewrites its own record in node_modules/ at each install, and the hash covers that record.
 * @param {NodeJS.ProcessEnv} env with a Node that fits first on its PATH
 * @param {string} folder the package's, relative to the root
 * @returns {Promise<void>}
 */
export async function installIfStale(env, folder = ".") {
  const stamp = join(ROOT, folder, "node_modules/.rho-installed");
  const inputs = [...MANIFESTS, "node_modules/.package-lock.json"].map((file) => join(folder, file));
  if (textOrEmpty(stamp) === hashFiles(inputs)) return;
  await install(env, folder);
  writeFileSync(stamp, hashFiles(inputs));
}

/**
 * @param {string} stamp
 * @returns {boolean}
 */
export const isBuilt = (stamp) => textOrEmpty(join(ROOT, "dist", stamp)) === hashOfSources();

/**
 * @param {string} node
 * @returns {Promise<void>}
 */
export async function buildIfStale(node) {
  if (isBuilt(BUILD_STAMP)) return;
  say("Building.");
  await runStep(node, [join(ROOT, "scripts/build.js")], { cwd: ROOT });
}
