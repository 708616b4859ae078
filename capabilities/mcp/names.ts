import { hash } from "node:crypto";
import { MCP_PREFIX } from "../../generations/lifecycle/conflicts.ts";

const MAX_NAME_CHARS = 64;
const MAX_SERVER_CHARS = 24;
const SUFFIX_CHARS = 8;

/** It never holds "__" nor ends in "_", so where a server's part of a name ends is never in doubt. */
const slugOf = (name: string): string =>
  name
    .toLowerCase()
    .match(/[a-z\d]+/g)
    ?.join("_") ?? "";

/** A name for each, of at most `chars`. One that would be too long, or the same as another's, ends in a hash. */
function distinct(names: string[], chars: number): Map<string, string> {
  const alike = Map.groupBy(new Set(names), slugOf);
  const byName = new Map<string, string>();
  const taken = new Set(alike.keys());
  for (const [slug, group] of alike) {
    for (const name of group) {
      let chosen = slug;
      if (!slug || slug.length > chars || (group.length > 1 && name !== slug)) {
        for (let round = 0; taken.has(chosen); round++) {
          const suffix = hash("sha256", `${round} ${name}`).slice(0, SUFFIX_CHARS);
          chosen = slugOf(`${slug.slice(0, chars - SUFFIX_CHARS - 1)}_${suffix}`);
        }
        taken.add(chosen);
      }
      byName.set(name, chosen);
    }
  }
  return byName;
}

/** What all of a server's tools' names start with. It depends on no other server, so gates can count on it. */
export const prefixOf = (server: string): string =>
  `${MCP_PREFIX}${distinct([server], MAX_SERVER_CHARS).get(server)}__`;

/** rho's name for each of a server's tools. They fit a plugin's gate, and every provider. */
export const toolNames = (prefix: string, tools: string[]): Map<string, string> =>
  new Map([...distinct(tools, MAX_NAME_CHARS - prefix.length)].map(([tool, name]) => [tool, prefix + name]));
