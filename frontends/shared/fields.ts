// Builds a form from a tool's input schema. The console runs this in the browser, so it can't use Node.
import type { Json } from "../../base/json.ts";
import { isObject } from "../../base/json.ts";
import { describeJsonLoss } from "../../base/json-loss.ts";
import { fitsDouble, parseKeepingDigits } from "../../base/numbers.ts";

// Boundary: plugin -> form. Only the sandbox validates with the schema, since a plugin's `pattern` could hang rho.

export interface Field {
  name: string;
  description?: string;
  /** `json` is for any value that the other kinds can't hold. */
  kind: "text" | "lines" | "number" | "choice" | "json";
  required: boolean;
  /** The options of a `choice` field. A boolean is a choice between `true` and `false`. */
  choices: { text: string; value: Json }[];
  initial: string;
}

/** A string field that allows more characters than this gets a box of several lines. */
const LINE_CHARS = 500;

const toFieldText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));

function listChoices(schema: Record<string, unknown>): Json[] {
  const options = schema.anyOf ?? schema.oneOf;
  if (schema.type === "boolean") return [true, false];
  if (Array.isArray(schema.enum)) return schema.enum;
  if ("const" in schema) return [schema.const as Json];
  const areLiterals = Array.isArray(options) && options.every((option) => isObject(option) && "const" in option);
  return areLiterals ? options.map((option) => option.const) : [];
}

function chooseKind({ type, maxLength }: Record<string, unknown>, start: unknown): Field["kind"] {
  if (type === "string") return Number(maxLength) > LINE_CHARS || String(start).includes("\n") ? "lines" : "text";
  return type === "number" || type === "integer" ? "number" : "json";
}

/** Lists a schema's fields. `values` replace its defaults, and `only` picks the fields and their order. */
export function toFields(parameters: object, values: Record<string, Json> = {}, only?: string[]): Field[] {
  const { properties, required } = parameters as Record<string, unknown>;
  const schemas = new Map(Object.entries(isObject(properties) ? properties : {}));
  return [...new Set(only ?? schemas.keys())].flatMap((name) => {
    const given = schemas.get(name);
    if (given === undefined) return [];
    const schema = isObject(given) ? given : {};
    const start = Object.hasOwn(values, name) ? values[name] : schema.default;
    const choices = listChoices(schema).map((value) => ({ text: toFieldText(value), value }));
    const kind = choices.length > 0 ? "choice" : chooseKind(schema, start);
    return {
      name,
      description: typeof schema.description === "string" ? schema.description : undefined,
      kind,
      required: Array.isArray(required) && required.includes(name) && !("default" in schema),
      choices,
      initial: start === undefined ? "" : kind === "json" ? JSON.stringify(start) : toFieldText(start),
    };
  });
}

type Parsed = { value?: Json; fault?: string };

function parseNumber(typed: string): Parsed {
  const value = Number(typed);
  if (Number.isNaN(value)) return { fault: "Give a number, such as 2.5." };
  const decimal = /^\s*0[box]/i.test(typed) ? `${BigInt(typed)}` : typed;
  return fitsDouble(decimal) ? { value } : { fault: "This number would be rounded. Give one of up to 15 digits." };
}

/** Returns the typed value, or what is wrong with it. An empty optional field gives neither. */
export function parseField({ name, kind, required, choices }: Field, typed: string): Parsed {
  const isText = kind === "text" || kind === "lines";
  if ((isText ? typed : typed.trim()) === "")
    return !required ? {} : isText ? { value: "" } : { fault: "This is needed." };
  if (isText) return { value: typed };
  if (kind === "choice") {
    const chosen = choices.find(({ text }) => text === typed);
    if (chosen) return { value: chosen.value };
    return { fault: `Choose one of: ${choices.map(({ text }) => text).join(", ")}.` };
  }
  if (kind === "number") return parseNumber(typed);
  try {
    const value = parseKeepingDigits(typed) as Json;
    const fault = describeJsonLoss(value, name);
    return fault ? { fault } : { value };
  } catch {
    return { fault: 'Give JSON, such as ["a", "b"] or "text".' };
  }
}

/** Builds a tool's input from the text typed into each field, plus the `fixed` values that the form doesn't show. */
export function parseFields(
  fields: Field[],
  typed: string[],
  fixed: Record<string, Json> = {},
): { input: Record<string, Json>; faults: Map<string, string> } {
  const input = new Map(Object.entries(fixed));
  const faults = new Map<string, string>();
  for (const [index, field] of fields.entries()) {
    const { value, fault } = parseField(field, typed[index] ?? "");
    if (fault) faults.set(field.name, fault);
    if (value === undefined) input.delete(field.name);
    else input.set(field.name, value);
  }
  return { input: Object.fromEntries(input), faults };
}
