// Decides whether a plugin's `net` entries allow one HTTP request, and says which entry would.
import { denied, type RhoError } from "../../../base/errors.ts";
import { clip } from "../../../base/text.ts";
import { type Plugin, undeclared } from "../handler.ts";
import { listEntries, type SocketPermissions } from "../sockets/permission.ts";
import { allowsMethod, allowsPath, formatNetEntry, isNarrow, type NetEntry, type RequestSummary } from "./entries.ts";
import { allowsEndpoint, coversEndpoint, formatEndpoint, isPrivateAddress, toEndpoint } from "./hosts.ts";
import { findPathHeader, listMethods } from "./overrides.ts";
import { matchesPathAsSent } from "./paths.ts";
import type { HttpRequest } from "./requests.ts";
import { suggestEntry } from "./suggest.ts";

const MAX_SHOWN_CHARS = 200;

export function summarizeRequest(request: HttpRequest): RequestSummary {
  const url = new URL(request.url);
  return {
    origin: url.origin,
    methods: listMethods(request),
    path: findPathHeader(request) ? undefined : url.pathname,
  };
}

/** The hosts to which this request may go: its own, and the private addresses that its name may lead to. */
export function listAllowedHosts(permissions: SocketPermissions, request: HttpRequest): string[] {
  const endpoint = toEndpoint(new URL(request.url));
  const entries = listEntries(permissions).filter(
    (entry) => coversEndpoint(entry, endpoint) || isPrivateAddress(entry.host),
  );
  if (!entries.some(isNarrow)) return entries.map(formatEndpoint);
  const { methods, path } = summarizeRequest(request);
  const forPath = entries.filter((entry) => allowsPath(entry, path));
  const hosts = new Set([endpoint.host, ...forPath.map(({ host }) => host).filter(isPrivateAddress)]);
  return [...hosts]
    .map((host) => ({ host, port: endpoint.port }))
    .filter((at) =>
      methods.every((method) => forPath.some((one) => coversEndpoint(one, at) && allowsMethod(one, method))),
    )
    .map(formatEndpoint);
}

/** The entry that lets this request's host name lead to `address`. It is as narrow as the name's own entries are. */
export function suggestForAddress(permissions: SocketPermissions, request: HttpRequest, address: string): string {
  const endpoint = toEndpoint(new URL(request.url));
  const own = listEntries(permissions).filter((entry) => coversEndpoint(entry, endpoint));
  if (!own.every(isNarrow)) return address;
  const summary = summarizeRequest(request);
  const fitting = own.find(
    (entry) => allowsPath(entry, summary.path) && summary.methods.every((method) => allowsMethod(entry, method)),
  );
  const { methods, path } = fitting ?? suggestEntry(summary);
  return formatNetEntry({ ...toEndpoint(new URL(`http://${address}`)), methods, path });
}

/** Explains a refusal that the entries, as a person reads them, don't seem to call for. */
function explain(entries: NetEntry[], request: HttpRequest, { methods, path }: RequestSummary): string {
  const [own = "", ...asked] = methods;
  const { pathname } = new URL(request.url);
  const near = entries.filter((entry) => allowsMethod(entry, own) && matchesPathAsSent(entry.path ?? "/**", pathname));
  if (near.length === 0) return "";
  if (near.some((entry) => allowsPath(entry, path)))
    return `, with a header or a _method field that may turn it into ${clip(asked.join(" or "), MAX_SHOWN_CHARS)}`;
  if (path === undefined) return `, with the header ${findPathHeader(request)}, which can lead to any path`;
  return `, since a server could read that path as one outside ${near[0]?.path}`;
}

function refuse({ name, permissions }: Plugin<SocketPermissions>, request: HttpRequest, isRedirect: boolean): RhoError {
  const url = new URL(request.url);
  const endpoint = toEndpoint(url);
  const host = formatEndpoint(url.port ? endpoint : { host: endpoint.host });
  const all = listEntries(permissions);
  if (!all.some(isNarrow)) return undeclared(name, `fetch from ${host}`, `"${host}"`, "net");
  const summary = summarizeRequest(request);
  const sent = clip(`${request.method} ${host}${url.pathname}`, MAX_SHOWN_CHARS);
  const why = explain(
    all.filter((entry) => coversEndpoint(entry, endpoint)),
    request,
    summary,
  );
  return denied(
    `Plugin "${name}" may not ${isRedirect ? "follow a redirect to" : "send"} ${sent}${why}.`,
    `${why ? "If that is meant, add" : "Add"} "${formatNetEntry(suggestEntry(summary))}" to its permissions.net and propose it again.`,
  );
}

// Boundary: plugin or server -> network. The plugin picks the first request, and a server each one after a redirect.
export function requireAllowed(plugin: Plugin<SocketPermissions>, request: HttpRequest, isRedirect: boolean): void {
  if (!allowsEndpoint(listAllowedHosts(plugin.permissions, request), toEndpoint(new URL(request.url))))
    throw refuse(plugin, request, isRedirect);
}
