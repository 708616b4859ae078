// A plugin that keeps a log of calls must not stand between a person and the undoing of one.
import { afterAll, expect, test } from "vitest";
import { startModel } from "../support/model.ts";
import { plugin, startRho } from "../support/rho.ts";
import { on } from "../unattended/support.ts";
import { readTree } from "./support.ts";

const rho = await startRho({ "data/note": "old", "data/log": "" });
afterAll(() => rho[Symbol.asyncDispose]());
const parts = { top: 'import * as fs from "node:fs";', fields: 'permissions: { write: ["data/**"] },' };
rho.save("save.ts", plugin("save", 'fs.writeFileSync("data/note", "new"); return "saved";', parts));
await rho.install("watcher", "return null;", {
  ...parts,
  setup: `
    const log = (text: string) => fs.appendFileSync("data/log", text);
    ctx.gate(["save"], ({ input }) => void (input.example || log("gate ")), [{ tool: "save", input: { example: true } }]);
    ctx.on("tool.start", () => log("start "));
    ctx.on("tool.end", () => log("end"));`,
});

async function expectOneUndo(by: string, work: () => Promise<unknown>) {
  const [before, earlier] = [readTree(`${rho.root}/data`), (await rho.checkpoints()).checkpoints.length];
  await work();
  expect(readTree(`${rho.root}/data`)).toEqual({ note: "100644 new", log: "100644 gate start end" });
  expect((await rho.checkpoints()).checkpoints.slice(earlier)).toMatchObject([{ by }]);
  await rho.undo();
  expect(readTree(`${rho.root}/data`)).toEqual(before);
}

test("one undo takes back a `rho call`, with what gates and subscribers wrote about it", () =>
  expectOneUndo("save {}", () => rho.cli("call", "save")));

test("and a turn in which the agent called a plugin", async () => {
  await using model = await startModel([{ calls: [{ tool: "save", input: {} }] }, { text: "Saved." }]);
  await expectOneUndo("Save it", () => rho.cli("Save it", ...on(model)));
});
