// Makes rho's names for the tools of MCP servers.
import { hash } from "node:crypto";
import { MCP_PREFIX } from "../../generations/lifecycle/conflicts.ts";

const MAX_NAME_CHARS = 64;
const MAX_SERVER_CHARS = 24;
const SUFFIX_CHARS = 8;

/** A slug never holds "__" or ends in "_", so the end of a server's prefix is never ambiguous. */
const toSlug = (name: string): string => (name.toLowerCase().match(/[a-z\d]+/g) ?? []).join("_");

/** Maps each name to a unique slug of at most `chars`. A slug that would be too long, or collide, ends in a hash. */
function uniqueSlugs(names: string[], chars: number): Map<string, string> {
  const alike = Map.groupBy(new Set(names), toSlug);
  const byName = new Map<string, string>();
  const taken = new Set(alike.keys());
  for (const [slug, group] of alike) {
    for (const name of group) {
      let chosen = slug;
      if (!slug || slug.length > chars || (group.length > 1 && name !== slug)) {
        for (let round = 0; taken.has(chosen); round++) {
          const suffix = hash("sha256", `${round} ${name}`).slice(0, SUFFIX_CHARS);
          chosen = toSlug(`${slug.slice(0, chars - SUFFIX_CHARS - 1)}_${suffix}`);
        }
        taken.add(chosen);
      }
      byName.set(name, chosen);
    }
  }
  return byName;
}

/** The start of a server's tool names. Other servers never affect it, so plugins' gates can rely on it. */
export const toolPrefix = (server: string): string =>
  `${MCP_PREFIX}${uniqueSlugs([server], MAX_SERVER_CHARS).get(server)}__`;

/** Maps a server's tool names to rho's, which are valid in a plugin's gate and for every model provider. */
export const toolNames = (prefix: string, tools: string[]): Map<string, string> =>
  new Map([...uniqueSlugs(tools, MAX_NAME_CHARS - prefix.length)].map(([tool, name]) => [tool, prefix + name]));
