// What JSON would silently change is refused by its path, wherever a value crosses.
import * as fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { describeJsonLoss } from "../../base/json-loss.ts";
import { failure, startKernel } from "../agent/support.ts";
import { plugin, startRho } from "../support/rho.ts";
import { startSandbox } from "../support/sandbox.ts";

/** An expression, what the refusal calls it, and its remedy applied to `value`, with what that gives. */
const REFUSED = [
  ["new Set([1])", "is a Set", "[...value]", [1]],
  ["new Map([['a', 1]])", "is a Map", "Object.fromEntries(value)", { a: 1 }],
  ["new (class Bag extends Map {})()", "is a Map"],
  ["new TypeError('no')", "is an Error"],
  ["new DOMException('no')", "is an Error"],
  ["Promise.resolve(1)", "is a Promise"],
  ["0 / 0", "is NaN"],
  ["-1 / 0", "is -Infinity"],
  ["new Number(NaN)", "is NaN"],
  ["/a/g", "is a RegExp", "String(value)", "/a/g"],
  ["10n ** 20n", "is a BigInt", "String(value)", "100000000000000000000"],
  ["Symbol('a')", "is a Symbol"],
  ["() => 1", "is a function"],
  ["new Date('never')", "is an invalid Date"],
  ["new Uint8Array([7])", "is a Uint8Array", "[...value]", [7]],
  ["new ArrayBuffer(1)", "is an ArrayBuffer", 'Buffer.from(value).toString("base64")', "AA=="],
  ["[1].values().map((one) => one)", "is an Iterator Helper", "[...value]", [1]],
  ["'a'.matchAll(/b/g)", "is a RegExp String Iterator", "[...value]", []],
  ["(function* () { yield 1; })()", "is a Generator", "[...value]", [1]],
  ["(async function* () { yield 1; })()", "is an AsyncGenerator", "await Array.fromAsync(value)", [1]],
  ["new Response('hi')", "is a Response", "await value.text()", "hi"],
  ["new Blob(['hi'])", "is a Blob", "await value.text()", "hi"],
  ["new Headers({ a: 'b' })", "is a Headers", "Object.fromEntries(value)", { a: "b" }],
  ["new URLSearchParams('a=b')", "is a URLSearchParams", "Object.fromEntries(value)", { a: "b" }],
  ["new WeakMap()", "is a WeakMap"],
  ["new Intl.Locale('de')", "is an Intl.Locale"],
  ["new (class Counter { #n = 1; next() { return this.#n++; } })()", "is an instance of Counter"],
  ["new (class Money { unit = 'EUR'; #n = 1; get n() { return this.#n; } })()", "is an instance of Money"],
  ["Object.assign(Object.create({ inherited: 1 }), { own: 1 })", "is an instance of Object"],
  ["({ toJSON: () => new Set() })", "is a Set"],
  ["JSON.parse('1917043659912705296')", "is about 1917043659912705300"],
  ["JSON.parse('1917043659912709999')", "is about 1917043659912710000"],
  ["JSON.rawJSON('0.123456789012345678901')", "is the number 0.123456789012345678901"],
];

const KEPT = [
  ["({ a: undefined, b: [undefined] })", { b: [null] }],
  ["new Date(0)", "1970-01-01T00:00:00.000Z"],
  ["new URL('https://a.test')", "https://a.test/"],
  ["Buffer.from([1])", { type: "Buffer", data: [1] }],
  ["Object.assign(new Set([1]), { toJSON() { return [...this]; } })", [1]],
  ["new (class Point { x = 1; #seen = 0; get double() { return this.x * 2; } see() { this.#seen++; } })()", { x: 1 }],
  ["Object.groupBy([1], () => 'a')", { a: [1] }],
  ["'ab'.match(/(?<x>b)/d)", ["b", "b"]],
  ["1767225600123 * 1e6", 1767225600123000000],
  ["((shared) => [shared, shared])({})", [{}, {}]],
  [
    "[2 ** 53 - 1, 1e18, 1e21, 6.02214076e23, 2 ** 70, 0.1 + 0.2]",
    [2 ** 53 - 1, 1e18, 1e21, 6.02214076e23, 2 ** 70, 0.1 + 0.2],
  ],
];

let box: ReturnType<typeof startSandbox>;
beforeAll(() => {
  box = startSandbox({ "a.txt": "a" });
});
afterAll(() => box[Symbol.asyncDispose]());

const listOf = (expressions) => `[${expressions.map((expression) => `() => ${expression}`)}]`;

