// Rewrites a tool's JSON schema into a form that every model provider and MCP client accepts.
import { isObject } from "../base/json.ts";

const DIALECT = "https://json-schema.org/draft/2020-12/schema";

// The JSON Schema keywords whose value is one schema (`ONE`), a list of schemas, or a map of names to schemas.
const ONE = [
  ...["items", "additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties"],
  ...["not", "contains", "if", "then", "else"],
];
const LISTS = ["prefixItems", "anyOf", "oneOf", "allOf"];
const NAMED = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
/** Providers refuse a whole request for one tool that has any of these at the top of its schema. */
const NOT_AT_THE_TOP = ["allOf", "anyOf", "oneOf", "not", "enum"];

const asObject = (schema: unknown): unknown => (schema === true ? {} : schema === false ? { not: {} } : schema);

function modernize(given: unknown): unknown {
  if (!isObject(given)) return given;
  const { items, additionalItems, ...rest } = given;
  const schema: Record<string, unknown> = Array.isArray(items)
    ? { ...rest, prefixItems: items, ...(additionalItems !== undefined && { items: additionalItems }) }
    : { ...given };
  delete schema["x-mcp-header"]; // This keyword makes an MCP client copy an argument into a header.
  if (schema.$schema !== DIALECT) delete schema.$schema;
  // VS Code and OpenAI refuse a whole request for one array that has no object as its `items`.
  if ([schema.type].flat().includes("array")) schema.items = asObject(schema.items ?? true);
  for (const [keyword, inner] of Object.entries(schema)) {
    if (ONE.includes(keyword)) schema[keyword] = modernize(inner);
    else if (LISTS.includes(keyword) && Array.isArray(inner)) schema[keyword] = inner.map(modernize);
    else if (NAMED.includes(keyword) && isObject(inner))
      schema[keyword] = Object.fromEntries(
        Object.entries(inner).map(([name, one]) => [name, asObject(modernize(one))]),
      );
  }
  return schema;
}

/** Lists each field that a schema or one of its branches describes. */
function listFields(schema: unknown): [string, unknown][] {
  if (!isObject(schema)) return [];
  const branches = [schema.allOf, schema.anyOf, schema.oneOf].flat();
  return [...Object.entries(isObject(schema.properties) ? schema.properties : {}), ...branches.flatMap(listFields)];
}

/** Removes a top-level `anyOf` or the like. Its fields move to `properties`, and the rule is put in `description`. */
function flattenTopLevel(schema: Record<string, unknown>): object {
  const { rule, rest = [] } = Object.groupBy(Object.entries(schema), ([keyword]) =>
    NOT_AT_THE_TOP.includes(keyword) ? "rule" : "rest",
  );
  // MCP requires a server to keep every keyword of the 2020-12 dialect, so a schema that names it is left as it is.
  if (!rule || schema.$schema === DIALECT) return schema;
  const fields = [...Map.groupBy(listFields(schema), ([name]) => name)].map(([name, found]) => {
    const kinds = [...new Map(found.map(([, field]) => [JSON.stringify(field), field])).values()];
    return [name, kinds.length > 1 ? { anyOf: kinds } : kinds[0]];
  });
  const also = `The input must also match ${JSON.stringify(Object.fromEntries(rule))}`;
  return {
    ...Object.fromEntries(rest),
    properties: { ...Object.fromEntries(fields), ...(schema.properties as object) },
    description: schema.description ? `${schema.description}\n${also}` : also,
  };
}

/**
 * Returns the schema to show to models and clients. Tuples go from TypeBox's draft 7 form to MCP's 2020-12 form, and a
 * field whose schema is `true` gets `{}`, because some clients would refuse the whole list of tools.
 */
export const toAdvertisedSchema = (schema: object): object =>
  flattenTopLevel(modernize(schema) as Record<string, unknown>);
