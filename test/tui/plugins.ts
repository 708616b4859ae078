import { PLANTED } from "./terminal.ts";

const X = JSON.stringify(PLANTED);

/** A plugin with control codes in all its text. Each version gives other results, and later ones crash on request. */
export const greeter = (version) => `import { defineCapability, Type } from "rho:plugin";
// ${PLANTED}
export default defineCapability({
  name: "greeter", version: "${version}.0.0", description: ${X}, permissions: { read: ["docs/**"${version > 1 ? ', "notes/**"' : ""}] },
  setup(ctx) {
    ctx.tool({
      name: "greet", description: ${X}, parameters: Type.Object({ name: Type.String({ description: ${X} }) }),
      examples: [{ input: { name: "example" }, output: "ok" }],
      run({ name }) {
        if (${version} > 1 && name === "crash") throw new Error(${X});
        return name === "example" ? "ok" : "Hello ${version}, " + name + ${X};
      },
    });
  },
});
`;

/** A screen with every kind of block, and planted codes in each of them. */
export const BOARD = `import { defineCapability, Type } from "rho:plugin";
const X = ${X};
export default defineCapability({
  name: "board", version: "1.0.0", description: X,
  setup(ctx) {
    ctx.tool({
      name: "board", description: X, screen: true, parameters: Type.Object({}), examples: [{ input: {}, output: {} }],
      async run(_, call) {
        const rows = await call.storage.entries();
        return { title: "Board " + X, view: [
          { type: "text", text: "Plain " + X },
          { type: "markdown", text: "**Strong** [site](https://example.com/" + X + ") &#27;[8m &#x9b; " + X },
          { type: "figures", items: [{ label: "Cards", value: rows.length + " in all" }, { label: X, value: X, note: X }] },
          { type: "chart", kind: "bar", title: X, labels: ["a", X], series: [{ name: X, values: [1, 4] }, { name: "b", values: [-2, null] }] },
          { type: "chart", kind: "line", labels: ["Mon", "Tue", X], series: [{ name: X, values: [1, 30, 2] }] },
          { type: "form", tool: "add_card", title: X, label: "Add", input: { note: X } },
          { type: "table", title: X, columns: ["Card", "Input", X], rows: rows.map(([title, input]) => [title + X, JSON.stringify([input.points, input.size]),
            { type: "button", label: "Drop", tool: "drop_card", input: { title }, confirm: "Drop it? " + X }]) },
          { type: "button", label: "About " + X, tool: "about" },
        ] };
      },
    });
    ctx.tool({
      name: "add_card", description: X, examples: [{ input: { title: "a", points: 1 }, output: {} }],
      parameters: Type.Object({ title: Type.String({ description: X }), points: Type.Number(),
        size: Type.Optional(Type.Enum(["big", X])), note: Type.Optional(Type.String()) }),
      async run(input, call) {
        await call.storage.set(input.title, input);
        return { added: input.title, isNoteKept: input.note === X, X };
      },
    });
    ctx.tool({
      name: "drop_card", description: X, parameters: Type.Object({ title: Type.String() }), examples: [{ input: { title: "a" }, output: null }],
      run: ({ title }, call) => call.storage.delete(title),
    });
    ctx.tool({
      name: "memo", description: X, screen: true, parameters: Type.Object({ text: Type.String({ maxLength: 1000 }) }),
      examples: [{ input: { text: "a" }, output: {} }],
      run: ({ text }) => ({ view: [{ type: "text", text: text.split("\\n").join(" | ") }] }),
    });
    ctx.tool({
      name: "about", description: X, parameters: Type.Object({}), examples: [{ input: {}, output: {} }],
      run: () => ({ view: [{ type: "text", text: "Another view" }] }),
    });
  },
});
`;
