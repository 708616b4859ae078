// Locates rho's caches and isolated-vm. Both the launcher and rho itself use this file.
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";

export const ISOLATED_VM_VERSION = "7.0.2";

/**
 * Whether isolated-vm ships a binary for a version of Node, written as in `process.versions.node`.
 * @param {string} version
 * @returns {boolean}
 */
export const isSupported = (version) => /^(24|26)\./.test(version);

/**
 * The folder for what rho downloads once per machine: Node, isolated-vm and plugins' npm packages.
 * @param {NodeJS.ProcessEnv} env
 * @returns {string}
 */
export const cacheDir = (env) => resolve(env.RHO_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "rho"));

/**
 * The folder where V8 caches rho's compiled code. V8 runs that code unchecked, so it is kept beside rho's own code:
 * whoever can write the cache could already write rho. If the folder is read-only, rho runs without a cache.
 * @param {string} root rho's own folder
 * @returns {string}
 */
export const codeCacheDir = (root) => join(root, "dist/.code-cache");

/**
 * npm leaves isolated-vm out when it installs rho under an old Node. The launcher then installs it under this prefix.
 * @param {NodeJS.ProcessEnv} env
 * @returns {string}
 */
export const isolatedVmPrefix = (env) => join(cacheDir(env), `isolated-vm-${ISOLATED_VM_VERSION}`);

/**
 * The folder of isolated-vm, if the one version that rho trusts is beside rho or in the cache.
 * @param {string} root rho's own folder
 * @param {NodeJS.ProcessEnv} env
 * @returns {string | undefined}
 */
export function findIsolatedVm(root, env) {
  for (const from of [root, isolatedVmPrefix(env)]) {
    const require = createRequire(join(from, "package.json"));
    try {
      const manifest = require.resolve("isolated-vm/package.json");
      if (require(manifest).version === ISOLATED_VM_VERSION) return dirname(manifest);
    } catch {
      // Not installed there.
    }
  }
  return undefined;
}
