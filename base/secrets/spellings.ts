// The forms that a secret takes in text, and where each of them counts as that secret.

import { LABEL_FIELDS } from "./json.ts";

/** How these bytes appear inside longer base64 text, at each of three alignments, without the edge characters. */
function base64Forms(bytes: Buffer): string[] {
  return [0, 1, 2].flatMap((offset) => {
    const whole = Buffer.concat([Buffer.alloc(offset), bytes]).toString("base64");
    const inner = whole.slice(Math.ceil((offset * 8) / 6), Math.floor(((offset + bytes.length) * 8) / 6));
    return [inner, inner.replaceAll("+", "-").replaceAll("/", "_")];
  });
}

/** An encoded form shorter than this would match text that has nothing to do with the secret. */
const MIN_ENCODED_CHARS = 6;

const MAX_QUOTINGS = 4;

/** The value as JSON or `console.log` quotes it, also when quoted repeatedly. For most values that is a single form. */
function quotedForms(value: string): string[] {
  let forms = [value];
  for (let depth = 0; depth < MAX_QUOTINGS; depth++) {
    const quoted = forms.flatMap((form) => [JSON.stringify(form).slice(1, -1), form.replaceAll("\\", "\\\\")]);
    forms = [...new Set([...forms, ...quoted])];
  }
  return forms;
}

/** The value as a shell (`export -p`, `set -x`, `printf %q`), Compose, YAML, CSV and XML escape it. */
function escapedForms(value: string): string[] {
  const forCompose = value.replaceAll("$", "$$$$");
  return [
    value.replace(/["$`\\]/g, "\\$&"),
    value.replaceAll("'", "'\\''"),
    value.replace(/[ !"$&'()*,;<>?[\\\]^`{|}]/g, "\\$&"),
    forCompose,
    ...[value, forCompose].map((form) => form.replaceAll("'", "''")),
    value.replaceAll('"', '""'),
    value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"),
  ];
}

/** The ways in which a server or a program commonly repeats a value. */
export function spellings(value: string): string[] {
  const bytes = Buffer.from(value);
  const inJson = JSON.stringify(value).slice(1, -1);
  const inPath = encodeURIComponent(value.toWellFormed());
  const inForm = new URLSearchParams({ v: value }).toString().slice("v=".length);
  const inUrls = [inPath, inPath.replaceAll("'", "%27"), inForm];
  const hex = bytes.toString("hex");
  const encoded = [
    ...quotedForms(value),
    ...escapedForms(value),
    ...quotedForms(bytes.toString("latin1")), // A recording spells binary input this way.
    ...[inJson.replaceAll("/", "\\/"), hex, hex.toUpperCase(), ...base64Forms(bytes)],
    ...inUrls.flatMap((form) => [form, form.replace(/%../g, (escaped) => escaped.toLowerCase())]),
  ];
  return [value, ...encoded.filter((form) => form.length >= MIN_ENCODED_CHARS)];
}

const MAX_WORD_CHARS = 13;
const WORD = /^(?:(?:[A-Za-z][a-z]*|[A-Z]+)(?:[_.-][a-z]+|[A-Z][a-z]+)*|\d+|base64|sha256)$/;

/** Whether a value could occur by chance, as "postgres", "session_id" or "123456" can, and a real token can't. */
export const isWordLike = (value: string): boolean => value.length <= MAX_WORD_CHARS && WORD.test(value);

/** How many characters around a match are read to decide whether it is a whole word, or follows its label. */
export const CONTEXT_CHARS = { before: 128, after: 2 } as const;

/** Matches text after which a new word starts. That includes `\n` in JSON, `%3A`, a colour code, and mysql's `-p`. */
const SEPARATOR = /(?:^|\W|\\[nrt]|\\u[\da-f]{4}|%[\da-f]{2}|\[[\d;]*m|(?:^|\s)-p)$/i;

/** Whether a match between these texts is a whole word, and not a key or an enumeration in JSON text. */
export function standsAlone(before: string, after: string): boolean {
  if (/^\w/.test(after) || !SEPARATOR.test(before)) return false;
  if (!before.endsWith('"') || !after.startsWith('"')) return true;
  return !after.startsWith('":') && !LABEL_FIELDS.test(/"(\w+)": ?"$/.exec(before)?.[1] ?? "");
}
