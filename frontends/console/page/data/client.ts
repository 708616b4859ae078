// Requests to rho. The token is in this tab's sessionStorage: a cookie would also go to every other port on this host.
import { EventSourceParserStream } from "eventsource-parser/stream";
import type { Failure } from "../../../../base/errors.ts";
import type { Routes } from "../../api.ts";
import type { Entry } from "./route.ts";
import { Store } from "./store.ts";

const TOKEN = "rho-token";
const RETRY_MS = 1000;

/** Whether rho has refused this tab's token. */
export const locked = new Store(false);

export class Refusal extends Error {
  readonly code: string;

  constructor({ code, message }: Failure) {
    super(message);
    this.code = code;
  }
}

export const failureOf = (error: unknown): Failure =>
  error instanceof Refusal
    ? { code: error.code, message: error.message }
    : { code: "internal", message: String(error) };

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
    throw new Refusal({
      code: "disconnected",
      message: "rho didn't answer. Check that `rho console` is still running.",
    });
  });
  if (response.ok) return response;
  if (response.status === 401 && token === sessionStorage.getItem(TOKEN)) locked.set(true);
  throw new Refusal((await response.json()).error);
}

export async function api<Route extends keyof Routes>(
  route: Route,
  input: Routes[Route][0],
  signal?: AbortSignal,
): Promise<Routes[Route][1]> {
  const [method = "", path = ""] = route.split(" ");
  return (await send(method, path, input, signal)).json();
}

/** Resolves to whether there is a token to try. A used ticket leaves the token that this tab already had. */
export async function signIn({ token, ticket }: Entry): Promise<boolean> {
  const traded =
    ticket &&
    (await send("POST", "/api/login", { ticket }).then(
      (answer) => answer.json(),
      () => undefined,
    ));
  const given: string | undefined = token ?? traded?.token;
  if (given) sessionStorage.setItem(TOKEN, encodeURIComponent(given)); // Whatever was pasted must fit in a header.
  locked.set(sessionStorage.getItem(TOKEN) === null);
  return !locked.value;
}

export interface Listener<Messages> {
  on: { [Name in keyof Messages]: (data: Messages[Name]) => void };
  opened?(): void;
  lost(failure?: Failure): void;
}

/**
 * Follows a stream of server-sent events, and opens it again when it breaks, until the signal aborts.
 * A browser has six connections for all its tabs, so of those that are out of sight only one keeps its stream.
 */
export async function listen<Messages>(
  path: string,
  query: object,
  signal: AbortSignal,
  listener: Listener<Messages>,
): Promise<void> {
  const over = new AbortController();
  const until = AbortSignal.any([signal, over.signal]);
  const ended = new Promise((resolve) => until.addEventListener("abort", resolve));
  let hasLock = false;
  let rest = new AbortController();
  let wake = (): void => undefined;
  const mustRest = (): boolean => document.hidden && !hasLock;
  const look = (): void => (mustRest() ? rest.abort() : wake());
  document.addEventListener("visibilitychange", look, { signal: until });
  const hold = (): unknown => {
    hasLock = true;
    look();
    return ended;
  };
  navigator.locks.request(path, { signal: until }, hold).catch(() => undefined); // It ended before its turn.
  while (!signal.aborted && !locked.value) {
    if (mustRest()) {
      await Promise.race([ended, new Promise<void>((resolve) => (wake = resolve))]);
      continue;
    }
    rest = new AbortController();
    const closed = AbortSignal.any([signal, rest.signal]);
    const failure = await read(path, query, closed, listener);
    if (closed.aborted) continue;
    listener.lost(failure);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
  over.abort();
}

/** Resolves when the stream ends, to why it was refused if it was. */
async function read<Messages>(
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
    if (error instanceof Refusal) return failureOf(error);
  }
  return undefined;
}
