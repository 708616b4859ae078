// Sends requests to rho. The token is in sessionStorage, since a cookie would also go to every other local server.
import { EventSourceParserStream } from "eventsource-parser/stream";
import { type Failure, RhoError, toError } from "../../../../base/errors.ts";
import type { Routes } from "../../api.ts";
import type { Credentials } from "./route.ts";
import { Store } from "./store.ts";

const TOKEN = "rho-token";
const RETRY_MS = 1000;

export const isTokenRefused = new Store(false);

/** Keeps the code of an error from the server. Any other error is a bug in the page. */
export const toPageFailure = (error: unknown): Failure =>
  error instanceof RhoError ? error : { code: "internal", message: String(error) };

async function send(method: string, path: string, input: object, signal?: AbortSignal): Promise<Response> {
  const token = sessionStorage.getItem(TOKEN);
  const isGet = method === "GET";
  const query = Object.entries(isGet ? input : {}).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, String(value)]],
  );
  const response = await fetch(query.length > 0 ? `${path}?${new URLSearchParams(query)}` : path, {
    method,
    signal,
    headers: {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(!isGet && { "content-type": "application/json" }),
    },
    body: isGet ? undefined : JSON.stringify(input),
  }).catch(() => {
    throw toError({ code: "disconnected", message: "rho didn't answer. Check that `rho console` is still running." });
  });
  if (response.ok) return response;
  if (response.status === 401 && token === sessionStorage.getItem(TOKEN)) isTokenRefused.set(true);
  throw toError((await response.json()).error);
}

export async function api<Route extends keyof Routes>(
  route: Route,
  input: Routes[Route][0],
  signal?: AbortSignal,
): Promise<Routes[Route][1]> {
  const [method = "", path = ""] = route.split(" ");
  return (await send(method, path, input, signal)).json();
}

/** Stores the token, or exchanges a one-time ticket for it. Resolves to whether the tab now has any token. */
export async function signIn({ token, ticket }: Credentials): Promise<boolean> {
  const response = ticket ? await send("POST", "/api/login", { ticket }).catch(() => undefined) : undefined;
  const traded: { token: string } | undefined = await response?.json();
  const given = token ?? traded?.token;
  if (given) sessionStorage.setItem(TOKEN, encodeURIComponent(given)); // `fetch` throws on some characters in a header.
  isTokenRefused.set(sessionStorage.getItem(TOKEN) === null);
  return !isTokenRefused.value;
}

export interface Listener<Messages> {
  on: { [Name in keyof Messages]: (data: Messages[Name]) => void };
  opened?(): void;
  lost(failure?: Failure): void;
}

/**
 * Follows a stream of server-sent events, reconnecting until `signal` aborts. A browser allows six connections to a
 * host across all tabs, so a hidden tab disconnects, unless it is the one tab that holds the Web Lock for `path`.
 */
export async function listen<Messages>(
  path: string,
  query: object,
  signal: AbortSignal,
  listener: Listener<Messages>,
): Promise<void> {
  const finished = new AbortController();
  const until = AbortSignal.any([signal, finished.signal]);
  const ended = new Promise((resolve) => until.addEventListener("abort", resolve));
  let hasLock = false;
  let pause = new AbortController();
  let wake = (): void => undefined;
  const mustPause = (): boolean => document.hidden && !hasLock;
  const pauseOrResume = (): void => (mustPause() ? pause.abort() : wake());
  document.addEventListener("visibilitychange", pauseOrResume, { signal: until });
  const holdLock = (): unknown => {
    hasLock = true;
    pauseOrResume();
    return ended;
  };
  navigator.locks.request(path, { signal: until }, holdLock).catch(() => undefined); // Rejects only on abort.
  while (!signal.aborted && !isTokenRefused.value) {
    if (mustPause()) {
      await Promise.race([ended, new Promise<void>((resolve) => (wake = resolve))]);
      continue;
    }
    pause = new AbortController();
    const closed = AbortSignal.any([signal, pause.signal]);
    const failure = await readStream(path, query, closed, listener);
    if (closed.aborted) continue;
    listener.lost(failure);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  finished.abort();
}

/** Reads one stream to its end. Resolves to the failure if the request was refused. */
async function readStream<Messages>(
  path: string,
  query: object,
  signal: AbortSignal,
  listener: Listener<Messages>,
): Promise<Failure | undefined> {
  try {
    const { body } = await send("GET", path, query, signal);
    const reader = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
    listener.opened?.();
    for (let next = await reader?.read(); next?.value; next = await reader?.read())
      listener.on[next.value.event as keyof Messages]?.(JSON.parse(next.value.data));
  } catch (error) {
    if (error instanceof RhoError) return toPageFailure(error);
  }
  return undefined;
}
