export type Redact = (text: string) => string;

/** Redacts each string and key of a JSON value. In JSON text, escapes would hide a secret that has a quote in it. */
export function redactJson<T>(value: T, redact: Redact): T {
  if (typeof value === "string") return redact(value) as T;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => redactJson(item, redact)) as T;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [redact(key), redactJson(item, redact)])) as T;
}
