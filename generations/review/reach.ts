// Says what a plugin's tools can change and reach, for an MCP client that decides from that whether to ask its user.
import { onlyReads, parseNetEntries } from "../../sandbox/effects/http/entries.ts";
import { hasTrait } from "../../sandbox/permissions.ts";
import { type Declarations, EVERYWHERE, type Grant, listGrants } from "./grants.ts";

export interface Reach {
  /** It can change nothing, not even its own storage. */
  readOnly: boolean;
  /** It can reach something outside the project. */
  openWorld: boolean;
}

/** A confined program has only the plugin's other grants. With `unconfined`, one may run as the user, unasked. */
export function judgeGrants(grants: Grant[], unconfined: boolean): Reach {
  const bounded = grants.filter(({ kind }) => !hasTrait(kind, "programs"));
  if (grants.some(({ isForeign }) => isForeign) || (unconfined && bounded.length < grants.length))
    return { readOnly: false, openWorld: true };
  const changes = ({ kind, value }: Grant): boolean =>
    // The built-in web tools only fetch and search.
    kind === "net" ? value !== EVERYWHERE && !parseNetEntries([value]).every(onlyReads) : hasTrait(kind, "writes");
  return { readOnly: !bounded.some(changes), openWorld: bounded.some(({ kind }) => hasTrait(kind, "external")) };
}

/** Whether the plugin may write its storage, or can call a tool whose plugin may. */
function reachesStorage(plugin: string, plugins: Declarations): boolean {
  const reached = new Set([plugins.get(plugin)]);
  for (const declaration of reached) {
    if (declaration?.writesStorage !== false) return true;
    for (const tool of declaration.permissions.tools)
      for (const other of plugins.values()) if (other.tools.some(({ name }) => name === tool)) reached.add(other);
  }
  return false;
}

export function findReach(plugin: string, plugins: Declarations, unconfined: boolean): Reach {
  const { readOnly, openWorld } = judgeGrants(listGrants(plugins.get(plugin), plugins), unconfined);
  return { readOnly: readOnly && !reachesStorage(plugin, plugins), openWorld };
}
