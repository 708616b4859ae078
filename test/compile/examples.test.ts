import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeFiles } from "../support/scratch.ts";
import { LINE, plugin, problem, startCompiler } from "./support.ts";

const { accepted, refused, root } = startCompiler();
writeFiles(root, { "docs/real.md": "real" });

const PERMITTED = {
  top: 'import * as fs from "node:fs/promises";',
  fields: `permissions: { read: ["docs/**"], write: ["out/**"], net: ["api.example.com"], exec: ["git"], tools: ["other"], secrets: { TOKEN: ["api.example.com"] } },`,
  parameters: "Type.Object({ n: Type.Integer({ default: 1 }), path: Type.Optional(Type.String()) })",
};
const API = "https://api.example.com";
const GET = `const r = await fetch("${API}/a?x=1&y=2"); return [r.status, r.headers.get("content-type"), await r.text()];`;
const GIT = 'return call.exec("git", ["log", "-1"]);';
const WRITE = 'await fs.mkdir("out", { recursive: true }); await fs.appendFile("out/a.txt", "é");';

test.each([
  [
    "input gets its defaults, and is validated",
    "return input.n;",
    '{ output: 1 }, { input: { n: 2 }, output: 2 }, { input: { n: "2" }, error: "must be integer" }',
  ],
  [
    "objects match as a subset, also inside arrays",
    "return { a: [{ b: 1, c: 2 }], d: null };",
    "{ output: { a: [{ b: 1 }] } }, { output: { d: null } }",
  ],
  [
    "a result becomes JSON",
    "return input.n ? { at: new Date(0) } : undefined;",
    '{ output: { at: "1970-01-01T00:00:00.000Z" } }, { input: { n: 0 }, output: null }',
  ],
  ["error matches part of the message", 'throw new ToolError("It is empty today");', '{ error: "is empty" }'],
  [
    "files are text or bytes, and the project's own are not there",
    'return [await fs.readdir("docs"), [...(await fs.readFile("docs/a"))]];',
    '{ files: { "docs/a": "é" }, output: [["a"], [195, 169]] }, { files: { "./docs/a": new Uint8Array([0, 255]) }, output: [["a"], [0, 255]] }',
  ],
  [
    "permissions hold",
    "return fs.readFile(input.path!);",
    '{ files: { "secret.txt": "a" }, input: { path: "secret.txt" }, error: "secret.txt" }',
  ],
  [
    "written sees files afterwards, and each example starts fresh",
    WRITE,
    '{ written: { "out/a.txt": "é" } }, { written: { "out/a.txt": "é" } }, { files: { "out/a.txt": "a" }, written: { "out/a.txt": "aé" } }',
  ],
  [
    "responses have a status, headers and a body",
    GET,
    `{ responses: { "${API}/a?x=1&y=2": { body: { a: 1 } } }, output: [200, "application/json", '{"a":1}'] }, { responses: { "${API}/a?y=2&x=1": { status: 404, headers: { "Content-Type": "text/html" }, body: "no" } }, output: [404, "text/html", "no"] }`,
  ],
  [
    "a listed redirect is followed",
    GET,
    `{ responses: { "${API}/a?x=1&y=2": { status: 302, headers: { location: "/b" } }, "${API}/b": { body: "b" } }, output: [200, "text/plain", "b"] }`,
  ],
  [
    "secrets need no set-up",
    `const key = call.secret("TOKEN"); return (await fetch("${API}/" + (input.n ? "a?key=" + key : key + "/b"), { headers: { authorization: key } })).text();`,
    `{ responses: { "${API}/a": { body: "a" } }, output: "a" }, { input: { n: 0 }, responses: { "${API}/any/b": { body: "b" } }, output: "b" }`,
  ],
  [
    "commands give a code and output",
    GIT,
    '{ commands: { "git log -1": { stdout: "a" } }, output: { code: 0, stdout: "a", stderr: "" } }, { commands: { "git log -1": { code: 128, stderr: "b" } }, output: { code: 128, stderr: "b" } }',
  ],
  [
    "tools give their output",
    'return call.tool("other", {});',
    "{ tools: { other: { a: 1 } }, output: { a: 1 } }, { tools: { other: null }, output: null }",
  ],
  [
    "storage starts as given",
    'await call.storage.set("n", ((await call.storage.get("n")) ?? 0) + 1); return call.storage.entries();',
    '{ storage: { n: 4, a: [] }, output: [["a", []], ["n", 5]] }, { output: [["n", 1]] }',
  ],
  [
    "now sets the clock",
    "return [new Date().getUTCFullYear(), new Date(Date.now()).getUTCMonth()];",
    '{ now: "2031-06-15T12:00:00Z", output: [2031, 5] }',
  ],
  [
    "module variables start fresh",
    "return ((globalThis as any).n = ((globalThis as any).n ?? 0) + 1);",
    "{ output: 1 }, { output: 1 }",
  ],
])("%s", async (_, body, examples) => {
  const { declaration } = await accepted(plugin({ ...PERMITTED, body, examples }));
  expect(declaration.examples).toBe(new Function(`return [${examples}].length`)());
  expect(existsSync(join(root, "out"))).toBe(false);
});

