import { parseHTML } from "linkedom";
import type { Page } from "./markdown.ts";

const MAX_TEXT_CHARS = 500;

export interface Results {
  results: { title: string; url: string; excerpt: string }[];
  /** "read" for a real results page. A robot check or an unknown page must not be reported as "no results". */
  verdict: "read" | "challenge" | "unknown";
}

const readWords = (node: { textContent: string | null } | null): string =>
  (node?.textContent ?? "").replace(/\s+/g, " ").trim().slice(0, MAX_TEXT_CHARS);

/** Returns a result's real URL. Most links go through DuckDuckGo's redirector, and adverts, at `/y.js`, are dropped. */
function resolveLink(href: string | null | undefined, base: string): string | undefined {
  const link = href ? URL.parse(href, base) : null;
  const target = link?.pathname === "/l/" ? URL.parse(link.searchParams.get("uddg") ?? "") : link;
  return target && /^https?:$/.test(target.protocol) && target.pathname !== "/y.js" ? target.href : undefined;
}

/** Reads the results page of DuckDuckGo's HTML version. */
export function parseResults({ html, url: base }: Page): Results {
  const { document } = parseHTML(html);
  const results: Results["results"] = [];
  for (const block of document.querySelectorAll(".result:not(.result--ad)")) {
    const link = block.querySelector(".result__a");
    const url = resolveLink(link?.getAttribute("href"), base);
    if (url) results.push({ title: readWords(link), url, excerpt: readWords(block.querySelector(".result__snippet")) });
  }
  if (results.length > 0 || document.querySelector(".no-results, .result--no-result"))
    return { results, verdict: "read" };
  return { results, verdict: document.querySelector('[class*="anomaly"], #challenge-form') ? "challenge" : "unknown" };
}
