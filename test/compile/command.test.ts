import { rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { plugin, project } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { startRegistry } from "./registry.ts";

// npm's libraries are bundled into the command, which the other tests don't run.
test("the built command installs from the user's registry, and the approved build needs neither it nor the cache", async () => {
  const registry = await startRegistry({ token: "sesame" });
  onTestFinished(() => registry.close());
  registry.publish({ name: "greeting", version: "1.2.3" }, { "index.js": 'module.exports = "hello";' });
  using at = project();
  writeFiles(at.base, {
    ".npmrc": `registry=${registry.url}\n${registry.url.replace("http:", "")}:_authToken=sesame\n`,
  });
  at.save("greet/package.json", '\uFEFF{\r\n"dependencies": { "greeting": "^1" }\r\n}\r\n');
  at.save("greet/index.ts", plugin("greet", "return word;", { top: 'import word from "greeting";' }));

  const { proposal, problems } = await at.json("propose");
  expect(problems).toEqual([]);
  expect((await at.cli("review")).stdout).toContain("greeting 1.2.3");
  await at.json("approve", "--digest", proposal.digest);

  registry.isDown = true;
  registry.requests.length = 0;
  rmSync(at.env.RHO_CACHE, { recursive: true });
  expect(await at.json("call", "greet")).toEqual({ ok: true, output: "hello" });
  expect(registry.requests).toEqual([]);
});
