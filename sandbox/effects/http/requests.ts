import type { Payload } from "../../protocol.ts";
import { count, type EffectOf, oneOf, text, texts } from "../schema.ts";

export type HeaderList = [string, string][];

const headers = (value: unknown): value is HeaderList =>
  Array.isArray(value) && value.every((pair) => texts(pair) && pair.length === 2);

export const OPERATIONS = {
  /** The payload is the request's body. Replies with a FetchHead. */
  "net.fetch": {
    fields: { url: text, method: text, headers, redirect: oneOf("follow", "manual", "error") },
    concurrency: 64,
  },
  /** Replies with a body's next chunk as its payload, or none at the end. Await each read of a body before the next. */
  "net.read": { fields: { body: count }, concurrency: 1000 },
  "net.close": { fields: { body: count } },
};

export type NetEffect = EffectOf<typeof OPERATIONS>;

export type FetchHead = {
  url: string;
  redirected: boolean;
  status: number;
  statusText: string;
  headers: HeaderList;
  /** What to pass to `net.read`, or null when the response has no body. */
  body: number | null;
};

/** A single HTTP request. Handlers don't follow redirects: `createFetcher` does, so that it can check each one. */
export interface HttpRequest {
  url: string;
  method: string;
  headers: HeaderList;
  body?: Payload;
}

export interface HttpResponse {
  status: number;
  statusText: string;
  headers: HeaderList;
  body?: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export const findHeader = (list: HeaderList, name: string): string | undefined =>
  list.find(([key]) => key.toLowerCase() === name)?.[1];
