// The shipped yaml plugin changes no byte that it wasn't asked to, and reads no value as another.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parse as parseWhole } from "yaml";
import { Digits } from "../../plugins/yaml/format.ts";
import { parse, Reader } from "../../plugins/yaml/read.ts";
import { setValue } from "../../plugins/yaml/set.ts";

const set = (text, keys, value, index = 0) => setValue(text, parse(text, "a.yml"), { index, keys, value });

function get(text, keys = []) {
  const reader = new Reader(parse(text, "a.yml")[0]);
  return { value: reader.toJson(reader.find(keys), keys), notes: reader.notes };
}

// In each, «old¦new» marks what changes.
test.each([
  ["mode: 0644\nsha: 1234e56\nv: 3.10\nname:   «a¦b»   # Why\n", ["name"], "b"],
  ["a: «'x'¦'it''s'»\n", ["a"], "it's"],
  ['a: «"x"¦"y"»\n', ["a"], "y"],
  ['a: «"1"¦2»\n', ["a"], 2],
  ['a: «x¦"no"»\n', ["a"], "no"],
  ['a: [1, «2¦"22:22"» ]\n', ["a", 1], "22:22"],
  ['a: «0644¦"0755"»\n', ["a"], "0755"],
  ["a: «0644¦0755»\n", ["a"], new Digits("0755")],
  ['a: «3.10¦"3.10"»\n', ["a"], "3.10"],
  ["a: «1¦1.0e-7»\n", ["a"], 1e-7],
  ["a:«¦ 1» # Empty\nb:\n", ["a"], 1],
  ["a: &x «1¦2»\nb: *x\n", ["a"], 2],
  ["a: &x 1\nb: «*x¦2»\n", ["b"], 2],
  ["a: !Ref «x¦z»\n", ["a"], "z"],
  ["a: «!!str 1¦2»\n", ["a"], 2],
  ["200: «a¦b»\n3.10: c\n3.1: d\n", [200], "b"],
  ["a: | # Why\n  «x¦y\n  z»\n\n# Next\nb: 1\n", ["a"], "y\nz\n"],
  ["a: «>-\n  x\n  y¦z»\n\nb: 1\n", ["a"], "z"],
  ['a: «x¦"y\\nz"»\n    # Deep\nb: 1\n', ["a"], "y\nz"],
  ['a: «x¦"y\\n"»', ["a"], "y\n"],
  ["a: |+\n  x\n\n«¦b: 1\n»", ["b"], 1],
  ["a:\n    b: 1 # One\n«¦    c:\n        d: 2\n»\n# End\n", ["a", "c", "d"], 2],
  ["a:\n- 'x'\n«¦- 'z'\n»b: 1\n", ["a", 1], "z"],
  ["a:\n- x\n«¦b:\n- k: 1\n  l: 2\n»", ["b"], [{ k: 1, l: 2 }]],
  ["a: 1\r\nb: 2«¦\r\nc:\r\n  - 3»", ["c", 0], 3],
  ["a:« {}¦» # None\n«¦  b: 1\n»c: 1\n", ["a", "b"], 1],
  ["a: { b: 1«¦, c: 2» }\n", ["a", "c"], 2],
  ["a: [\n  1, # One\n«¦  2,\n»]\n", ["a", 1], 2],
  ['{\n  "a": 1«¦,\n  "b": "c"»\n}\n', ["b"], "c"],
  ["x: &x\n  a: 1\ny:\n  <<: *x\n«¦  a: 2\n»", ["y", "a"], 2],
  ["a:« # Why\n  b: 1\n  c: 2¦ 3 # Why»\n# Next\nd: 1\n", ["a"], 3],
  ["- «a: 1\n  b: 2¦x»\n- z\n", [0], "x"],
  ["«¦a: 1\n»", ["a"], 1],
  ["# Empty\n«¦a: 1\n»", ["a"], 1],
  ["---\n«¦a: 1\n»", ["a"], 1],
  ["image: {{ .Values.image }}\nport: «80¦81»\n", ["port"], 81],
  // A whole list or map, as it was read and then changed.
  ["a:\n  m: 0644 # Mode\n«  old: 1\n¦»  n: «1¦2»\n", ["a"], { n: 2, m: "0644" }],
  ["a:\n  - «x # X\n  - ¦»0644 # Mode\n«¦  - z\n»", ["a"], ["0644", "z"]],
  ["x: &x {a: 1}\ny:\n  <<: *x\n  b: «1¦2»\n", ["y"], { a: 1, b: 2 }],
])("%j", (marked, keys, value) => {
  const [before, after] = ["$1", "$2"].map((side) => marked.replace(/«(.*?)¦(.*?)»/gs, side));
  expect(set(before, keys, value).text).toBe(after);
});

const SHARED = "x: &x\n  env: &env { A: 1 }\ny: *x\nz:\n  <<: *x\n  more: *env\nlist: [1]\n";

test.each([
  [["y", "env"], '["y"] is the alias *x'],
  [["z", "env", "B"], '["z","env"] comes from a << merge'],
  [["x"], "would remove the anchor &env"],
  [["list", 2], "To add an item, give 1"],
  [["list", 0, "a"], "neither a map nor a list"],
  [["new", 3], "A new list starts at 0"],
])("setting %j is refused", (keys, message) => {
  expect(() => set(SHARED, keys, 1)).toThrow(message);
});

test("a change says what else follows from it", () => {
  const both = ["Every use of *x has the new value too", "Every use of *env has the new value too"];
  expect(set(SHARED, ["x", "env", "A"], 2).notes).toEqual(both);
  expect(set(SHARED, ["x"], { env: { A: 2 } }).notes).toEqual(both);
  expect(set("a: [3.10]", ["a"], ["3.10", "3.11"]).notes).toEqual(['["a",0] is a number in the file, with no quotes']);
  expect(set("a: !Ref x", ["a"], "z").notes).toEqual(['["a"] has the tag !Ref']);
  expect(set("a: |\n  text", ["b"], 1).notes).toEqual([expect.stringContaining("had no final line break")]);
});

