// `node:net`, `node:tls` and `node:dns`: a plugin opens connections to a HOST:PORT that it declared.
import { denied } from "../../../base/errors.ts";
import { type Handler, type Plugin, SystemError, undeclared } from "../handler.ts";
import { isNarrow } from "../http/entries.ts";
import {
  allowsEndpoint,
  coversEndpoint,
  type Endpoint,
  formatEndpoint,
  listPorts,
  parseHostEntry,
} from "../http/hosts.ts";
import type { BrokeredCall, EffectKind } from "../kind.ts";
import type { LiveRun } from "../live.ts";
import type { LiveSocketPermissions, LiveSockets } from "./live.ts";
import {
  listEntries,
  listNamedHosts,
  sockets as permission,
  type SocketPermissions,
  withLoopbackNames,
} from "./permission.ts";
import { type ConnectEffect, OPERATIONS, type SocketEffect } from "./requests.ts";

/** Normalises a host as a URL would, so that no other spelling of an address gets past the permissions. */
function parseHost(given: string): string {
  const endpoint = parseHostEntry(given.includes(":") && !given.startsWith("[") ? `[${given}]` : given);
  if (endpoint && endpoint.port === undefined && !endpoint.host.includes("*")) return endpoint.host;
  throw new SystemError({ code: "ENOTFOUND", syscall: "getaddrinfo", message: `getaddrinfo ENOTFOUND ${given}` });
}

/**
 * Returns the connection to make. If only the name of a looked-up address is allowed, the two change places: the name
 * is then resolved and checked like any other, and the address is used if the name still leads to it.
 */
function requireAllowed({ name, permissions }: Plugin<SocketPermissions>, effect: ConnectEffect): ConnectEffect {
  const entries = withLoopbackNames(permissions.sockets);
  if (allowsEndpoint(entries, effect)) return effect;
  const byName = effect.alias && { ...effect, host: parseHost(effect.alias), alias: effect.host };
  if (byName && allowsEndpoint(entries, byName)) return byName;
  const entry = formatEndpoint(effect);
  if (listEntries(permissions).some((listed) => isNarrow(listed) && coversEndpoint(listed, effect))) {
    throw denied(
      `Plugin "${name}" may not open connections to ${entry}: an entry with a method or a path allows only ordinary HTTP requests, which rho can check.`,
      `Use fetch, with a plain path and no Host or Upgrade header. Or add "${entry}" to its permissions.net, which allows anything there, and propose it again.`,
    );
  }
  if (!permissions.net.includes(entry)) throw undeclared(name, `open connections to ${entry}`, `"${entry}"`, "net");
  throw denied(
    `Plugin "${name}" was approved to fetch from ${entry}, but not to open connections to it.`,
    "Raise its version and propose it again.",
  );
}

// Boundary: plugin -> network. The other operations need a socket that this call opened, so they need no check.
function guard(
  { plugin, observer }: BrokeredCall<SocketPermissions>,
  handler: Handler<SocketEffect>,
): Handler<SocketEffect> {
  return async (effect, context) => {
    if (effect.op === "socket.pair" && plugin.permissions.sockets.length === 0)
      throw undeclared(plugin.name, "use TLS", 'the server\'s "HOST:PORT"', "net");
    if (!("host" in effect)) return handler(effect, context);
    const host = parseHost(effect.host);
    if (effect.op === "socket.connect") {
      const allowed = requireAllowed(plugin, { ...effect, host });
      observer?.used("sockets").add(formatEndpoint(allowed));
      return handler(allowed, context);
    }
    const ports = listPorts(listNamedHosts(plugin.permissions), host);
    if (ports.length === 0) throw undeclared(plugin.name, `look up ${host}`, `"${formatEndpoint({ host })}"`, "net");
    observer?.used("lookups").add(host);
    return handler({ ...effect, host }, context);
  };
}

/** Completes "The plugin may not ...". */
function describe(effect: SocketEffect): string {
  if (effect.op === "socket.connect") return `open a connection to ${formatEndpoint(effect)}`;
  return effect.op === "socket.lookup" ? `look up ${effect.host}` : "use a connection";
}

/** Makes a handler for a mode in which no socket opens. Closing one that failed to open is no further effect. */
const withoutSockets =
  (refuse: Handler<SocketEffect>): Handler<SocketEffect> =>
  async (effect, context) =>
    effect.op === "socket.close" ? {} : refuse(effect, context);

/** An example's machine runs no servers, so it can test what a tool does when its server is down. */
const example = withoutSockets(async (effect) => {
  const why = "(an example has no servers: test what comes before connecting, or expect this error)";
  const { host = "", port } = effect as Partial<Endpoint>;
  throw new SystemError(
    effect.op === "socket.lookup"
      ? { code: "ENOTFOUND", syscall: "getaddrinfo", message: `getaddrinfo ENOTFOUND ${host} ${why}` }
      : {
          code: "ECONNREFUSED",
          syscall: "connect",
          message: `connect ECONNREFUSED ${formatEndpoint({ host, port })} ${why}`,
        },
  );
});

export const sockets: EffectKind<typeof OPERATIONS, { sockets: string[] }> = {
  operations: OPERATIONS,
  performer: "server",
  permissions: { sockets: permission },
  exampleFields: {},
  guard,
  live(run: LiveRun<LiveSocketPermissions>) {
    let live: Promise<LiveSockets> | undefined;
    return async (effect, context) => {
      live ??= import("./live.ts").then(({ LiveSockets }) => run.use(new LiveSockets(run)));
      return (await live).perform(effect, context);
    };
  },
  example: () => example,
  trial(_run, ifAllowed) {
    const handler = ifAllowed(describe);
    let hasOpened = false;
    return async (effect, context) => {
      if (effect.op === "socket.close" && !hasOpened) return {};
      const reply = await handler(effect, context);
      hasOpened = true;
      return reply;
    };
  },
  // A conversation depends on timing and on random challenges, and may hold a password, so its bytes are not recorded.
  record: (handler) => handler,
  replay: (playback) =>
    withoutSockets(async (effect) => {
      throw playback.cannotReplay(describe(effect));
    }),
};
