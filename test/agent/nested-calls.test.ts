import { expect, test } from "vitest";
import { startModel } from "../support/model.ts";
import { plugin, project } from "../support/rho.ts";
import { call } from "./loop-support.ts";

const PEEK = plugin("peek", 'return call.tool("read", { path: "a.txt" });', {
  fields: 'permissions: { tools: ["read"] },',
});

test("a plugin's own calls are held to --tools and to a task's tools, and the audit log says who made them", async () => {
  using at = project({ "a.txt": "The text." });
  at.save("peek.ts", PEEK);
  await at.cli("approve", "--digest", (await at.json("propose")).proposal.digest);
  await using model = await startModel([
    { calls: [call("peek")] },
    { text: "Done." },
    { calls: [call("task", { prompt: "Look", tools: ["peek"] })] },
    { calls: [call("peek")] },
    { text: "Refused." },
    { calls: [call("peek")] },
    { text: "Done." },
  ]);
  const prompt = (tools) => at.cli("--model", "local", "--base-url", model.baseUrl, "--tools", tools, "Look at it");
  await prompt("peek");
  await prompt("peek,read,task");
  const refusal = (caller) => `not among the tools of its caller, "${caller}". Add "read" to --tools`;
  expect(model.requests[1].results).toEqual([expect.stringContaining(refusal("rho"))]);
  expect(model.requests[4].results).toEqual([expect.stringContaining(refusal("task-1"))]);
  expect(model.requests[6].results.at(-1)).toContain("The text.");

  const { events } = await at.json("audit", "--type", "tool.start");
  const [outer, inner] = events.slice(-2);
  expect(outer).toMatchObject({ tool: "peek", caller: "pi-runtime", origin: { kind: "agent", name: "rho" } });
  expect(inner).toMatchObject({ caller: "plugins", origin: { kind: "plugin", name: "peek" }, parent: outer.call });
  expect((await at.cli("audit", "--tool", "read")).stdout).toContain(`origin=plugin:peek parent=${outer.call}`);
});
