// The guest's bindings depend on Node's internals, so dist/ is always built by one version of Node.
import { existsSync } from "node:fs";
import { cachedNode, cachedNodePath, identifyNode } from "../../bin/node.js";

/** CONTRIBUTING.md says what to check when this changes. */
export const PINNED_NODE = "24.16.0";

/**
 * Returns the path of the pinned Node, downloading it into rho's cache if needed.
 * @param {NodeJS.ProcessEnv} env
 * @returns {Promise<string>}
 */
export async function findPinnedNode(env) {
  const candidates = [env.RHO_NODE, cachedNodePath(Number.parseInt(PINNED_NODE, 10), env)];
  const found = candidates.find((node) => node && existsSync(node) && identifyNode(node, env)?.version === PINNED_NODE);
  const why = `rho is built with Node ${PINNED_NODE}, and this is Node ${process.versions.node}.`;
  return found ?? cachedNode(PINNED_NODE, why, env, `Install Node ${PINNED_NODE}, and name it in RHO_NODE.`);
}
