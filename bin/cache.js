// Installs downloads in rho's cache atomically, so that another rho starting at the same time never sees a partial one.
import {
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { runStep, SetupError } from "./child.js";

const ABANDONED_AFTER_MS = 24 * 60 * 60 * 1000;

/**
 * @param {NodeJS.ProcessEnv} env
 * @returns {boolean}
 */
export const downloadsAreOff = (env) => !["", "0"].includes(env.RHO_NO_DOWNLOAD ?? "");

/**
 * @param {string} path
 * @returns {void}
 */
const remove = (path) => rmSync(path, { recursive: true, force: true });

/**
 * Makes a fresh folder for one attempt to fill `place`, and removes the old folders of killed attempts.
 * @param {string} place
 * @returns {string}
 */
function startAttempt(place) {
  const cache = dirname(place);
  try {
    mkdirSync(cache, { recursive: true, mode: 0o700 });
    for (const name of readdirSync(cache).filter((name) => name.startsWith(`${basename(place)}_`))) {
      const stats = lstatSync(join(cache, name), { throwIfNoEntry: false });
      if (stats && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS) remove(join(cache, name));
    }
    return mkdtempSync(`${place}_`);
  } catch (error) {
    throw new SetupError(`Could not write to ${cache} (${error}). Set RHO_CACHE to a folder that you can write to.`);
  }
}

/**
 * Fills a fresh folder, then makes `place` a link to it (a conda environment breaks if renamed). Creating the link is
 * atomic and fails if it exists, so if two processes race, the first wins and no lock is needed.
 * @param {string} place
 * @param {string} requiredFile a file that shows that `place` is complete
 * @param {(folder: string) => Promise<void>} fill
 * @returns {Promise<void>}
 */
export async function publish(place, requiredFile, fill) {
  const folder = startAttempt(place);
  let published = false;
  try {
    await fill(folder);
    if (!existsSync(join(folder, requiredFile))) throw new SetupError(`The download holds no ${requiredFile}.`);
    // Removes a damaged install.
    if (lstatSync(place, { throwIfNoEntry: false }) && !existsSync(join(place, requiredFile))) remove(place);
    symlinkSync(basename(folder), place);
    published = true;
  } catch (error) {
    if (!(error instanceof Error && "code" in error && error.code === "EEXIST")) throw error;
  } finally {
    if (!published) remove(folder);
  }
}

/**
 * Boundary: project -> cache. A cloned project's .npmrc could name a registry, and so choose the code that every
 * project runs. `npx` and `npm run` export its settings as `npm_config_*` variables, so this removes those.
 * @param {NodeJS.ProcessEnv} env
 * @returns {NodeJS.ProcessEnv}
 */
function withoutProjectSettings(env) {
  const project = env.npm_config_local_prefix;
  if (!project || !existsSync(join(project, ".npmrc"))) return env;
  return Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith("npm_config_")));
}

/** npm's arguments. They override the user's settings, and those of any npm command that started this process. */
export const NPM_INSTALL = [
  "install",
  "--ignore-scripts",
  "--no-save",
  "--no-audit",
  "--no-fund",
  "--global=false",
  "--dry-run=false",
  "--engine-strict=false",
  "--loglevel=error",
];

/**
 * Installs one package into an empty folder, running none of its scripts.
 * @param {string} spec
 * @param {string} folder
 * @param {NodeJS.ProcessEnv} env
 * @returns {Promise<void>}
 */
export function npmInstall(spec, folder, env) {
  writeFileSync(join(folder, "package.json"), '{ "private": true }\n');
  return runStep("npm", [...NPM_INSTALL, "--prefix", folder, spec], { cwd: folder, env: withoutProjectSettings(env) });
}