test("a result and a stored value are refused by path, and the remedy works", async () => {
  const build = await box.prepare(`
    const value = ${listOf(REFUSED.map(([expression]) => expression))}[input.index]();
    if (input.to === "remedy") return [${REFUSED.map(([, , remedy = 0]) => `async () => ${remedy}`)}][input.index]();
    if (input.to === "storage") await call.storage.set("k", { "a b": value });
    return { items: [0, 1, { tags: value }] };`);
  for (const [index, [expression, named, remedy, fixed]] of REFUSED.entries()) {
    const call = (to) => box.call(build, { input: { index, to } });
    const refused = await call("result");
    expect(refused, expression).toMatchObject({
      ...failure("crashed", `result.items[2].tags ${named}`),
      blame: "crash",
    });
    expect(await call("storage")).toMatchObject(failure("crashed", `"k" can't be stored: value["a b"] ${named}`));
    if (!remedy) continue;
    expect(refused.error.message).toContain(remedy);
    expect((await call("remedy")).output).toEqual(fixed);
  }
});

test("what JSON treats as people expect is kept", async () => {
  const { output } = await box.run(
    `const values = ${listOf(KEPT.map(([expression]) => expression))}.map((make) => make());
    await call.storage.set("k", values);
    return [values, await call.storage.get("k"), fs.readdirSync(".", { withFileTypes: true }), fs.statSync("a.txt")];`,
    { imports: 'import fs from "node:fs";', permissions: { read: ["**"] } },
  );
  const expected = KEPT.map(([, value]) => value);
  expect(output).toMatchObject([expected, expected, [{ name: "a.txt" }], { size: 1 }]);
});

test.each([
  ["return [1, , 3];", "result[1] is a hole in an array"],
  ["const rows = []; rows.total = 1; return { rows };", "result.rows.total is a field of an array"],
  ["const a = { b: {} }; a.b.back = a; return a;", "result.b.back is a circular reference"],
  ["return [1].map(async (one) => one);", "result[0] is a Promise, which JSON can't hold. Await it"],
  ["call.storage.set('k', new Set()); return 'saved';", "value is a Set"],
  ["return call.tool('other', { ids: new Set() });", "other can't be called: input.ids is a Set"],
])("%s", async (body, message) => {
  expect(await box.run(body)).toMatchObject(failure("crashed", message));
});

test("the remedy for a rounded id passes the type check, and keeps the digits", async () => {
  const { error } = await box.run("return (await new Response('{\"id\":1917043659912705296}').json()).id;");
  const [remedy] = /JSON\.parse.*\)(?= does)/.exec(error.message);
  const source = plugin("ids", `const text = '[1917043659912705296, 7]'; return ${remedy};`);
  const { build, problems } = await box.compile("ids", { "ids.ts": source });
  expect(problems).toBeUndefined();
  const { output } = await box.call({ ...build, bundle: () => build.bundle }, { tool: "ids" });
  expect(output).toEqual(["1917043659912705296", 7]);
});

test.each([
  ["{ input: {}, output: { tags: {} } }", "example_failed", "result.tags is a Set"],
  ["{ input: {}, output: { tags: new Set(['b']) } }", "invalid_declaration", "examples[0].output.tags is a Set"],
  ["{ input: {}, storage: { seen: new Map() } }", "invalid_declaration", "examples[0].storage.seen is a Map"],
  ["{ input: { id: 1917043659912705296 } }", "invalid_declaration", "examples[0].input.id is about"],
])("the example %s is caught before approval", async (example, code, message) => {
  const source = plugin("tags", "return { tags: new Set(['a']) };").replace(/(?<=examples: \[).*(?=\],)/, example);
  const { problems } = await box.compile("tags", { "tags.ts": source });
  expect(problems).toMatchObject([{ code, message: expect.stringContaining(message), file: "tags.ts" }]);
});

test("the library refuses such input before the tool runs, and a refused result leaves storage as it was", async () => {
  await using rho = await startRho();
  const body = `const count = ((await call.storage.get("count")) ?? 0) + 1;
    await call.storage.set("count", count);
    return input.mean ? { mean: 0 / 0 } : count;`;
  await rho.install("count", body);
  expect(await rho.call("count", { tags: new Set() })).toEqual(failure("invalid_input", "input.tags is a Set"));
  expect(await rho.call("count", { id: 2 ** 60 })).toEqual(failure("invalid_input", "input.id is about"));
  expect(await rho.call("count", { mean: true })).toEqual(failure("crashed", "result.mean is NaN"));
  expect(await rho.call("count", { at: new Date(), none: undefined })).toEqual({ ok: true, output: 1 });
});

test("a trusted tool's result is held to the same", async () => {
  await using t = await startKernel();
  t.tool("index", () => ({ byName: new Map() }));
  expect(await t.ctx.call("index", {})).toEqual(failure("crashed", "result.byName is a Map"));
});

test("no JSON value is refused", async () => {
  const check = (value) => describeJsonLoss(value, "value", { trustsNumbers: true }) === undefined;
  await fc.assert(fc.property(fc.jsonValue(), check), { seed: 1, numRuns: 500 });
});
