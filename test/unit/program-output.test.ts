import { PassThrough } from "node:stream";
import { afterEach, expect, test, vi } from "vitest";
import { placeholderFor } from "../../base/secrets/placeholders.ts";
import { Redactor } from "../../base/secrets/redactor.ts";
import { RedactedOutput } from "../../sandbox/effects/programs/redacted-output.ts";

const SECRETS = { HELD: "pw/7Hq2é-xV9mL4", OTHER: "tk-4f9a81c2d7e05b63" };

afterEach(() => void vi.useRealTimers());

/** Returns what the plugin has got after each chunk, when a silence follows each. */
function print(...chunks) {
  vi.useFakeTimers();
  let seen = "";
  const onOutput = (_stream, chunk) => {
    seen += chunk;
  };
  const output = new RedactedOutput(new Redactor(Object.entries(SECRETS)), [SECRETS.HELD], onOutput, new PassThrough());
  return chunks.map((chunk) => {
    output.write("stdout", Buffer.from(chunk));
    vi.runAllTimers();
    return seen;
  });
}

test("the start of a secret that the plugin holds outlasts any silence, and a prompt doesn't", () => {
  const whole = `a ${placeholderFor("HELD")}`;
  expect(print("a pw/7", "Hq2é-", "xV9mL4", " pw/")).toEqual(["a ", "a ", whole, `${whole} pw/`]);
  expect(print("pw/7H", "? ")).toEqual(["", "pw/7H? "]);
  expect(print("url pw%2F7H")).toEqual(["url "]);
});

test("a right guess at the start of another secret is passed on as a wrong one is", () => {
  expect([print("tk-4f9a"), print("tk-4f9b")]).toEqual([["tk-4f9a"], ["tk-4f9b"]]);
});
