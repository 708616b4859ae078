import { Check, Errors } from "typebox/schema";
import { RhoError } from "./errors.ts";
import { isObject, type Json } from "./json.ts";

// This file runs in the host for schemas that it can afford, and in the guest for the rest.

type Schema = { [keyword: string]: unknown };

const ERRORS_SHOWN = 5;

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** Follows a `$ref` of the form `#/$defs/name`. */
function target(root: Schema, ref: string): unknown {
  const [start, ...steps] = ref.split("/");
  if (start !== "#") return undefined;
  return steps.reduce<unknown>((at, step) => (isObject(at) ? at[step] : undefined), root);
}

/** Fills in defaults wherever a schema of any origin gives one; TypeBox's own `Default` needs its builder's marks. */
function withDefaults(schema: unknown, value: unknown, root: Schema): unknown {
  if (!isObject(schema)) return value;
  let filled = value === undefined ? schema.default : value;
  if (typeof schema.$ref === "string") filled = withDefaults(target(root, schema.$ref), filled, root);
  if (typeof filled !== "object" || filled === null) return filled;

  for (const part of listOf(schema.allOf)) filled = withDefaults(part, filled, root);
  for (const choice of listOf(schema.anyOf ?? schema.oneOf)) {
    const candidate = withDefaults(choice, filled, root);
    if (!isObject(choice) || !Check({ $defs: root.$defs ?? {}, ...choice }, candidate)) continue;
    filled = candidate;
    break;
  }
  if (Array.isArray(filled)) {
    const tuple = listOf(schema.prefixItems ?? schema.items);
    return filled.map((item, index) => withDefaults(tuple[index] ?? schema.items, item, root));
  }
  if (!isObject(filled)) return filled;
  const properties = isObject(schema.properties) ? schema.properties : {};
  const fields = new Map(Object.entries(filled));
  for (const key of new Set([...fields.keys(), ...Object.keys(properties)])) {
    const inner = Object.hasOwn(properties, key) ? properties[key] : schema.additionalProperties;
    const field = withDefaults(inner, fields.get(key), root);
    if (field !== undefined) fields.set(key, field);
  }
  return Object.fromEntries(fields);
}

const fieldName = (pointer: string, key?: string): string =>
  [...pointer.split("/").slice(1), ...(key === undefined ? [] : [key])]
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"))
    .reduce((path, step) => (/^\d+$/.test(step) ? `${path}[${step}]` : path ? `${path}.${step}` : step), "");

const oneOf = (values: unknown[]): string => `must be one of ${values.map((v) => JSON.stringify(v)).join(", ")}`;

/** The values of a union of literals, if the error is the union's or one of its members'. */
function literalsAt(root: Schema, { keyword, schemaPath }: { keyword: string; schemaPath: string }): unknown[] {
  const path = keyword === "anyOf" ? `${schemaPath}/anyOf` : /^(.*\/anyOf)\/\d+$/.exec(schemaPath)?.[1];
  const choices = listOf(path && target(root, path));
  const values = choices.flatMap((choice) => (isObject(choice) && "const" in choice ? [choice.const] : []));
  return values.length === choices.length ? values : [];
}

/** One phrase for each way in which `value` misses `schema`, each naming its field. */
export function mismatches(schema: object, value: unknown, whole: string): string[] {
  const phrases = Errors(schema, value)[1].flatMap((error): string[] => {
    const field = (key?: string): string => {
      const name = fieldName(error.instancePath, key);
      return name ? `"${name}"` : whole;
    };
    const literals = literalsAt(schema as Schema, error);
    if (literals.length > 0) return [`${field()} ${oneOf(literals)}`];
    switch (error.keyword) {
      case "required":
        return error.params.requiredProperties.map((key) => `${field(key)} is required`);
      case "additionalProperties":
        return [];
      case "boolean":
        return [`${field()} is not a known field`];
      case "const":
        return [`${field()} must be ${JSON.stringify(error.params.allowedValue)}`];
      case "enum":
        return [`${field()} ${oneOf(error.params.allowedValues)}`];
      default:
        return [`${field()} ${error.message}`];
    }
  });
  return [...new Set(phrases)].slice(0, ERRORS_SHOWN);
}

const withoutDefaults = new WeakMap<object, boolean>();

/** Judged on the text, so a field that is only called "default" counts too, and costs a walk that changes nothing. */
function lacksDefaults(schema: object): boolean {
  const lacks = withoutDefaults.get(schema) ?? !JSON.stringify(schema).includes('"default"');
  withoutDefaults.set(schema, lacks);
  return lacks;
}

/** Returns the input with the schema's defaults applied and nothing coerced. */
export function validate(schema: object, input: Json): Json {
  const filled = lacksDefaults(schema) ? input : (withDefaults(schema, input, schema as Schema) as Json);
  if (Check(schema, filled)) return filled;
  throw new RhoError("invalid_input", {
    problem: `Invalid input: ${mismatches(schema, filled, "the input").join("; ")}.`,
    remedy: "Correct it and call again.",
  });
}
