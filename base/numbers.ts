// Detects JSON numbers that a double would round, and parses without rounding. Isolates and browsers run this too.

/** A large number with at most this many significant digits counts as exact, like `Date.now() * 1e6`. */
const ROUND_DIGITS = 13;
/** Many languages print a double with this many digits, as in 0.10000000000000001. */
const PRINTED_DIGITS = 17;
/** JavaScript prints a number this large with an exponent, so nobody mistakes it for an exact integer. */
const EXPONENT_FROM = 1e21;

/** Matches a number literal that may be too long for a double. It can also match inside a string. */
const LONG_LITERAL = /[\d.]{16,}(?:e[+-]?\d+)?|[\d.]+e[+-]?\d{3,}/gi;

/** Returns "1205" for "-0.012050e3". */
function significantDigits(literal: string): string {
  const [mantissa = ""] = literal.split(/e/i);
  return /[1-9](?:\d*[1-9])?/.exec(mantissa.replace(".", ""))?.[0] ?? "";
}

/** Whether `value` looks like an exact integer, such as an id, although nearby integers round to the same double. */
export function isUnsafeInteger(value: number): boolean {
  const size = Math.abs(value);
  return size > Number.MAX_SAFE_INTEGER && size < EXPONENT_FROM && significantDigits(`${size}`).length > ROUND_DIGITS;
}

/** Whether a decimal literal still says the same once it is a double. 0.1 does, and 9007199254740993 doesn't. */
export function fitsDouble(literal: string): boolean {
  const value = Number(literal);
  if (!Number.isFinite(value) || isUnsafeInteger(value)) return false;
  const digits = significantDigits(literal);
  if (digits === significantDigits(`${value}`)) return true;
  // Only a measurement may have extra printed digits. With under five decimals it may be money, where each one matters.
  const isMeasurement = /e|\.\d{5}/i.test(literal) && digits.length > 0 && digits.length <= PRINTED_DIGITS;
  return isMeasurement && digits === significantDigits(value.toPrecision(digits.length));
}

/** A quick check of JSON text. If it returns false, `JSON.parse` rounds none of the text's numbers. */
export const mayLoseDigits = (json: string): boolean =>
  json.matchAll(LONG_LITERAL).some(([literal]) => !fitsDouble(literal) && !Number.isNaN(Number(literal)));

/**
 * `JSON.parse`, except that a number which doesn't fit a double becomes `keep(literal)`. By default that is raw JSON:
 * `JSON.stringify` writes it back unchanged, and a tool call that gets it fails with the field's name.
 */
export function parseKeepingDigits(json: string, keep: (literal: string) => unknown = JSON.rawJSON): unknown {
  if (!mayLoseDigits(json)) return JSON.parse(json);
  return JSON.parse(json, (_key, value, { source = "" }) =>
    typeof value === "number" && !fitsDouble(source) ? keep(source) : value,
  );
}
