import { formatBytes } from "../../base/bytes.ts";
import { denied, RhoError } from "../../base/errors.ts";
import type { Call } from "../../kernel/capability.ts";
import type { Pictured } from "../../kernel/hints.ts";
import { allowsEndpoint, endpointOf, formatEndpoint, parseHostEntry } from "../../sandbox/effects/http/hosts.ts";
import { asPictured } from "../images/pictures.ts";
import type { Consent } from "./consent.ts";
import { type Downloaded, download, failed, privateRefusal } from "./download.ts";
import { readHtml } from "./html.ts";
import type { WebOptions } from "./settings.ts";

const MAX_ERROR_CHARS = 1000;
const LOOPBACK = ["127.0.0.1", "::1"];

const isLocalhost = (host: string): boolean => /(^|\.)localhost$/.test(host);

/** An entry for localhost stands for its addresses too. */
function withLoopback(entries: string[]): string[] {
  return entries.flatMap((entry) => {
    const { host = "", port } = parseHostEntry(entry) ?? {};
    return [entry, ...(isLocalhost(host) ? LOOPBACK.map((address) => formatEndpoint({ host: address, port })) : [])];
  });
}

export function requireNoSecret(text: string, { redact }: WebOptions): void {
  if (redact(text) !== text) throw denied("That holds a secret, so it is not sent.", "Leave the secret out.");
}

async function extractText(page: Downloaded, raw: boolean, signal: AbortSignal): Promise<string> {
  const { url, type, bytes } = page;
  const isText = /^text\/|[/+](json|xml|yaml|toml|javascript)$/.test(type);
  if (!isText && (bytes.includes(0) || type === "application/pdf")) {
    throw failed(`${url} is not text or a picture: it is ${formatBytes(bytes.length)} of ${type || "unknown data"}.`);
  }
  const html = page.text();
  return !raw && /html/.test(type) ? readHtml("markdown", { html, url: url.href }, signal) : html;
}

export async function fetchPage(
  options: WebOptions,
  consent: Consent,
  { url: given, raw = false }: { url: string; raw?: boolean },
  call: Call,
): Promise<string | Pictured> {
  const { signal } = call;
  const { allow = [], resolve } = options;
  const first = URL.parse(given);
  if (!first) {
    throw new RhoError("invalid_input", {
      problem: "That is not a URL.",
      remedy: 'Give one like "https://example.com/".',
    });
  }
  requireNoSecret(given, options);
  const privateEntries = withLoopback(allow);
  async function admit(url: URL): Promise<void> {
    const endpoint = endpointOf(url);
    if (allow.includes("*") || allowsEndpoint(privateEntries, endpoint)) return;
    // Nobody is asked about localhost: only the settings allow a private address.
    if (isLocalhost(endpoint.host) && allowsEndpoint(privateEntries, { ...endpoint, host: "127.0.0.1" })) return;
    if (isLocalhost(endpoint.host)) throw privateRefusal(endpoint.host, endpoint.host, `localhost:${endpoint.port}`);
    await consent.require(url, call);
  }
  const asked = first.href.replace(/#.*/, "");
  const page = await download(first, { privateEntries, admit, resolve, signal });
  if (page.status >= 400) {
    const body = await extractText(page, raw, signal).then(options.redact, () => "");
    throw failed(`${page.url} answered with status ${page.status}.`, body.slice(0, MAX_ERROR_CHARS).toWellFormed());
  }
  const pictured = asPictured(page.bytes, page.url.href);
  if (pictured) return pictured;
  const text = (await extractText(page, raw, signal)) || "[The page has no text. It may need JavaScript.]";
  return page.url.href === asked ? text : `[Redirected to ${page.url}]\n\n${text}`;
}
