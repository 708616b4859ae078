import { downloadsAreOff, npmInstall, publish } from "./cache.js";
import { exitOnFailure, SetupError, say } from "./child.js";
import { ISOLATED_VM_VERSION, isolatedVmPrefix } from "./locate.js";

/**
 * Installs isolated-vm in the cache. If that fails rho still starts, because only plugins need it.
 * @param {NodeJS.ProcessEnv} env
 * @returns {Promise<void>}
 */
export async function setUpIsolatedVm(env) {
  const spec = `isolated-vm@${ISOLATED_VM_VERSION}`;
  const prefix = isolatedVmPrefix(env);
  const remedy = "Plugins can't run without it. Install rho again under Node 24 or 26, or";
  if (downloadsAreOff(env)) return say(`${spec} is missing, and RHO_NO_DOWNLOAD is set. ${remedy} unset that.`);

  say(`Setting up ${spec} in ${prefix}, once.`);
  try {
    await publish(prefix, "node_modules/isolated-vm/package.json", (folder) => npmInstall(spec, folder, env));
  } catch (error) {
    if (!(error instanceof SetupError)) exitOnFailure(error);
    say(`Could not set up ${spec}. ${error.message} ${remedy} try again when npm can reach its registry.`);
  }
}
