type Query = Record<string, string | string[]>;

const percentEncode = (text: unknown): string => encodeURIComponent(String(text));

/** Leaves a stray `%` as it is. */
const percentDecode = (text: string): string =>
  text.replace(/(%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());

function textOf(value: unknown): string {
  const isPrintable = ["string", "boolean", "bigint"].includes(typeof value) || Number.isFinite(value);
  return isPrintable ? String(value) : "";
}

export function stringify(
  query: unknown,
  separator?: string | null,
  equals?: string | null,
  options?: { encodeURIComponent?: (text: string) => string },
): string {
  const escaped = options?.encodeURIComponent ?? percentEncode;
  return Object.entries(typeof query === "object" ? (query ?? {}) : {})
    .flatMap(([key, values]) => [values].flat().map((value) => escaped(key) + (equals || "=") + escaped(textOf(value))))
    .join(separator || "&");
}

export function parse(
  text: unknown,
  separator?: string | null,
  equals?: string | null,
  options?: { maxKeys?: number; decodeURIComponent?: (text: string) => string },
): Query {
  const query: Query = Object.create(null);
  if (typeof text !== "string") return query;
  const plain = (part: string): string => (options?.decodeURIComponent ?? percentDecode)(part.replaceAll("+", "%20"));
  for (const pair of text.split(separator || "&", (options?.maxKeys ?? 1000) || undefined).filter(Boolean)) {
    const [first = "", ...rest] = pair.split(equals || "=");
    const [key, value] = [plain(first), plain(rest.join(equals || "="))];
    query[key] = key in query ? [query[key] ?? [], value].flat() : value;
  }
  return query;
}

export { parse as decode, percentDecode as unescape, percentEncode as escape, stringify as encode };
export default { parse, stringify, decode: parse, encode: stringify, escape: percentEncode, unescape: percentDecode };
