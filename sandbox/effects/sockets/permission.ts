import { isNarrow, type NetEntry, parseNetEntries } from "../http/entries.ts";
import { formatEndpoint, LOOPBACK, parseHostEntry } from "../http/hosts.ts";
import { LIST, type Permission } from "../permission.ts";

export interface SocketPermissions {
  net: string[];
  /** The entries of `net` that the review showed as "open connections to". */
  sockets: string[];
}

/**
 * A HOST:PORT in `net`, with no method or path, also allows sockets, and this is the record of that. A build that was approved before rho had
 * sockets has no such list in its stored declaration, so it can still only fetch.
 */
export const sockets: Permission = {
  ...LIST,
  isDerived: true,
  traits: ["network", "external"],
  sample: '["localhost:5432"]',
  whenMissing:
    'a host and its port in the net permission, like net: ["localhost:5432"] or ["example.com:443"], with no method or path.',
  neededBy: /^(WebSocket|(net|tls)\.(connect|createConnection))$/,
  parse: (_given, _reportProblem, { net }: { net: string[] }) =>
    net.filter((entry) => parseHostEntry(entry)?.port !== undefined),
  // The review and the least permissions speak of these entries under `net`, where the plugin wrote them.
  listGrants: () => [],
  describe: ({ value }) => `open connections to ${value}`,
  split: () => ({ used: [], unused: [], smallest: [] }),
};

const listOtherNames = (host: string): readonly string[] =>
  host === "localhost" ? LOOPBACK : LOOPBACK.includes(host) ? ["localhost"] : [];

/**
 * Adds the other names of each loopback entry, since people and libraries write "localhost" and "127.0.0.1" alike. The
 * name still leads only to the addresses that the result lists.
 */
export const withLoopbackNames = (entries: readonly string[]): string[] =>
  entries.flatMap((entry) => {
    const { host = "", port } = parseHostEntry(entry) ?? {};
    return [entry, ...listOtherNames(host).map((other) => formatEndpoint({ host: other, port }))];
  });

const parsed = new WeakMap<SocketPermissions, NetEntry[]>();

/** The entries that decide what `fetch` may reach, and which private addresses a name may lead to. */
export function listEntries(permissions: SocketPermissions): NetEntry[] {
  const entries =
    parsed.get(permissions) ??
    parseNetEntries(permissions.net).flatMap((entry) => {
      const hasOtherNames = isNarrow(entry)
        ? entry.port !== undefined
        : permissions.sockets.includes(formatEndpoint(entry));
      return [entry, ...(hasOtherNames ? listOtherNames(entry.host) : []).map((host) => ({ ...entry, host }))];
    });
  parsed.set(permissions, entries);
  return entries;
}

/** The hosts that any entry names. A plugin may look these up. */
export const listNamedHosts = (permissions: SocketPermissions): string[] =>
  listEntries(permissions).map(formatEndpoint);

// Boundary: program -> network. Its proxy sees only the host of an encrypted connection, so it can't check a method or
// a path.
export const listProgramHosts = (permissions: SocketPermissions): string[] =>
  listEntries(permissions).flatMap((entry) => (isNarrow(entry) ? [] : formatEndpoint(entry)));
