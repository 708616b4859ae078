// Plugins for the browser's tests, with markup and hidden characters planted wherever a plugin picks the words.

/** Returns markup and a hidden character, labelled with `where` so that a test can find it. */
export const planted = (where: string) => `<img src=x onerror=alert(1) data-planted>${where}\u202e`;
/** The text that the page must show for `planted(where)`. */
export const asDisplayed = (where: string) => planted(where).replace("\u202e", "\\u202e");

const P = (where: string) => JSON.stringify(planted(where));

const MARKDOWN = [
  `**Bold** ${planted("markdown")} &#x200b;`,
  "<script data-planted>alert(1)</script>",
  `${"- ".repeat(300)}deep`,
  "[safe](https://example.com/a) [unsafe](javascript:alert(1)) ![picture](https://example.com/a.png)",
].join("\n\n");

export const BOARD = `import { defineCapability, ToolError, Type } from "rho:plugin";
export default defineCapability({
  name: "board", version: "1.0.0", description: ${P("board")},
  setup(ctx) {
    ctx.tool({
      name: "board", description: ${P("screen")}, screen: true, parameters: Type.Object({}),
      examples: [{ input: {}, output: { title: ${P("title")} } }],
      async run(_, call) {
        const cards = await call.storage.list();
        const drop = (text: string) => ({ type: "button", label: "Drop " + ${P("button")}, tool: "drop", input: { text }, confirm: ${P("confirm")} });
        return { title: ${P("title")}, view: [
          { type: "text", text: ${P("text")} },
          { type: "markdown", text: ${JSON.stringify(MARKDOWN)} },
          { type: "figures", items: [{ label: ${P("figure")}, value: cards.length + " cards", note: ${P("figure note")} }] },
          { type: "chart", kind: "bar", title: ${P("chart")}, labels: [${P("label")}, "b", "c"], series: [{ name: ${P("series")}, values: [2, -1, null] }] },
          { type: "table", title: ${P("table")}, columns: [${P("column")}, "Action"], rows: cards.map((text) => [text, drop(text)]) },
          { type: "form", tool: "pin", title: ${P("form")}, label: "Pin " + ${P("submit")} },
          { type: "button", label: "Further", tool: "card", input: { text: "further" } },
        ] };
      },
    });
    ctx.tool({
      name: "pin", description: "Pins a card",
      parameters: Type.Object({ text: Type.String({ description: ${P("hint")} }), size: Type.Optional(Type.Number()), tag: Type.Optional(Type.Enum([${P("choice")}])) }),
      examples: [{ input: { text: "" }, error: "refusal" }],
      async run({ text }, call) {
        if (!text) throw new ToolError(${P("refusal")});
        await call.storage.set(text, true);
        return ${P("result")};
      },
    });
    ctx.tool({
      name: "drop", description: "Drops a card", parameters: Type.Object({ text: Type.String() }),
      examples: [{ input: { text: "a" }, output: "Dropped" }],
      run: ({ text }, call) => call.storage.delete(text).then(() => "Dropped"),
    });
    ctx.tool({
      name: "card", description: "Shows a card", screen: true, parameters: Type.Object({ text: Type.String() }),
      examples: [{ input: { text: "a" }, output: { title: "Card a" } }],
      run: ({ text }) => ({ title: "Card " + text, view: text === "stars"
        ? ["**Before**\\n\\n" + "*a ".repeat(30_000) + "a*", "**After**"].map((text) => ({ type: "markdown", text }))
        : [{ type: "text", text: "The back of " + text }] }),
    });
  },
});
`;

/** From 1.1.0 it needs more permissions, gates `pin`, omits `email` and crashes on "boom". Only 1.1.0 drops `old/`. */
export function people(version: string) {
  const isNew = version !== "1.0.0";
  return `import { defineCapability, Type } from "rho:plugin";
// ${planted(`comment ${version}`)}
export default defineCapability({
  name: "people", version: "${version}", description: ${P("purpose")},
  permissions: ${isNew ? `{ read: ["**"], write: ["<b data-planted>/**"${version === "1.1.0" ? "" : ', "old/**"'}], net: ["example.com"] }` : `{ write: ["old/**"] }`},
  setup(ctx) { ${isNew ? `ctx.gate(["pin"], () => {}, [{ tool: "pin", input: {} }]);` : ""}
    ctx.tool({
      name: "person", description: ${P(`tool ${version}`)},
      parameters: Type.Object({ name: Type.String({ description: ${P(`field ${version}`)} }) }),
      examples: [{ input: { name: "ada" }, output: { name: "ada" } }],
      run({ name }) {
        console.log(${P("log")});
        ${isNew ? `if (name === "boom") throw new Error(${P("crash")});` : ""}
        return { name${isNew ? "" : `, email: ${P("output")}`} };
      },
    });
  },
});
`;
}