test("a number that JSON would write in another way is read as its text", () => {
  const changed = ["0644", "1234e56", "3.10", "1917043659912705296", "1917043659912705300", "0x1F", ".inf", "+1", "-0"];
  for (const text of changed)
    expect(get(`a: ${text}`)).toEqual({ value: { a: text }, notes: ['["a"] is a number in the file, with no quotes'] });
  expect(get("[1, -2.5, 1.0e+21, true, ~, on, 2001-01-01, '1']")).toEqual({
    value: [1, -2.5, 1e21, true, null, "on", "2001-01-01", "1"],
    notes: [],
  });
});

test("reading follows merges, keeps keys as they are written, and names tags", () => {
  expect(get(SHARED, ["z"]).value).toEqual({ env: { A: 1 }, more: { A: 1 } });
  expect(get(SHARED, ["z", "env", "A"]).value).toBe(1);
  expect(Object.keys(get("{3.10: a, 010: b, __proto__: c}").value)).toEqual(["3.10", "010", "__proto__"]);
  expect(get("[!Ref a, !!binary aGk=, !!set {b}]")).toEqual({
    value: ["a", "aGk=", { b: null }],
    notes: ["[0] has the tag !Ref", "[1] has the tag !!binary", "[2] has the tag !!set"],
  });
  expect(get("%YAML 1.1\n---\non: 2001-01-01").value).toEqual({ on: "2001-01-01" });
});

test.each([
  ["a: {{ b }}", "has a map or a list as a key"],
  ["1: a\n'1': b", 'has the key "1" twice'],
  ["a: &a [*a]", "contains itself"],
  ["a: *b", "has no anchor"],
  ["# Old Mac\ra: 1", "lone CR"],
])("reading %j is refused", (text, message) => {
  expect(() => get(text)).toThrow(message);
});

/** What a printer would write in another way, or could take for part of the value beside it. */
const NEIGHBOURS = [
  ...["0644", "1234e56", "3.10", "0x1F", "1_000", "1917043659912705296", "~", "", "True", "'a'   # Why", '"\\u00e9"'],
  ...["[ a,b ]", "{ a: 1 }", "!Ref a", "&unused a", `${"long ".repeat(40)}line`, "a\n>b", ">\n>a\n>b\n", "|+\n>a\n"],
  ...["\n>- a\n\n>-   b", "\n># Why\n>a:    1"],
];
const OLD_VALUES = [" a", " 'a'", "", " [1, 2]", " {}", " |\n>a", "\n>a: 1\n>b: 2", "\n>- 1", " a\n>b"];
const TRICKY = [
  "no",
  "0644",
  "1e3",
  "22:22",
  "2001-01-01",
  "~",
  "a: b",
  "a #b",
  "*a",
  "a\nb\n",
  " a\n",
  "a\n\n",
  "\u0085",
];
const words = fc.oneof(fc.constantFrom(...TRICKY), fc.string({ unit: "binary", maxLength: 4 }), fc.string());
const { value: values } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    fc.oneof(words, fc.constantFrom(0, -1.5, 1e-7, 1e21, true, null)),
    fc.array(tie("value"), { maxLength: 3 }),
    fc.dictionary(words, tie("value"), { maxKeys: 3, noNullPrototype: true }),
  ),
}));

test("whatever is set wherever, all other bytes stay, and YAML 1.1 and 1.2 both read the value back", async () => {
  const neighbours = fc.array(fc.constantFrom(...NEIGHBOURS), { maxLength: 3 });
  const files = fc.record({
    above: neighbours,
    below: neighbours,
    old: fc.constantFrom(...OLD_VALUES),
    step: fc.constantFrom("  ", "   ", "    "),
    newline: fc.constantFrom("\n", "\r\n"),
    start: fc.constantFrom("", "# Top\n\n", "--- # Top\n"),
    end: fc.constantFrom("", "\n", "\n\n# End\n", "\n---\nnext:   0644\n"),
    isNew: fc.boolean(),
  });
  const check = ({ above, below, old, step, newline, start, end, isNew }, value) => {
    const lines = (prefix, all) => all.map((one, index) => `\n${step}${prefix}${index}: ${one}`).join("");
    const spell = (text) => text.replaceAll("\n>", `\n${step}${step}`).replaceAll("\n", newline);
    const head = spell(`${start}top:${lines("above", above)}\n${step}it:`);
    const tail = spell(`${lines("below", below)}\nlast: 0644${end}`);
    const text = head + spell(old) + tail;
    const keys = isNew ? ["top", "new"] : ["top", "it"];
    const written = set(text, keys, value).text;
    if (isNew) {
      const at = written.indexOf(`${newline}${step}new:`);
      expect(written.slice(0, at) + written.slice(written.length - (text.length - at))).toBe(text);
    } else expect([written.slice(0, head.length), written.slice(-tail.length)]).toEqual([head, tail]);
    expect(written.replaceAll(newline, "")).not.toMatch(/[\r\n]/);
    for (const version of ["1.1", "1.2"] as const) {
      const [first] = written.split(/\n---\r?\nnext/);
      expect(parseWhole(`${first}\n`, { version, logLevel: "error" }).top[keys[1]]).toEqual(value);
    }
    // What was read can be set again, and changes nothing.
    expect(set(written, ["top"], get(written, ["top"]).value).text).toBe(written);
  };
  await fc.assert(fc.property(files, values, check), { seed: 1, numRuns: 400 });
});
