// The parser behind the guest's URL. A URL crosses as its `href`, and a URLPattern as its arguments.
import { domainToASCII, domainToUnicode, format, URLPattern } from "node:url";

const PARTS = ["protocol", "host", "hostname", "port", "username", "password", "pathname", "search", "hash"] as const;
export type UrlPart = (typeof PARTS)[number];

export function asString(value: unknown): string {
  if (typeof value !== "string") throw new TypeError("Expected a string.");
  return value;
}

function asList(value: unknown): unknown[] {
  if (!Array.isArray(value)) throw new TypeError("Expected a list of arguments.");
  return value.slice(0, 3);
}

const PATTERN_PARTS = [...PARTS.filter((part) => part !== "host"), "hasRegExpGroups"];
const MAX_CACHED_PATTERNS = 256;
const MAX_CACHED_CHARS = 2000;

function createPatterns() {
  const cache = new Map<string, URLPattern>();
  function compile(args: unknown[]): URLPattern {
    const key = JSON.stringify(asList(args).map((arg) => [typeof arg, arg]));
    const pattern: URLPattern = cache.get(key) ?? Reflect.construct(URLPattern, asList(args));
    if (cache.size >= MAX_CACHED_PATTERNS) cache.clear();
    if (key.length <= MAX_CACHED_CHARS) cache.set(key, pattern);
    return pattern;
  }
  return {
    describePattern(args: unknown[]): Record<string, unknown> {
      const pattern = compile(args);
      return Object.fromEntries(PATTERN_PARTS.map((part) => [part, Reflect.get(pattern, part)]));
    },
    testPattern: (args: unknown[], input: unknown[]): boolean => compile(args).test(...(asList(input) as [])),
    /** The clone is made of plain objects, and Node's own result is not. */
    execPattern: (args: unknown[], input: unknown[]): object | null =>
      structuredClone(compile(args).exec(...(asList(input) as []))),
  };
}

export const createUrl = () => ({
  ...createPatterns(),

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
