import { cancelled } from "../../base/abort.ts";
import { formatBytes } from "../../base/bytes.ts";
import { denied, invalidInput, RhoError, toolError } from "../../base/errors.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import type { Pictured } from "../../kernel/hints.ts";
import { allowsEndpoint, formatEndpoint, parseHostEntry, toEndpoint } from "../../sandbox/effects/http/hosts.ts";
import { asPictured } from "../images/pictures.ts";
import type { Hosts } from "../shell/hosts.ts";
import { type Downloaded, download, privateRefusal } from "./download.ts";
import { readHtml } from "./html.ts";
import type { WebOptions } from "./settings.ts";

const MAX_ERROR_CHARS = 1000;
const LOOPBACK = ["127.0.0.1", "::1"];

const isLocalhost = (host: string): boolean => /(^|\.)localhost$/.test(host);

/** Adds 127.0.0.1 and ::1 for each entry that names localhost. */
function withLoopback(entries: string[]): string[] {
  return entries.flatMap((entry) => {
    const { host = "", port } = parseHostEntry(entry) ?? {};
    return [entry, ...(isLocalhost(host) ? LOOPBACK.map((address) => formatEndpoint({ host: address, port })) : [])];
  });
}

export function requireNoSecret(ctx: Context, text: string): void {
  if (ctx.redact(text) !== text) throw denied("That holds a secret, so it is not sent.", "Leave the secret out.");
}

// Boundary: model -> person. The question shows the whole parsed URL, which can't hold control codes.
async function requireConsent(url: URL, hosts: Hosts, { ask, signal }: Call): Promise<void> {
  const endpoint = toEndpoint(url);
  if (allowsEndpoint(hosts.list(), endpoint)) return;
  // A URL's host may hold a "*", which would be a wildcard in the list of allowed hosts.
  if (!/^[\w.:-]+$/.test(endpoint.host)) throw denied(`${endpoint.host} is not a host's name.`);
  const host = formatEndpoint({ host: endpoint.host });
  const question =
    `web_fetch wants ${url}\nA URL can carry anything in the project, and shell commands could reach the host too.\n` +
    `Allow ${host} in this project from now on?`;
  const answer = await hosts.askOnce("web", host, async () => {
    const given = await ask(question, signal).catch(() => undefined);
    return signal.aborted ? undefined : given; // A question that was withdrawn must not count as a "no".
  });
  if (signal.aborted) throw cancelled();
  if (answer) return;
  if (answer === false) throw denied(`A person refused to let rho fetch from ${host}.`);
  throw new RhoError("needs_approval", {
    problem: `${host} is not an allowed host, and nobody is here to ask.`,
    remedy: `A person can allow it with \`rho hosts allow ${host}\`, or in web.allow in rho's settings.json.`,
  });
}

async function extractText(page: Downloaded, raw: boolean, signal: AbortSignal): Promise<string> {
  const { url, type, bytes } = page;
  const isText = /^text\/|[/+](json|xml|yaml|toml|javascript)$/.test(type);
  if (!isText && (bytes.includes(0) || type === "application/pdf")) {
    throw toolError(
      `${url} is not text or a picture: it is ${formatBytes(bytes.length)} of ${type || "unknown data"}.`,
    );
  }
  const html = page.text();
  return !raw && /html/.test(type) ? readHtml("markdown", { html, url: url.href }, signal) : html;
}

export async function fetchPage(
  ctx: Context,
  options: WebOptions,
  given: string,
  raw: boolean,
  call: Call,
): Promise<string | Pictured> {
  const { signal } = call;
  const { allow = [], hosts, env, resolve } = options;
  const first = URL.parse(given);
  if (!first) throw invalidInput("That is not a URL.", 'Give one like "https://example.com/".');
  requireNoSecret(ctx, given);
  const privateEntries = withLoopback(allow);
  async function admit(url: URL): Promise<void> {
    const endpoint = toEndpoint(url);
    if (allow.includes("*") || allowsEndpoint(privateEntries, endpoint)) return;
    // Nobody is asked about localhost: only the settings allow a private address.
    if (isLocalhost(endpoint.host) && allowsEndpoint(privateEntries, { ...endpoint, host: "127.0.0.1" })) return;
    if (isLocalhost(endpoint.host)) throw privateRefusal(endpoint.host, endpoint.host, `localhost:${endpoint.port}`);
    await requireConsent(url, hosts, call);
  }
  const requested = first.href.replace(/#.*/, "");
  const page = await download(first, { privateEntries, admit, env, resolve, signal });
  if (page.status >= 400) {
    const body = await extractText(page, raw, signal).then(ctx.redact, () => "");
    throw toolError(`${page.url} answered with status ${page.status}.`, body.slice(0, MAX_ERROR_CHARS).toWellFormed());
  }
  const pictured = asPictured(page.bytes, page.url.href);
  if (pictured) return pictured;
  const text = (await extractText(page, raw, signal)) || "[The page has no text. It may need JavaScript.]";
  return page.url.href === requested ? text : `[Redirected to ${page.url}]\n\n${text}`;
}
