import { expect, test } from "vitest";
import { giving, LINE, problem, startCompilerWithRegistry, withPackages } from "./support.ts";

const { registry, accepted, refused } = await startCompilerWithRegistry();

test.each([
  [
    "zod",
    'import { z } from "zod";',
    '["https://a.example/b", "b"].map((s) => z.url().safeParse(s).success)',
    [true, false],
  ],
  ["yaml", 'import YAML, { parse } from "yaml";', 'YAML.stringify(parse("a: [1]"))', "a:\n  - 1\n"],
  ["marked", 'import { marked } from "marked";', 'marked.parse("*a*")', "<p><em>a</em></p>\n"],
  [
    "date-fns",
    'import { addDays, format } from "date-fns"; import { de } from "date-fns/locale";',
    'format(addDays(new Date(2020, 0, 31), 1), "MMMM", { locale: de })',
    "Februar",
  ],
  [
    "lodash-es",
    'import _, { chunk } from "lodash-es";',
    '[chunk([1, 2], 1), _.template("a<%= x %>")({ x: 1 })]',
    [[[1], [2]], "a1"],
  ],
  [
    "semver",
    'import semver from "semver"; import gt from "semver/functions/gt.js";',
    '[semver.inc("1.2.0", "minor"), gt("2.0.0", "1.0.0")]',
    ["1.3.0", true],
  ],
  ["diff", 'import { diffWords } from "diff";', 'diffWords("a b", "a c").map((part) => part.value)', ["a ", "b", "c"]],
  [
    "csv-parse",
    'import { parse } from "csv-parse/sync"; import { parse as stream } from "csv-parse";',
    '[parse("a\\n1", { columns: true }), await stream("a,b").toArray()]',
    [[{ a: "1" }], [["a", "b"]]],
  ],
  [
    "linkedom",
    'import { parseHTML } from "linkedom";',
    'parseHTML("<p>a &amp; b</p>").document.querySelector("p")?.textContent',
    "a & b",
  ],
  [
    "uuid",
    'import { v4, v5, validate } from "uuid";',
    '[validate(v4()), v5("python.org", v5.DNS)]',
    [true, "886313e1-3b8a-5372-9b90-0c9aee199e5d"],
  ],
  [
    "@noble/hashes",
    'import { sha256 } from "@noble/hashes/sha2.js"; import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";',
    'bytesToHex(sha256(utf8ToBytes("abc"))).slice(0, 16)',
    "ba7816bf8f01cfea",
  ],
])("%s works", async (name, imports, expression, output) => {
  registry.publishInstalled(name);
  const build = await accepted(withPackages({ [name]: "*" }, giving(imports, expression, output)));
  expect(build.declaration.packages.map((used) => used.name)).toContain(name);
});

test("a wrong use of a package's own types is a type error", async () => {
  registry.publishInstalled("marked");
  const parts = { top: 'import { marked } from "marked";', body: "return marked.lexer(5);" };
  expect(await refused(withPackages({ marked: "*" }, parts))).toEqual([
    problem("type_error", "demo/index.ts", LINE.body, "'number'", "'string'"),
  ]);
});
