// Sends requests, and opens connections, through the user's proxy. undici is loaded only when it is needed.
import type { Duplex } from "node:stream";
import type { Agent, Dispatcher } from "undici";
import { errorCode, errorMessage } from "../errors.ts";
import { chooseProxy } from "./choose.ts";

const loadUndici = async (): Promise<typeof import("undici").default> => (await import("undici")).default;

/** Names the proxy in a failure, since the user would otherwise blame the server behind it. */
function blameProxy(proxy: URL, error: unknown): Error {
  const message = `The proxy at ${proxy.host} failed: ${errorMessage(error) || errorCode(error)}`;
  return Object.assign(new Error(message), { code: errorCode(error) });
}

/**
 * Creates a dispatcher that reaches each origin through its proxy, or directly. `options.connect` applies only to
 * direct connections.
 */
export async function createDispatcher(env: NodeJS.ProcessEnv, options: Agent.Options = {}): Promise<Dispatcher> {
  const { Agent, Pool, ProxyAgent, buildConnector } = await loadUndici();
  const { connect: _, ...timeouts } = options;
  return new Agent({
    ...options,
    factory(origin, poolOptions) {
      const proxy = chooseProxy(new URL(origin), env);
      if (!proxy) return new Pool(origin, poolOptions);
      const connector = buildConnector({ allowH2: false });
      const connect: typeof connector = (target, callback) =>
        connector(target, (error, socket) =>
          error ? callback(blameProxy(proxy, error), null) : callback(null, socket),
        );
      const toProxy = (url: string | URL): Dispatcher => new Pool(url, { ...timeouts, connect });
      return new ProxyAgent({
        ...timeouts,
        uri: proxy.href,
        clientFactory: toProxy,
        // undici asks for a pool to the proxy itself for plain HTTP, and for one to the server through a tunnel.
        factory: (url, tunnelled) => (new URL(origin).protocol === "http:" ? toProxy(url) : new Pool(url, tunnelled)),
      });
    },
  });
}

const sharedDispatchers = new WeakMap<NodeJS.ProcessEnv, Promise<Dispatcher>>();

/** `fetch`, through the proxy that `env` names for the URL. */
export async function fetchWithProxy(
  url: string | URL | Request,
  init: RequestInit,
  env: NodeJS.ProcessEnv,
): Promise<Response> {
  if (!chooseProxy(new URL(url instanceof Request ? url.url : url), env)) return fetch(url, init);
  const shared = sharedDispatchers.get(env) ?? createDispatcher(env);
  sharedDispatchers.set(env, shared);
  const { Dispatcher1Wrapper } = await loadUndici();
  // Node's own fetch holds an older undici, which the wrapper adapts the dispatcher to.
  return fetch(url, { ...init, dispatcher: new Dispatcher1Wrapper(await shared) } as RequestInit);
}

/** Overlapping uses share one swap. Otherwise the last to end would put back the dispatcher of another, now closed. */
let globalSwap: { users: number; undo: Promise<() => void> } | undefined;

async function swapGlobalDispatcher(env: NodeJS.ProcessEnv): Promise<() => void> {
  const { getGlobalDispatcher, setGlobalDispatcher } = await loadUndici();
  const during = await createDispatcher(env);
  const before = getGlobalDispatcher();
  setGlobalDispatcher(during);
  return () => {
    setGlobalDispatcher(before);
    void during.close();
  };
}

/** Runs a library's code that can only use the global `fetch`, with the proxy that `env` names for `url`. */
export async function withGlobalProxy<T>(url: string, env: NodeJS.ProcessEnv, work: () => Promise<T>): Promise<T> {
  if (!chooseProxy(new URL(url), env)) return work();
  globalSwap ??= { users: 0, undo: swapGlobalDispatcher(env) };
  const swap = globalSwap;
  swap.users++;
  const undo = await swap.undo;
  try {
    return await work();
  } finally {
    if (--swap.users === 0) {
      globalSwap = undefined;
      undo();
    }
  }
}

/** Opens a connection to `authority`, a "HOST:PORT", by asking the proxy with CONNECT. */
export async function openTunnel(proxy: URL, authority: string, signal: AbortSignal): Promise<Duplex> {
  const { Client } = await loadUndici();
  const client = new Client(proxy.origin, { allowH2: false });
  const credentials = decodeURIComponent(`${proxy.username}:${proxy.password}`);
  const headers = {
    host: authority,
    ...(proxy.username && { "proxy-authorization": `Basic ${Buffer.from(credentials).toString("base64")}` }),
  };
  try {
    const { statusCode, socket } = await client.connect({ path: authority, headers, signal });
    if (statusCode === 200) return socket;
    socket.on("error", () => undefined).destroy();
    throw Object.assign(new Error(`it refused ${authority} with status ${statusCode}`), { code: "ECONNREFUSED" });
  } catch (error) {
    throw blameProxy(proxy, error);
  } finally {
    await client.destroy();
  }
}
