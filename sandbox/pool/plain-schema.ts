import { isObject } from "../../base/json.ts";

// Boundary: plugin -> host. A plugin's schema could hang the host process with `pattern`, `format`, `$ref` or
// `uniqueItems`. So the host validates only small inputs against the keywords below, and an isolate validates the rest.

const SIMPLE = new Set([
  ...["type", "title", "description", "default", "examples", "$schema", "required", "enum", "const"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems", "minLength", "maxLength"],
]);
const MAX_WORK = 2_000_000;
const MAX_DEPTH = 6;

const hasParts = (value: unknown): boolean => typeof value === "object" && Object.keys(value ?? {}).length > 0;

function isPlain(schema: unknown, depth: number): boolean {
  if (typeof schema === "boolean") return true;
  if (!isObject(schema) || depth > MAX_DEPTH) return false;
  const inner = (part: unknown): boolean => isPlain(part, depth + 1);
  return Object.entries(schema).every(([keyword, value]) => {
    if (keyword === "properties") return isObject(value) && Object.values(value).every(inner);
    if (keyword === "anyOf") return Array.isArray(value) && value.every(inner);
    if (keyword === "items" || keyword === "additionalProperties") return inner(value);
    // A default that holds other values has defaults applied inside it too, so the work multiplies at each level.
    return SIMPLE.has(keyword) && (keyword !== "default" || !hasParts(value));
  });
}

const sizes = new WeakMap<object, number>();

export function hostCanValidate(schema: object, inputChars: number): boolean {
  const size = sizes.get(schema) ?? (isPlain(schema, 0) ? JSON.stringify(schema).length : Number.POSITIVE_INFINITY);
  sizes.set(schema, size);
  return size * Math.max(inputChars, 100) <= MAX_WORK;
}
