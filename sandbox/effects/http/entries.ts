// The entries of `permissions.net`, such as "api.github.com", "localhost:5432" or "GET api.github.com/repos/**".
import { coversEndpoint, type Endpoint, formatEndpoint, parseHostEntry } from "./hosts.ts";
import { findPatternProblem, matchesPath, normalizePath, pathCovers } from "./paths.ts";

export interface NetEntry extends Endpoint {
  /** Absent if any method is allowed. */
  methods?: string[];
  /** A pattern, as paths.ts defines it. Absent if any path is allowed. */
  path?: string;
}

/** What entries are checked against. */
export interface RequestSummary {
  origin: string;
  /** The request's method, and any that it asks the server to use instead. */
  methods: string[];
  /** Absent if a header asks the server for another path. */
  path?: string;
}

/** The methods that `fetch` can send, in the order that an entry lists them. WebDAV's and caches' come last. */
const METHODS = [
  ...["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE", "QUERY", "SEARCH", "PROPFIND", "REPORT"],
  ...["PROPPATCH", "MKCOL", "MKCALENDAR", "COPY", "MOVE", "LOCK", "UNLOCK", "PURGE"],
];

/** By HTTP's rules, these ask a server to change nothing. */
const SAFE_METHODS = ["GET", "HEAD", "OPTIONS", "QUERY", "SEARCH", "PROPFIND", "REPORT"];

export const isKnownMethod = (method: string): boolean => METHODS.includes(method);

const HOW_TO_WRITE =
  'must be a host, like "api.github.com", "*.example.com" or "127.0.0.1:8080", or name methods and a path too, like "GET,POST api.example.com/v1/**"';

function findMethodProblem(method: string): string | undefined {
  if (isKnownMethod(method)) return undefined;
  const upper = method.toUpperCase();
  if (isKnownMethod(upper)) return `must have its methods in capitals: write ${upper}`;
  if (/^(\*|ANY|ALL)$/.test(upper)) return `has no need of ${method}: an entry with no method allows them all`;
  if (/^(CONNECT|TRACE|WSS?)$/.test(upper)) return `names ${method}, which needs a socket: write "HOST:PORT" alone`;
  if (!/^[A-Z]+$/.test(upper)) return HOW_TO_WRITE;
  return `names ${method}, which is no method: use GET, HEAD, OPTIONS, POST, PUT, PATCH, DELETE or one of WebDAV's`;
}

function findPortProblem(authority: string): string | undefined {
  const [, host = "", port] = /^([^,]+):([^:,@\]]*)$/.exec(authority) ?? [];
  if (!parseHostEntry(host) || parseHostEntry(host)?.port !== undefined) return undefined;
  return `has the port "${port}", which is no number up to 65535: name one port, or write "${host}" to allow them all`;
}

/** Returns the entry, or why it is not valid. The reason completes a sentence that starts with the entry. */
export function readNetEntry(text: string): NetEntry | string {
  const [, listed = "", target = ""] = /^((?:[^\s/]+\s+)*)(.*)$/s.exec(text.trim()) ?? [];
  const methods = listed.split(/[\s,|]+/).filter(Boolean);
  const [scheme] = /^[a-z][a-z\d+.-]*:\/\//i.exec(target) ?? [];
  if (scheme)
    return `must be a host with no scheme: write "${listed}${target.slice(scheme.length).replace(/\/$/, "")}"`;
  const [, authority = "", path] = /^([^/?#]*)(.+)?$/s.exec(target) ?? [];
  if (isKnownMethod(authority)) return `names no host: write it like "${authority} api.example.com/v1/**"`;
  const endpoint = authority.includes(",") ? undefined : parseHostEntry(authority);
  if (!endpoint) return findPortProblem(authority) ?? HOW_TO_WRITE;
  const problem = methods.map(findMethodProblem).find(Boolean) ?? (path && findPatternProblem(path));
  if (problem) return problem;
  return {
    ...endpoint,
    ...(methods.length > 0 && { methods: sortMethods(methods) }),
    ...(path && { path: normalizePath(path) }),
  };
}

/** GET includes HEAD, so HEAD is left out beside it. */
export const sortMethods = (methods: string[]): string[] =>
  METHODS.filter((method) => methods.includes(method) && !(method === "HEAD" && methods.includes("GET")));

export const parseNetEntries = (texts: readonly string[]): NetEntry[] =>
  texts.map(readNetEntry).filter((entry) => typeof entry !== "string");

export const formatNetEntry = ({ methods, path = "", ...endpoint }: NetEntry): string =>
  `${methods ? `${methods.join(",")} ` : ""}${formatEndpoint(endpoint)}${path}`;

/** A narrow entry allows only HTTP requests that rho sends itself, since it can check no others. */
export const isNarrow = ({ methods, path }: NetEntry): boolean => methods !== undefined || path !== undefined;

export const onlyReads = ({ methods }: NetEntry): boolean =>
  methods?.every((method) => SAFE_METHODS.includes(method)) ?? false;

export const allowsMethod = ({ methods }: NetEntry, method: string): boolean =>
  !methods || methods.includes(method) || (method === "HEAD" && methods.includes("GET"));

export const allowsPath = ({ path: pattern = "/**" }: NetEntry, path: string | undefined): boolean =>
  pattern === "/**" || (path !== undefined && matchesPath(pattern, path));

export const splitByMethod = (entry: NetEntry): NetEntry[] =>
  entry.methods?.map((method) => ({ ...entry, methods: [method] })) ?? [entry];

/** Whether `wide` allows every request that `narrow` does. Programs get only an entry that isn't narrow. */
export const entryCovers = (wide: NetEntry, narrow: NetEntry): boolean =>
  coversEndpoint(wide, narrow) &&
  (isNarrow(narrow) || !isNarrow(wide)) &&
  (narrow.methods?.every((method) => allowsMethod(wide, method)) ?? !wide.methods) &&
  pathCovers(wide.path ?? "/**", narrow.path ?? "/**");
