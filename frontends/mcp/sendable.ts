import type { SecretService } from "../../app/service/secrets.ts";

/** `JSON.stringify` escapes a surrogate only if it is alone. Other escapes are matched so as to be passed over. */
const ESCAPE = /\\(?:(ud[89a-f][\da-f]{2})|.)/g;

/** Half of a surrogate pair, as `slice` leaves of an emoji, becomes U+FFFD. Strict parsers refuse a whole message for one. */
export function wellFormed<T>(value: T): T {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return value;
  return JSON.parse(json.replace(ESCAPE, (whole, half) => (half ? "\\ufffd" : whole)));
}

// Boundary: host -> client. The kernel takes secrets out of results and events. Whatever else is sent is redacted here.
export const sendable = <T>({ redact }: Pick<SecretService, "redact">, value: T): T => wellFormed(redact(value));
