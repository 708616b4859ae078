import { isObject } from "./validate.ts";

const ONE = ["items", "additionalProperties", "not", "contains", "if", "then", "else"];
const LISTS = ["prefixItems", "anyOf", "oneOf", "allOf"];
const NAMED = ["properties", "patternProperties", "$defs", "definitions"];

const asObject = (schema: unknown): unknown => (schema === true ? {} : schema === false ? { not: {} } : schema);

function modern(given: unknown): unknown {
  if (!isObject(given)) return given;
  const { items, additionalItems, ...rest } = given;
  const schema: Record<string, unknown> = Array.isArray(items)
    ? { ...rest, prefixItems: items, ...(additionalItems !== undefined && { items: additionalItems }) }
    : { ...given };
  delete schema["x-mcp-header"]; // It has MCP clients copy an argument into a header, which rho would have to check.
  for (const [keyword, inner] of Object.entries(schema)) {
    if (ONE.includes(keyword)) schema[keyword] = modern(inner);
    else if (LISTS.includes(keyword) && Array.isArray(inner)) schema[keyword] = inner.map(modern);
    else if (NAMED.includes(keyword) && isObject(inner))
      schema[keyword] = Object.fromEntries(Object.entries(inner).map(([name, one]) => [name, asObject(modern(one))]));
  }
  return schema;
}

/**
 * A plugin's schema as others are shown it, with the same meaning. TypeBox writes tuples as draft 7 does, and MCP's
 * dialect is 2020-12. Some clients refuse a whole list of tools for one field whose schema is `true`.
 */
export const advertised = (schema: object): object => modern(schema) as object;
