import { formatEndpoint, LOOPBACK, parseHostEntry } from "../http/hosts.ts";
import { LIST, type Permission } from "../permission.ts";

export interface SocketPermissions {
  net: string[];
  /** The entries of `net` that the review showed as "open connections to". */
  sockets: string[];
}

/**
 * A HOST:PORT in `net` also allows sockets, and this is the record of that. A build that was approved before rho had
 * sockets has no such list in its stored declaration, so it can still only fetch.
 */
export const sockets: Permission = {
  ...LIST,
  isDerived: true,
  traits: ["network", "external"],
  sample: '["localhost:5432"]',
  whenMissing: 'a host and its port in the net permission, like net: ["localhost:5432"] or ["example.com:443"].',
  neededBy: /^(WebSocket|(net|tls)\.(connect|createConnection))$/,
  parse: (_given, _reportProblem, { net }: { net: string[] }) =>
    net.filter((entry) => parseHostEntry(entry)?.port !== undefined),
  // The review and the least permissions speak of these entries under `net`, where the plugin wrote them.
  listGrants: () => [],
  describe: ({ value }) => `open connections to ${value}`,
  split: () => ({ used: [], unused: [], smallest: [] }),
};

/**
 * Adds the other names of each loopback entry, since people and libraries write "localhost" and "127.0.0.1" alike. The
 * name still leads only to the addresses that the result lists.
 */
export const withLoopbackNames = (entries: readonly string[]): string[] =>
  entries.flatMap((entry) => {
    const { host = "", port } = parseHostEntry(entry) ?? {};
    const others = host === "localhost" ? LOOPBACK : LOOPBACK.includes(host) ? ["localhost"] : [];
    return [entry, ...others.map((other) => formatEndpoint({ host: other, port }))];
  });

/** The entries that decide what `fetch` may reach, and which private addresses a name may lead to. */
export const listReachable = ({ net, sockets }: SocketPermissions): string[] => [...net, ...withLoopbackNames(sockets)];
