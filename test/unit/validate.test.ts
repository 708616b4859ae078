import { expect, test } from "vitest";
import { validate } from "../../base/validate.ts";

const shape = (kind: string, size: number) => ({
  type: "object",
  properties: { kind: { const: kind }, size: { default: size } },
});

test.each(["anyOf", "oneOf"])("defaults come from the member of %s that matches", (keyword) => {
  const schema = { [keyword]: [shape("small", 1), shape("large", 9)] };
  expect(validate(schema, { kind: "large" })).toEqual({ kind: "large", size: 9 });
});
