// Checks values against JSON schemas. A plugin's schema that could be slow to check is checked inside its isolate.
import { Check, Errors } from "typebox/schema";
import { invalidInput } from "./errors.ts";
import { isObject, type Json } from "./json.ts";

type Schema = { [keyword: string]: unknown };

const ERRORS_SHOWN = 5;

const asArray = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** Follows a `$ref` of the form `#/$defs/name`. */
function resolveRef(root: Schema, ref: string): unknown {
  const [start, ...steps] = ref.split("/");
  if (start !== "#") return undefined;
  return steps.reduce<unknown>((at, step) => (isObject(at) ? at[step] : undefined), root);
}

/** Fills in a schema's defaults. TypeBox's own `Default` works only for schemas that were built with TypeBox. */
function withDefaults(schema: unknown, value: unknown, root: Schema): unknown {
  if (!isObject(schema)) return value;
  let filled = value === undefined ? schema.default : value;
  if (typeof schema.$ref === "string") filled = withDefaults(resolveRef(root, schema.$ref), filled, root);
  if (typeof filled !== "object" || filled === null) return filled;

  for (const part of asArray(schema.allOf)) filled = withDefaults(part, filled, root);
  for (const choice of asArray(schema.anyOf ?? schema.oneOf)) {
    const candidate = withDefaults(choice, filled, root);
    if (!isObject(choice) || !Check({ $defs: root.$defs ?? {}, ...choice }, candidate)) continue;
    filled = candidate;
    break;
  }
  if (Array.isArray(filled)) {
    const tuple = asArray(schema.prefixItems ?? schema.items);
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

const mustBeOneOf = (values: unknown[]): string => `must be one of ${values.map((v) => JSON.stringify(v)).join(", ")}`;

/** If the error comes from an `anyOf` whose choices are all constants, returns those constants. Otherwise, none. */
function findUnionLiterals(root: Schema, { keyword, schemaPath }: { keyword: string; schemaPath: string }): unknown[] {
  const path = keyword === "anyOf" ? `${schemaPath}/anyOf` : /^(.*\/anyOf)\/\d+$/.exec(schemaPath)?.[1];
  const choices = asArray(path && resolveRef(root, path));
  const values = choices.flatMap((choice) => (isObject(choice) && "const" in choice ? [choice.const] : []));
  return values.length === choices.length ? values : [];
}

/** Describes up to five ways in which `value` fails `schema`. `whole` names the value itself, as in "the input". */
export function listMismatches(schema: object, value: unknown, whole: string): string[] {
  const phrases = Errors(schema, value)[1].flatMap((error): string[] => {
    const field = (key?: string): string => {
      const name = fieldName(error.instancePath, key);
      return name ? `"${name}"` : whole;
    };
    const literals = findUnionLiterals(schema as Schema, error);
    if (literals.length > 0) return [`${field()} ${mustBeOneOf(literals)}`];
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
        return [`${field()} ${mustBeOneOf(error.params.allowedValues)}`];
      default:
        return [`${field()} ${error.message}`];
    }
  });
  return [...new Set(phrases)].slice(0, ERRORS_SHOWN);
}

const withoutDefaults = new WeakMap<object, boolean>();

/** Lets `validate` skip `withDefaults`. A field that is merely named "default" gives false, which only costs time. */
function lacksDefaults(schema: object): boolean {
  const lacks = withoutDefaults.get(schema) ?? !JSON.stringify(schema).includes('"default"');
  withoutDefaults.set(schema, lacks);
  return lacks;
}

/** Returns the input with the schema's defaults applied and nothing coerced. */
export function validate(schema: object, input: Json): Json {
  const filled = lacksDefaults(schema) ? input : (withDefaults(schema, input, schema as Schema) as Json);
  if (Check(schema, filled)) return filled;
  const problem = `Invalid input: ${listMismatches(schema, filled, "the input").join("; ")}.`;
  throw invalidInput(problem, "Correct it and call again.");
}
