import { URL as StandardUrl, URLSearchParams } from "whatwg-url";
import { coded, invalidType } from "./shared/errors.ts";
import { brand, INSPECT, type Inspect, pick } from "./shared/inspectable.ts";
import { toUnicode } from "./url/domains.ts";

const legacy = (): typeof import("./url-legacy.ts") => require("./url-legacy.ts");

export class URL extends StandardUrl {
  constructor(input: string | URL, base?: string | URL) {
    try {
      super(input, base);
    } catch {
      const details = { input: String(input), ...(base === undefined ? {} : { base: String(base) }) };
      throw Object.assign(coded(TypeError, "ERR_INVALID_URL", "Invalid URL"), details);
    }
  }

  static override parse(input: string, base?: string): URL | null {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }
}

brand(URL, (url) =>
  pick(
    url,
    "href",
    "origin",
    "protocol",
    "username",
    "password",
    "host",
    "hostname",
    "port",
    "pathname",
    "search",
    "searchParams",
    "hash",
  ),
);
brand(URLSearchParams, (params) => ({
  [INSPECT](_depth: number, options: object, inspect: Inspect): string {
    const pairs = Array.from(params, (pair) => pair.map((text) => inspect(text, options)).join(" => "));
    return pairs.length > 0 ? `{ ${pairs.join(", ")} }` : "{}";
  },
}));

export function fileURLToPath(input: string | URL): string {
  const url = typeof input === "string" ? new URL(input) : input;
  if (typeof url?.href !== "string") throw invalidType("path", "of type string or an instance of URL", input);
  if (url.protocol !== "file:") throw coded(TypeError, "ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
  if (url.hostname) throw coded(TypeError, "ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty');
  if (/%2f/i.test(url.pathname)) {
    throw coded(TypeError, "ERR_INVALID_FILE_URL_PATH", "File URL path must not include encoded / characters");
  }
  return decodeURIComponent(url.pathname);
}

export function pathToFileURL(path: string): URL {
  const absolute = (require("./path.ts") as typeof import("./path.ts")).resolve(path);
  const slash = path.endsWith("/") && absolute !== "/" ? "/" : "";
  const escaped = absolute.replace(/[%\\\t\n\r ?#[\]^|]/g, encodeURIComponent).replaceAll("~", "%7E");
  return new URL(`file://${escaped}${slash}`);
}

export const domainToASCII = (domain: string): string => URL.parse(`ws://${domain}`)?.hostname ?? "";
export const domainToUnicode = (domain: string): string => toUnicode(domainToASCII(domain)).domain;

export function format(
  url: URL | object | string,
  options: { auth?: boolean; fragment?: boolean; search?: boolean } = {},
): string {
  if (!(url instanceof URL)) return legacy().format(url as string);
  const copy = new URL(url);
  if (options.auth === false) copy.username = copy.password = "";
  if (options.fragment === false) copy.hash = "";
  if (options.search === false) copy.search = "";
  return copy.href;
}

export const parse = (url: string, parseQuery = false, slashesDenoteHost = false): object =>
  legacy().parse(url, parseQuery, slashesDenoteHost);
export const resolve = (from: string, to: string): string => legacy().resolve(from, to);

export { URLSearchParams };
export default {
  URL,
  URLSearchParams,
  fileURLToPath,
  pathToFileURL,
  domainToASCII,
  domainToUnicode,
  format,
  parse,
  resolve,
};
