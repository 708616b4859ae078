// A plugin whose screens edit and delete records. Each of its writes waits for a server, so a test can hold a save.
import { once } from "node:events";
import { createServer } from "node:http";

const source = (url: string) => `import { defineCapability, ToolError, Type } from "rho:plugin";
export default defineCapability({
  name: "records", version: "1.0.0", description: "Keeps records", permissions: { net: ["${new URL(url).host}"] },
  setup(ctx) {
    const tool = (name: string, fields: any, run: any, screen = false) => ctx.tool({
      name, description: name, screen, parameters: Type.Object({ ...fields, example: Type.Optional(Type.Boolean()) }),
      examples: [{ input: { example: true }, output: {} }],
      async run(input: any, call: any) {
        if (input.example) return { view: [] };
        return run(input, (await call.storage.get("rows")) ?? [], async (rows: any) => {
          await (await fetch("${url}/" + name)).text();
          await call.storage.set("rows", rows);
          return "Saved";
        });
      },
    });
    const [id, text] = [Type.Optional(Type.Number()), Type.Optional(Type.String())];
    const button = (label: string, tool: string, input = {}) => ({ type: "button", label, tool, input });
    const table = (rows: any) => ({ type: "table", columns: ["Text", "Edit", "Delete"], rows: rows.map((row: any, place: number) =>
      [row.text, button("Edit", "editor", { id: row.id }), button("Delete", "remove", { place })]) });
    const form = (input: any, label = "Save") => ({ type: "form", tool: "put", label, input, fields: ["text"] });
    tool("list", {}, (_: any, rows: any) => ({ view: [
      { type: "text", text: "Rows: [" + rows.map((row: any) => row.text) + "]" }, form({}, "Add"), table(rows), button("Fail", "fail"),
    ] }), true);
    tool("editor", { id }, ({ id }: any, rows: any) => ({ view: [
      { type: "text", text: "Editing " + id }, form(rows.find((row: any) => row.id === id)), table(rows),
    ] }), true);
    tool("queue", {}, (_: any, rows: any) => {
      const { id } = rows.find((row: any) => !row.text);
      return { view: [{ type: "text", text: "Next is " + id }, form({ id })] };
    }, true);
    tool("put", { id, text }, ({ id, text }: any, rows: any, save: any) =>
      save(id ? rows.map((row: any) => (row.id === id ? { id, text } : row)) : [...rows, { id: 100 + rows.length, text }]));
    tool("remove", { place: id }, ({ place }: any, rows: any, save: any) => save(rows.filter((_: any, at: number) => at !== place)));
    tool("fail", {}, async (_: any, rows: any, save: any) => {
      await save(rows);
      throw new ToolError("It never works");
    });
    tool("reset", { texts: Type.Optional(Type.Array(Type.String())) }, ({ texts }: any, _: any, save: any) =>
      save(texts.map((text: string, place: number) => ({ id: place + 1, text }))));
  },
});
`;

export async function installRecords(rho) {
  const writes: string[] = [];
  let held: { reached: PromiseWithResolvers<void>; released: PromiseWithResolvers<void> } | undefined;
  const server = createServer(({ url }, response) => {
    const hold = held;
    held = undefined;
    writes.push(url.slice(1));
    hold?.reached.resolve();
    Promise.resolve(hold?.released.promise).then(() => response.end());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  rho.save("records.ts", source(`http://127.0.0.1:${server.address().port}`));
  await rho.approveAll();
  return {
    /** The tools that have written since the last reset. */
    writes,
    async reset(...texts: string[]) {
      await rho.call("reset", { texts });
      writes.length = 0;
    },
    /** Such as "[a,b]". */
    stored: async () => (await rho.call("list", {})).output.view[0].text.replace("Rows: ", ""),
    /** Makes the next write wait. */
    hold() {
      held = { reached: Promise.withResolvers(), released: Promise.withResolvers() };
      return { reached: held.reached.promise, release: held.released.resolve };
    },
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}
