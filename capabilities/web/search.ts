import { RhoError, toolError } from "../../base/errors.ts";
import type { Context } from "../../kernel/capability.ts";
import { download } from "./download.ts";
import { requireNoSecret } from "./fetch.ts";
import { readHtml } from "./html.ts";
import type { WebOptions } from "./settings.ts";

const DUCKDUCKGO = "https://html.duckduckgo.com/html/";

export async function search(
  ctx: Context,
  options: WebOptions,
  query: string,
  limit: number,
  signal: AbortSignal,
): Promise<string> {
  const { searchUrl, env, resolve } = options;
  const endpoint = URL.parse(searchUrl ?? DUCKDUCKGO);
  if (!endpoint) throw new RhoError("invalid_settings", { problem: "web.searchUrl is not a URL.", remedy: "Fix it." });
  requireNoSecret(ctx, query);
  endpoint.searchParams.set("q", query);
  const { origin, host } = endpoint;
  function admit(url: URL): void {
    if (url.origin === origin) return;
    throw toolError(`${host} sent the search on to ${url.origin}.`, "Leave out any !bang, or fetch that site.");
  }
  // A search URL that the user configured may be a private address.
  const page = await download(endpoint, { privateEntries: searchUrl ? undefined : [], admit, env, resolve, signal });
  const { results, verdict } = await readHtml("results", { html: page.text(), url: page.url.href }, signal);
  if (verdict === "challenge" || [202, 403, 429].includes(page.status)) {
    const remedy = "Try later, or use web_fetch on a known site.";
    throw toolError(`${host} refused the search: it takes rho for a robot.`, remedy);
  }
  if (page.status !== 200) throw toolError(`${host} answered with status ${page.status}.`, "Try later.");
  if (verdict === "unknown") {
    throw toolError(`What ${host} sent is not a page of DuckDuckGo's results.`, "A person should check web.searchUrl.");
  }
  const entries = results
    .slice(0, limit)
    .map(({ title, url, excerpt }, index) => [`${index + 1}. ${title}`, url, excerpt].filter(Boolean).join("\n   "));
  return entries.join("\n\n") || "[No results.]";
}
