// The parser behind the guest's URL. A URL crosses as its `href`, so the worker keeps nothing.
import { domainToASCII, domainToUnicode, format } from "node:url";

const PARTS = ["protocol", "host", "hostname", "port", "username", "password", "pathname", "search", "hash"] as const;
export type UrlPart = (typeof PARTS)[number];

export function asString(value: unknown): string {
  if (typeof value !== "string") throw new TypeError("Expected a string.");
  return value;
}

export const createUrl = () => ({
  parse: (input: string, base?: string): string | undefined =>
    URL.parse(asString(input), base === undefined ? undefined : asString(base))?.href,

  update(href: string, part: UrlPart, value: string): string {
    // Boundary: guest -> worker. The plugin picks the property that is set.
    if (!PARTS.includes(part)) throw new TypeError("A URL has no such part.");
    const url = new URL(asString(href));
    url[part] = asString(value);
    return url.href;
  },

  format: (href: string, fragment: boolean, unicode: boolean, search: boolean, auth: boolean): string =>
    format(new URL(asString(href)), { fragment, unicode, search, auth }),
  domainToASCII: (domain: string): string => domainToASCII(asString(domain)),
  domainToUnicode: (domain: string): string => domainToUnicode(asString(domain)),
});
