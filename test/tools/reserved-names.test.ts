import { expect, test } from "vitest";
import { requireManifest } from "../../app/wiring/capabilities.ts";
import { BUILT_IN_TOOLS } from "../../kernel/built-in-tools.ts";
import { startKernel } from "../agent/support.ts";
import { plugin, startRho } from "../support/rho.ts";

test("a new plugin can't take a built-in tool's name, even where that tool is not loaded", async () => {
  await using rho = await startRho({}, { capabilities: ["plugins"] });
  const names = ["bash", "memory", "skill"];
  for (const tool of names) rho.save(`my-${tool}.ts`, plugin(`my-${tool}`, "return 1;", { tool }));
  expect((await rho.propose()).problems).toMatchObject(
    names.map((name) => ({
      code: "name_taken",
      message: `The tool name "${name}" is in use by rho itself. Give this tool another name.`,
    })),
  );
});

test("a plugin that was approved before its tool's name was reserved keeps it, and can be updated", async () => {
  await using rho = await startRho();
  const entry = BUILT_IN_TOOLS.get("memory");
  BUILT_IN_TOOLS.delete("memory");
  await rho.install("notes", 'return "old";', { tool: "memory" }).finally(() => BUILT_IN_TOOLS.set("memory", entry));

  await using withAgent = await rho.open({ agent: {} });
  expect(await withAgent.call("memory")).toEqual({ ok: true, output: "old" });
  await rho.install("notes", 'return "new";', { tool: "memory", version: "1.1.0" });
  expect(await withAgent.call("memory")).toEqual({ ok: true, output: "new" });
});

test("a built-in capability doesn't load with a tool that the manifest lacks", async () => {
  const forgetful = { name: "forgetful", setup: (ctx) => void ctx.tool({ name: "brand_new", run: () => 1 }) };
  await expect(startKernel(requireManifest(forgetful))).rejects.toThrow("kernel/built-in-tools.ts");
});
