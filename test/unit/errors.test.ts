import { expect, test } from "vitest";
import { RhoError, toFailure } from "../../base/errors.ts";

test("an error keeps its problem and its remedy apart, and a failure has one message", () => {
  const parts = { problem: "It is taken.", remedy: "Pick another." };
  const error = new RhoError("name_taken", parts);
  expect(error).toMatchObject({ code: "name_taken", ...parts });
  expect(toFailure(error, "internal")).toStrictEqual({ code: "name_taken", message: "It is taken. Pick another." });
});