test.each([
  [
    "another value",
    "return { a: [1, 2] };",
    "{}, { output: { a: [1, 3] } }",
    LINE.examples,
    "Example 2 of probe",
    "output.a[1] should be 3, and is 2",
  ],
  ["a longer array", "return [1, 2];", "{ output: [1] }", LINE.examples, "should be [1], and is [1,2]"],
  [
    "part of a string",
    'return "ab";',
    '{ name: "short", output: "a" }',
    LINE.examples,
    'Example "short"',
    'should be "a"',
  ],
  ["a missing field", "return {};", "{ output: { a: null } }", LINE.examples, "should be null, and is nothing"],
  ["no error", "return 1;", '{ error: "a" }', LINE.examples, 'should fail with "a", and gave 1'],
  ["another error", 'throw new ToolError("b");', '{ error: "a" }', expect.any(Number), 'failed with "b"'],
  ["a crash", "return input.path!.length;", "{}", LINE.body, "crashed", "TypeError"],
  ["invalid input", "return 1;", '{ input: { n: "1" } }', LINE.examples, "invalid_input", '"n"'],
  [
    "a file of the real project",
    'return fs.readFile("docs/real.md");',
    "{}",
    expect.any(Number),
    "ENOENT",
    'its own "files"',
  ],
  ["a file outside the project", "return 1;", '{ files: { "../a": "" } }', LINE.examples, "outside the project"],
  [
    "other text written",
    WRITE,
    '{ written: { "out/a.txt": "b" } }',
    LINE.examples,
    'out/a.txt should be "b", and is "é"',
  ],
  ["nothing written", "return 1;", '{ written: { "out/a.txt": "" } }', LINE.examples, "and is nothing"],
  [
    "an unlisted request, even if caught",
    `try { ${GET} } catch { return 1; }`,
    "{ output: 1 }",
    LINE.examples,
    `${API}/a?x=1&y=2`,
    '"responses"',
  ],
  [
    "an unlisted command, even if an error is expected",
    GIT,
    '{ error: "git" }',
    expect.any(Number),
    '"git log -1"',
    '"commands"',
  ],
  ["an unlisted tool", 'return call.tool("other");', "{}", expect.any(Number), '"other"', '"tools"'],
  [
    "a listed host that is not permitted",
    'await fetch("https://b.example/");',
    '{ responses: { "https://b.example/": {} } }',
    expect.any(Number),
    "denied",
    "b.example",
  ],
  [
    "a listed command that is not permitted",
    'await call.exec("ls");',
    "{ commands: { ls: {} } }",
    expect.any(Number),
    "denied",
    "ls",
  ],
  ["a time that isn't one", "return 1;", '{ now: "soon" }', LINE.examples, "not a time"],
])("an example fails for %s", async (_, body, examples, line, ...phrases) => {
  expect(await refused(plugin({ ...PERMITTED, body, examples }))).toEqual([
    problem("example_failed", "demo.ts", line, ...phrases),
  ]);
});

test("examples run under the declared limits, and stop at the third failure", async () => {
  const problems = await refused(
    plugin({ fields: "limits: { timeoutMs: 1000 },", body: "for (;;);", examples: "{}, {}, {}, {}" }),
  );
  const line = expect.toBeOneOf([LINE.body, LINE.examples]); // LINE.examples if the worker was killed before reporting.
  expect(problems).toEqual([1, 2, 3].map((n) => problem("example_failed", "demo.ts", line, `Example ${n}`, "1000 ms")));
});

test("a failing example is reported at its own line, wherever it is written", async () => {
  const source = `import { defineCapability } from "rho:plugin";
const SHARED = [{ output: 1 },
  { name: "shared", output: 2 }];
const apart = { name: "apart", description: "A", parameters: { type: "object" }, run: () => 1, examples: [
  { name: "apart", output: 2 }] };
export default defineCapability({ name: "demo", version: "1.0.0", description: "D", setup(ctx) {
  ctx.tool({ name: "probe", description: "P", parameters: { type: "object" },
    examples: [
      ...SHARED,
      { name: "throws", input: { fail: true }, output: 1 },
    ],
    run(input) { if (input.fail) throw new Error("no"); return 1; } });
  ctx.tool(apart);
} });`;
  expect(await refused(source)).toEqual([
    problem("example_failed", "demo.ts", 3, '"shared"'),
    problem("example_failed", "demo.ts", 12, '"throws"', "The example is at demo.ts:10."),
    problem("example_failed", "demo.ts", 5, '"apart"'),
  ]);
});

test("a gate's examples pass or veto", async () => {
  const gate = (examples) =>
    plugin({
      setup: `ctx.gate(["bash"], async ({ input }, call) => { if (input.command === await call.storage.get("banned")) throw new ToolError("Not that"); }, [${examples}]);`,
    });
  const [ls, rm] = ["ls", "rm"].map(
    (command) => `tool: "bash", input: { command: "${command}" }, storage: { banned: "rm" }`,
  );
  expect((await accepted(gate(`{ ${ls} }, { ${rm}, error: "Not" }`))).declaration.examples).toBe(3);
  expect(await refused(gate(`{ ${rm} }, { ${ls}, error: "Not" }`))).toEqual([
    problem("example_failed", "demo.ts", LINE.setup, "Example 1 of the gate on bash", "Not that"),
    problem("example_failed", "demo.ts", LINE.setup, "Example 2 of the gate on bash", "should fail"),
  ]);
});
