import * as TypeBox from "typebox/type";
import { expect, test } from "vitest";
import { startSandbox } from "../support/sandbox.ts";

const WORD_COUNT = String.raw`
import { readFile } from "node:fs/promises";
import { defineCapability, ToolError, Type } from "rho:plugin";

export default defineCapability({
  name: "word-count",
  version: "1.0.0",
  description: "Counts words in the project's docs",
  permissions: { read: ["docs/**"] },
  setup(ctx) {
    ctx.tool({
      name: "word_count",
      description: "Counts the words in one file under docs/",
      parameters: Type.Object({ path: Type.String() }),
      examples: [
        { files: { "docs/a.md": "one two" }, input: { path: "docs/a.md" }, output: { words: 2 } },
        { files: { "docs/a.md": "" }, input: { path: "docs/a.md" }, error: "is empty" },
      ],
      async run({ path }, call) {
        const words = (await readFile(path, "utf8")).match(/\S+/g);
        if (!words) throw new ToolError(path + " is empty");
        return { words: words.length };
      },
    });
  },
});`;

test("a plugin with a TypeBox schema compiles and runs", async () => {
  await using rho = await startSandbox({ "docs/a.md": "one two three" });
  const { build, problems } = await rho.compile("word-count", { "word-count.ts": WORD_COUNT });
  expect(problems).toBeUndefined();
  const runnable = { ...build, bundle: () => build.bundle };
  const outcome = await rho.call(runnable, { tool: "word_count", input: { path: "docs/a.md" } });
  expect(outcome).toMatchObject({ output: { words: 3 } });
});

test("an example's `now` is the time, however it is asked for", async () => {
  await using rho = startSandbox();
  const source = `
    import { defineCapability, Type } from "rho:plugin";
    const year = new Intl.DateTimeFormat("en", { year: "numeric" });
    export default defineCapability({ name: "year", version: "1.0.0", description: "Tells the year", setup(ctx) {
      ctx.tool({
        name: "year", description: "Tells the year", parameters: Type.Object({}),
        examples: [{ now: "2001-06-01T00:00:00Z", input: {}, output: ["2001", "2001", "2001", "2001"] }],
        run: () => [year.format(), year.formatToParts()[0].value, year.format(Date.now()), String(new Date().getFullYear())],
      });
    } });`;
  expect(await rho.compile("year", { "year.ts": source })).toMatchObject({ build: { declaration: { name: "year" } } });
});

test("`Type` is all of TypeBox, and its builders take each other's schemas", async () => {
  const SCHEMA = `((Type) => {
    const { Object: object, Optional, Readonly, Partial } = Type;
    const point = object({ x: Type.Number({ default: 0 }), label: Optional(Readonly(Type.String())) });
    return object({
      loose: Partial(point),
      strict: Type.Required(point),
      keys: Type.KeyOf(point),
      byName: Optional(Type.Record(Type.Union([Type.Literal("é"), Type.Enum(["b"])]), Type.Array(point))),
      rest: Type.Tuple([Type.Integer(), Type.Boolean(), Type.Null(), Type.Any(), Type.Intersect([point, point])]),
    });
  })`;
  await using rho = startSandbox();
  const source = `
    import { defineCapability, Type } from "rho:plugin";
    export default defineCapability({ name: "shape", version: "1.0.0", description: "Gives a schema", setup(ctx) {
      ctx.tool({
        name: "shape", description: "Gives a schema", parameters: Type.Object({}), examples: [{ input: {}, output: {} }],
        run: () => ({ schema: ${SCHEMA}(Type), names: Object.keys({ ...Type }).sort(), has: ["Pick" in Type, "Nope" in Type] }),
      });
    } });`;
  const { build, problems } = await rho.compile("shape", { "shape.ts": source });
  expect(problems).toBeUndefined();
  const { output } = await rho.call({ ...build, bundle: () => build.bundle }, { tool: "shape", input: {} });
  const schema = JSON.parse(JSON.stringify(new Function(`return ${SCHEMA}`)()(TypeBox)));
  expect(output).toEqual({ schema, names: Object.keys(TypeBox).sort(), has: [true, false] });
});
