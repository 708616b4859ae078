// Helpers that format text. The guest and the console's page use them too, so this file imports nothing.

/** Returns "1 file" or "2 files". */
export const count = (amount: number, noun: string, plural = `${noun}s`): string =>
  `${amount} ${amount === 1 ? noun : plural}`;

/** Keeps the start of a long text, and ends it with `mark`. */
export const clip = (text: string, maxChars: number, mark = "…"): string =>
  text.length > maxChars ? text.slice(0, maxChars).toWellFormed() + mark : text;

/** Replaces a long value with the start of its JSON text. */
export function clipJson<Value>(value: Value, maxChars: number): Value | string {
  const json = JSON.stringify(value);
  return json.length > maxChars ? clip(json, maxChars) : value;
}

/** Keeps the end of a long text, and starts it with `mark`. */
export const clipStart = (text: string, maxChars: number, mark = "[...]"): string =>
  text.length > maxChars ? mark + text.slice(-maxChars).toWellFormed() : text;

/** Lists up to `max` names, as in "a, b and 3 more". */
export const listSome = (names: string[], max = 10): string =>
  names.slice(0, max).join(", ") + (names.length > max ? ` and ${names.length - max} more` : "");

/** Compares by code unit, so that the order is the same in every locale. */
export const byName = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

/** Quotes a word for a POSIX shell. */
export const shellQuote = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

export const shellQuoteIfNeeded = (word: string): string => (/^[\w./@:=+-]+$/.test(word) ? word : shellQuote(word));
