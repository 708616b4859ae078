import { isIP } from "node:net";
import { dirname } from "node:path";
import { byName } from "../../base/text.ts";
import { compileGlob, globFault } from "../../sandbox/effects/files/globs.ts";
import {
  allowsEndpoint,
  type Endpoint,
  endpointOf,
  formatEndpoint,
  isPrivateAddress,
  parseHostEntry,
} from "../../sandbox/effects/http/hosts.ts";
import type { Permissions } from "../../sandbox/permissions.ts";
import type { Seen } from "./observer.ts";

/** A glob that was used for more paths than this stands for them. */
export const MAX_NAMED_PATHS = 5;

/** Each is written as a plugin declares it, with no empty key. */
export interface Needs {
  /** The declared entries that allowed something, and the rest. */
  used: Partial<Permissions>;
  unused: Partial<Permissions>;
  /** Allows all that was seen, and little else. */
  smallest: Partial<Permissions>;
}

interface Split {
  used: string[];
  smallest: string[];
}

function foldersAbove(paths: string[]): Set<string> {
  const folders = new Set<string>();
  for (const path of paths) for (let at = dirname(path); at !== "."; at = dirname(at)) folders.add(at);
  return folders;
}

/** Whether this path can be written as a glob that matches it alone. */
const isPlain = (path: string): boolean => !/[*?[\]{}\\]/.test(path) && globFault(path) === undefined;

function splitGlobs(globs: string[], seen: Seen["paths"]["read"], kept: (glob: string) => boolean): Split {
  const matchers = globs.map(compileGlob);
  const above = foldersAbove([...seen.keys()]);
  const byGlob = Map.groupBy(
    [...seen.keys()].filter((path) => seen.get(path) === "matched" || !above.has(path)),
    (path) => matchers.find((glob) => glob.match(path)) ?? matchers.find((glob) => glob.match(path, true)),
  );
  const split: Split = { used: [], smallest: [] };
  for (const matcher of matchers) {
    const [glob, paths = []] = [matcher.pattern, byGlob.get(matcher)];
    if (paths.length === 0 && !kept(glob)) continue;
    const isNamed = !kept(glob) && paths.length <= MAX_NAMED_PATHS && paths.every(isPlain);
    // Naming a folder that the glob only leads through would allow a file of that name.
    split.smallest.push(...(isNamed && paths.every((path) => matcher.match(path)) ? paths : [glob]));
    split.used.push(glob);
  }
  return split;
}

function splitHosts(entries: string[], urls: URL[], kept: (entry: string) => boolean = () => false): Split {
  const reached = urls.filter((url) => allowsEndpoint(entries, endpointOf(url)));
  const used = entries.filter(
    (entry) => kept(entry) || reached.some((url) => allowsEndpoint([entry], endpointOf(url))),
  );
  const entryFor = (url: URL): string => {
    const { host } = endpointOf(url);
    return formatEndpoint(!url.port && allowsEndpoint(entries, { host }) ? { host } : endpointOf(url));
  };
  return { used, smallest: [...entries.filter(kept), ...reached.map(entryFor)] };
}

/** A name may have led to this private address, which needs its own entry. */
const mayStandBehind = (entry: Endpoint | undefined, { host, port }: Endpoint): boolean =>
  entry !== undefined && isPrivateAddress(entry.host) && isIP(host) === 0 && (entry.port ?? port) === port;

const withoutEmpty = (permissions: Permissions): Partial<Permissions> =>
  Object.fromEntries(Object.entries(permissions).filter(([, entries]) => Object.keys(entries).length > 0));

/** What a program does is out of sight, so once one is run, all that it could write and reach counts as used. */
export function needsOf(declared: Permissions, seen: Seen): Needs {
  const ranProgram = seen.programs.size > 0;
  const urls = [...seen.origins].map((origin) => new URL(origin));
  const isKeptHost = (entry: string): boolean =>
    ranProgram || urls.some((url) => mayStandBehind(parseHostEntry(entry), endpointOf(url)));
  const splits = {
    read: splitGlobs(declared.read, seen.paths.read, () => false),
    write: splitGlobs(declared.write, seen.paths.write, (glob) => ranProgram && /(^|\/)\*\*$/.test(glob)),
    net: splitHosts(declared.net, urls, isKeptHost),
    exec: { used: [...seen.programs], smallest: [...seen.programs] },
    tools: { used: [...seen.tools], smallest: [...seen.tools] },
  };
  const secrets = Object.entries(declared.secrets);
  const asked = secrets.filter(([name]) => seen.secrets.has(name));
  const gather = (pick: (key: keyof typeof splits) => string[], hosts: [string, string[]][]): Partial<Permissions> => {
    const of = (key: keyof typeof splits): string[] => [...new Set(pick(key))].sort(byName);
    const [read, write, net, exec, tools] = [of("read"), of("write"), of("net"), of("exec"), of("tools")];
    return withoutEmpty({ read, write, net, secrets: Object.fromEntries(hosts), exec, tools });
  };
  return {
    used: gather((key) => splits[key].used, asked),
    unused: gather(
      (key) => declared[key].filter((entry) => !splits[key].used.includes(entry)),
      secrets.filter(([name]) => !seen.secrets.has(name)),
    ),
    smallest: gather(
      (key) => splits[key].smallest,
      asked.map(([name, hosts]) => [name, [...new Set(splitHosts(hosts, urls).smallest)].sort(byName)]),
    ),
  };
}
