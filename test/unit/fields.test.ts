import { expect, test } from "vitest";
import { fieldsOf, inputOf } from "../../frontends/shared/fields.ts";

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
  expect(fieldsOf(SCHEMA, { tags: ["a"] }).map(({ kind, required, initial }) => [kind, required, initial])).toEqual([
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
  const fields = fieldsOf(SCHEMA);
  expect(inputOf(fields, [" 007 ", " 3 ", "", "false", "2", "", '["x"]'])).toEqual({
    input: { name: " 007 ", count: 3, loud: false, mode: 2, tags: ["x"] },
    faults: new Map(),
  });
  expect([...inputOf(fields, ["", "", "1,5", "yes", "", "", "[x]"]).faults.keys()]).toEqual([
    "count",
    "limit",
    "loud",
    "tags",
  ]);
  const fixed = { name: "Ada", loud: true };
  expect(inputOf(fieldsOf(SCHEMA, fixed, ["loud", "absent"]), [""], fixed).input).toEqual({ name: "Ada" });
});
