import { expect, test } from "vitest";
import { parseFields, toFields } from "../../frontends/shared/fields.ts";

const SCHEMA = {
  type: "object",
  required: ["name", "count", "limit"],
  properties: {
    name: { type: "string", description: "Who" },
    count: { type: "integer" },
    limit: { type: "number", default: 5 },
    loud: { type: "boolean" },
    mode: { anyOf: [{ const: "fast" }, { const: 2 }] },
    body: { type: "string", maxLength: 5000 },
    tags: { type: "array" },
  },
};

test("a schema gives a field of the right kind for each parameter", () => {
  expect(toFields(SCHEMA, { tags: ["a"] }).map(({ kind, required, initial }) => [kind, required, initial])).toEqual([
    ["text", true, ""],
    ["number", true, ""],
    ["number", false, "5"],
    ["choice", false, ""],
    ["choice", false, ""],
    ["lines", false, ""],
    ["json", false, '["a"]'],
  ]);
});

test("what is typed becomes the input, or says what is wrong with it", () => {
  const fields = toFields(SCHEMA);
  expect(parseFields(fields, [" 007 ", " 3 ", "", "false", "2", "", '["x"]'])).toEqual({
    input: { name: " 007 ", count: 3, loud: false, mode: 2, tags: ["x"] },
    faults: new Map(),
  });
  expect([...parseFields(fields, ["", "", "1,5", "yes", "", "", "[x]"]).faults.keys()]).toEqual([
    "count",
    "limit",
    "loud",
    "tags",
  ]);
  const fixed = { name: "Ada", loud: true };
  expect(parseFields(toFields(SCHEMA, fixed, ["loud", "absent"]), [""], fixed).input).toEqual({ name: "Ada" });
});
