import * as fc from "fast-check";
import { expect, test } from "vitest";
import { block, bold, indent, jsonText, plain, t, table } from "../../frontends/shared/text.ts";
import { inputView } from "../../frontends/shared/views/calls.ts";

test("what could redraw a terminal or hide words is shown as an escape", () => {
  const shown = (text) => t`${text}`.safe;
  expect(shown("a\x1b[2J\r\n\b\x9b\x7f")).toBe("a\\u001b[2J\\r\\n\\u0008\\u009b\\u007f");
  expect(shown("\u202Eab\u200B\u2066\u00AD\u3164\u2028\u{E0041}\uD800")).toBe(
    "\\u202eab\\u200b\\u2066\\u00ad\\u3164\\u2028\\u{e0041}\\ud800",
  );
  expect(shown("é 日本 עברית ⚠️ 👩🏽‍💻")).toBe("é 日本 עברית ⚠️ 👩🏽‍💻");
  expect(shown("⚠\uFE0F\uFE0F a\uFE0F a\u200Db")).toBe("⚠\uFE0F\\ufe0f a\\ufe0f a\\u200db");
  expect(indent(block("one\n\ttwo\rthree")).safe).toBe("  one\n  \ttwo\\rthree");
});

test("JSON keeps its value, and holds no hidden character", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), (text) => {
      const { safe } = jsonText({ [text]: text });
      expect(JSON.parse(safe)).toEqual({ [text]: text });
      expect(safe).not.toMatch(/[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]/u);
    }),
    { seed: 1 },
  );
});

test("a table aligns by what is seen, and keeps a cell's lines in its column", () => {
  expect(
    plain(
      table([
        [bold("a"), block("1\n2")],
        ["long", "3"],
      ]),
    ),
  ).toBe("a     1\n      2\nlong  3");
});

test.each([
  [
    "ask_model",
    { model: "opus", prompt: "Is it right?\nSay why.", purpose: "critique" },
    "opus: Is it right? (and 1 more line)",
  ],
  ["generate_image", { prompt: "A logo", size: "auto" }, "A logo"],
  ["task", { prompt: "Look at all of it", description: "Look" }, "Look"],
  ["a_plugins", { path: "a", more: 1 }, '{"path":"a","more":1}'],
])("a call of %s is told in one line", (tool, input, line) => {
  expect(plain(inputView(tool, input))).toBe(line);
});
