// Which strings of a JSON value are structure, and which are text. A secret can be a plain word such as "output", and
// replacing that word in a key or an enumeration would break whatever reads the value.

/** A string's role in JSON: part of the structure (a key, an enumeration, a name, a schema), or a field's text. */
export type Position = "structure" | { field: string };

export type Redact = (text: string, position?: Position) => string;

/** In rho's events and results, these fields hold arbitrary JSON from a user, a model or a plugin. */
const DATA_FIELDS = /^(input|output|arguments|value|details|stored|storage|headers|chunks|unread)$/;

/** Fields of rho's messages that hold free text, even when it is a single word that looks like a name. */
const TEXT_FIELDS =
  /^(text|content|message|errorMessage|prompt|instruction|thinking|summary|title|note|command|std(out|err)|statusText)$/;

/** Fields that hold an enumeration or a name even inside a plugin's data, such as the `type` of a view's block. */
export const LABEL_FIELDS: RegExp = /^(type|kind|code|role|state|status|tool|fields)$/;

const isName = (text: string): boolean => !/[\s@=]/.test(text);

const isSchema = (value: object): boolean => "properties" in value && "type" in value && value.type === "object";

type Area = "message" | "data" | "schema";

function isStructure(text: string, field: string, area: Area): boolean {
  if (area === "schema") return true;
  if (area === "data") return LABEL_FIELDS.test(field) && isName(text);
  return field === "description" || (isName(text) && !TEXT_FIELDS.test(field));
}

function walk(value: unknown, redact: Redact, field: string, area: Area): unknown {
  if (typeof value === "string") return redact(value, isStructure(value, field, area) ? "structure" : { field });
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => walk(item, redact, field, area));
  const inner = isSchema(value) ? "schema" : area;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [
      redact(key, isName(key) ? "structure" : undefined),
      walk(item, redact, key, inner === "message" && DATA_FIELDS.test(key) ? "data" : inner),
    ]),
  );
}

/** Redacts each string and key of a tool's input or output. Redacting its JSON text could miss an escaped secret. */
export const redactJson = <T>(value: T, redact: Redact): T => walk(value, redact, "", "data") as T;

/** Redacts a result, an event, a recorded call or a session's entry. If `value` is a string, it counts as text. */
export const redactMessage = <T>(value: T, redact: Redact): T => walk(value, redact, "text", "message") as T;
