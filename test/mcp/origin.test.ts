import { expect, test } from "vitest";
import { startRho } from "../support/rho.ts";
import { ERAS, overStdio } from "./support.ts";

test("the audit log names the client, or the person, and a client's plugin may call a tool that isn't served", async () => {
  await using rho = await startRho({ "a.txt": "The text." });
  await rho.install("peek", 'return call.tool("read", { path: "a.txt" });', {
    fields: 'permissions: { tools: ["read"] },',
  });
  for (const era of ERAS) {
    await using mcp = await overStdio(rho, { era, follows: false });
    expect(await mcp.text("peek")).toContain("The text.");
  }
  await rho.call("peek");
  const { events } = await rho.json("audit", "--type", "tool.start", "--tool", "peek");
  const ofClient = { caller: "mcp", origin: { kind: "mcp", name: "test" } };
  expect(events).toMatchObject([ofClient, ofClient, { caller: "user", origin: { kind: "user" } }]);
});
