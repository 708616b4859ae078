import { URL as StandardUrl, URLSearchParams } from "whatwg-url";
import { codedError } from "./shared/errors.ts";
import { INSPECT, type Inspect, labelClass, pick } from "./shared/inspectable.ts";

export class URL extends StandardUrl {
  constructor(input: string | URL, base?: string | URL) {
    try {
      super(input, base);
    } catch {
      const details = { input: String(input), ...(base === undefined ? {} : { base: String(base) }) };
      throw Object.assign(codedError(TypeError, "ERR_INVALID_URL", "Invalid URL"), details);
    }
  }

  static override parse(input: string, base?: string): URL | null {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }
}

/** The names of a URL's parts, from `href` to `hash`, in the order in which Node prints them. */
const PARTS = Object.keys(StandardUrl.prototype).filter((name) => !/^to(JSON|String)$/.test(name)) as (keyof URL)[];

labelClass(URL, (url) => pick(url, ...PARTS));
labelClass(URLSearchParams, (params) => ({
  [INSPECT](_depth: number, options: object, inspect: Inspect): string {
    const pairs = Array.from(params, (pair) => pair.map((text) => inspect(text, options)).join(" => "));
    return pairs.length > 0 ? `{ ${pairs.join(", ")} }` : "{}";
  },
}));

export { URLSearchParams };
