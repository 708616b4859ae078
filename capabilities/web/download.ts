// Downloads a URL, within limits of size and time, and keeps it from reaching private addresses.

import { MIMEType } from "node:util";
import { fetch, type Response } from "undici";
import { cancelled } from "../../base/abort.ts";
import { formatBytes, MB } from "../../base/bytes.ts";
import { denied, errorCode, errorMessage, RhoError, tooLarge, toolError } from "../../base/errors.ts";
import { orUndefined } from "../../base/fallback.ts";
import { rhoVersion } from "../../base/installation.ts";
import { chooseProxy } from "../../base/proxy/choose.ts";
import { createDispatcher } from "../../base/proxy/connect.ts";
import { followRedirects, Redirect } from "../../base/redirects.ts";
import { allowsEndpoint, formatEndpoint, isPrivateAddress, toEndpoint } from "../../sandbox/effects/http/hosts.ts";
import {
  checkForProxy,
  createGuardedLookup,
  type Resolver,
  systemResolver,
} from "../../sandbox/effects/http/network.ts";
import { MAX } from "../../sandbox/limits.ts";

export const MAX_BODY_BYTES: number = 5 * MB;
const TIMEOUT_MS = 30_000;

interface DownloadOptions {
  /** The private addresses that may be reached. Without a list, all may. */
  privateEntries: string[] | undefined;
  /** Throws unless this URL may be requested. It runs before the DNS look-up, since even that can leak data. */
  admit(url: URL): void | Promise<void>;
  env: NodeJS.ProcessEnv;
  resolve?: Resolver;
  signal: AbortSignal;
}

export interface Downloaded {
  url: URL;
  status: number;
  /** Like "text/html", or "" if the server gave none. */
  type: string;
  bytes: Buffer;
  text(): string;
}

export const privateRefusal = (hostname: string, address: string, entry: string): RhoError =>
  denied(
    `${hostname === address ? address : `${hostname} leads to ${address}, which`} is a private address.`,
    `A person can allow it by adding "${entry}" to web.allow in rho's settings.json.`,
  );

function requireFetchable(url: URL | null, { privateEntries }: DownloadOptions): URL {
  if (!url) throw toolError("The server redirected to something that is not a URL.");
  if (!/^https?:$/.test(url.protocol)) throw denied(`Only http: and https: URLs can be fetched, not ${url.protocol}`);
  if (url.username || url.password) throw denied("A URL with a user name or a password can't be fetched.");
  const endpoint = toEndpoint(url);
  if (privateEntries && isPrivateAddress(endpoint.host) && !allowsEndpoint(privateEntries, endpoint)) {
    throw privateRefusal(endpoint.host, endpoint.host, formatEndpoint(endpoint));
  }
  url.hash = "";
  return url;
}

function decode(bytes: Buffer, charset = "utf-8"): string {
  try {
    return new TextDecoder(charset).decode(bytes);
  } catch {
    throw toolError(`The page is in an encoding that rho doesn't know, ${JSON.stringify(charset.slice(0, 40))}.`);
  }
}

/** Counts bytes after decompression, so that a small download can't grow past the limit. */
async function readBody(response: Response, url: URL): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.byteLength;
    if (bytes > MAX_BODY_BYTES) throw tooLarge(`${url} is over the limit of ${formatBytes(MAX_BODY_BYTES)}.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** One request. Returns the response, or the redirect. */
async function get(url: URL, options: DownloadOptions): Promise<Downloaded | Redirect> {
  const { privateEntries, env, resolve = systemResolver, signal } = options;
  const endpoint = toEndpoint(url);
  if (privateEntries && chooseProxy(url, env)) await checkForProxy(resolve, endpoint, privateEntries, privateRefusal);
  const lookup = privateEntries && createGuardedLookup(resolve, endpoint.port, privateEntries, privateRefusal);
  const dispatcher = await createDispatcher(env, { connect: { lookup } });
  const limit = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const response = await fetch(url, {
      headers: { "user-agent": `rho/${rhoVersion()}`, accept: "text/markdown, text/html;q=0.9, */*;q=0.8" },
      redirect: "manual",
      dispatcher,
      signal: AbortSignal.any([signal, limit]),
    });
    const redirect = Redirect.from(response.status, response.headers.get("location"));
    if (redirect) return redirect;
    const type = orUndefined(() => new MIMEType(response.headers.get("content-type") ?? ""));
    const bytes = await readBody(response, url);
    const text = (): string => decode(bytes, type?.params.get("charset") ?? undefined);
    return { url, status: response.status, type: type?.essence ?? "", bytes, text };
  } catch (error) {
    const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
    if (cause instanceof RhoError) throw cause;
    if (signal.aborted) throw cancelled();
    if (limit.aborted) throw new RhoError("timeout", { problem: `${url} took over ${TIMEOUT_MS / 1000} seconds.` });
    throw toolError(`${url} can't be fetched: ${errorMessage(cause) || errorCode(cause)}.`);
  } finally {
    await dispatcher.destroy();
  }
}

// Boundary: model and server -> network. Each redirect gets the same checks as the model's first URL.
export async function download(first: URL, options: DownloadOptions): Promise<Downloaded> {
  const downloaded = await followRedirects(
    first.href,
    MAX.redirects,
    (url) => requireFetchable(url, options),
    async (url) => {
      await options.admit(url);
      return get(url, options);
    },
  );
  if (!downloaded) throw toolError(`${first} redirects more than ${MAX.redirects} times.`);
  return downloaded;
}
