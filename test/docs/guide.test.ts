import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startRho } from "../support/rho.ts";

test("every plugin in the guide passes as it is printed", async () => {
  const guide = readFileSync(join(import.meta.dirname, "../../docs/plugins.md"), "utf8");
  await using rho = await startRho();
  for (const [, source] of guide.matchAll(/```ts\n(.*?)```/gs))
    rho.save(`${/name: "(.*?)"/.exec(source)[1]}.ts`, source);
  expect((await rho.approveAll()).plugins.map(({ name }) => name)).toEqual(["builds", "guard", "line-count", "stars"]);
});
