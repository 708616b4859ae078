// Suggests narrow `net` entries for requests that were made. They should also serve the tool's other inputs.
import { orUndefined } from "../../../base/fallback.ts";
import { splitWords } from "../observer.ts";
import {
  allowsMethod,
  allowsPath,
  entryCovers,
  formatNetEntry,
  isKnownMethod,
  type NetEntry,
  type RequestSummary,
  sortMethods,
  splitByMethod,
} from "./entries.ts";
import { coversEndpoint, toEndpoint } from "./hosts.ts";

/** With more paths than this for one host and method, they are likely to come from data. */
const MAX_PATHS = 3;

/** A segment that comes before the kind of thing that is asked for, as in /api/v4/projects. */
const PREFIX = /^(api|rest|v\d[\w.]{0,10}|\d(\.\d)?)$/i;
/** A name that an API's author chose, as opposed to an id, a file's name or a secret's placeholder. */
const FIXED_NAME = /^(?!.*rho-secret-)[a-z_-]{1,30}\d?$/i;

/** Keeps a path up to the kind of thing that it asks for: /repos/acme/app gives /repos/**. */
function generalizePath(path: string, inputWords: ReadonlySet<string>): string | undefined {
  const kept: string[] = [];
  for (const segment of path.split("/").slice(1, 5)) {
    const isPrefix = PREFIX.test(segment);
    const words = splitWords(orUndefined(() => decodeURIComponent(segment)) ?? segment);
    if ((!isPrefix && !FIXED_NAME.test(segment)) || words.some((word) => inputWords.has(word))) break;
    kept.push(segment);
    if (!isPrefix) break;
  }
  return kept.length > 0 ? `/${kept.join("/")}/**` : undefined;
}

/** Returns an entry that allows the request. `inputWords` are those of the tool's input, which vary between calls. */
export function suggestEntry(request: RequestSummary, inputWords: ReadonlySet<string> = new Set()): NetEntry {
  const url = new URL(request.origin);
  const { host, port } = toEndpoint(url);
  const endpoint = url.port ? { host, port } : { host };
  const methods = request.methods.every(isKnownMethod) ? sortMethods(request.methods) : undefined;
  const path = request.path && generalizePath(request.path, inputWords);
  if (path && allowsPath({ host, path }, request.path)) return { ...endpoint, methods, path };
  // With neither a method nor a path, the entry would allow sockets too.
  return { ...endpoint, methods, path: methods ? undefined : "/**" };
}

/** Suggests an entry for one method of a request, which is no wider than the declared entry that allowed it. */
function narrowDeclared(declared: NetEntry[], request: RequestSummary, inputWords: ReadonlySet<string>): NetEntry[] {
  const endpoint = toEndpoint(new URL(request.origin));
  const allowing = listAllowing(declared, request);
  const [first] = allowing;
  if (!first) return [];
  const suggested = suggestEntry(request, inputWords);
  if (allowing.every(({ port }) => port !== undefined)) suggested.port = endpoint.port;
  if (allowing.some((entry) => entryCovers(entry, suggested))) return [suggested];
  return [{ ...suggested, port: suggested.port ?? first.port, path: first.path }];
}

/** The entries that allow the request, or one of its methods. */
export function listAllowing(entries: NetEntry[], { origin, methods, path }: RequestSummary): NetEntry[] {
  const endpoint = toEndpoint(new URL(origin));
  return entries.filter(
    (entry) =>
      coversEndpoint(entry, endpoint) &&
      methods.some((method) => allowsMethod(entry, method)) &&
      allowsPath(entry, path),
  );
}

const dedupe = (entries: NetEntry[]): NetEntry[] => [
  ...new Map(entries.map((entry) => [formatNetEntry(entry), entry])).values(),
];

/** Replaces many paths of one host and method with the folder that they share, if that was declared. */
function mergePaths(entries: NetEntry[], declared: NetEntry[]): NetEntry[] {
  const groups = Map.groupBy(entries, (entry) => formatNetEntry({ ...entry, path: undefined }));
  return [...groups.values()].flatMap((group) => {
    const [first] = group;
    if (!first || group.length <= MAX_PATHS) return group;
    const paths = group.map(({ path = "/**" }) => path.split("/"));
    const differsAt = paths[0]?.findIndex((segment, at) => paths.some((other) => other[at] !== segment)) ?? 1;
    const path = `${paths[0]?.slice(0, differsAt).join("/")}/**`;
    const merged = { ...first, path: path === "/**" && first.methods ? undefined : path };
    const isSound = group.every((entry) => entryCovers(merged, entry));
    return isSound && declared.some((entry) => entryCovers(entry, merged)) ? [merged] : group;
  });
}

/** Returns few and narrow entries that allow the requests, beside the `kept` ones, within those that were declared. */
export function suggestEntries(
  declared: NetEntry[],
  kept: NetEntry[],
  requests: RequestSummary[],
  inputWords: ReadonlySet<string>,
): NetEntry[] {
  const byMethod = requests.flatMap((request) => request.methods.map((method) => ({ ...request, methods: [method] })));
  const narrowed = dedupe(byMethod.flatMap((request) => narrowDeclared(declared, request, inputWords)));
  const all = dedupe([...kept.flatMap(splitByMethod), ...mergePaths(narrowed, declared)]);
  // An entry with a port and nothing else also allows sockets, which no other entry does for it.
  const isNeeded = (entry: NetEntry): boolean =>
    kept.includes(entry) || !all.some((other) => other !== entry && entryCovers(other, entry));
  const places = Map.groupBy(
    all.filter(isNeeded),
    (entry) => `${!entry.methods} ${formatNetEntry({ ...entry, methods: undefined })}`,
  );
  return [...places.values()].flatMap(([first, ...rest]) =>
    first?.methods
      ? { ...first, methods: sortMethods([first, ...rest].flatMap(({ methods = [] }) => methods)) }
      : (first ?? []),
  );
}
