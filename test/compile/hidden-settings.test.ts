import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { plugin, startRho } from "../support/rho.ts";
import { startCompilerWithRegistry } from "./support.ts";

const { registry, base } = await startCompilerWithRegistry();
const FINDER = `const fs = require("fs");
  exports.byName = () => ["../.toolrc", ".toolrc"].filter((path) => fs.existsSync(path));
  exports.byListing = () => fs.readdirSync(".").filter((name) => name.startsWith("."));`;
registry.publish({ name: "finder" }, { "index.js": FINDER });

test("a package's answer doesn't silently change for a settings file that the plugin may not read", async () => {
  vi.stubEnv("npm_config_registry", registry.url);
  vi.stubEnv("RHO_CACHE", join(base, "cache"));
  onTestFinished(() => void vi.unstubAllEnvs());
  await using rho = await startRho({ ".toolrc": "", ".gitignore": "", "a.ts": "" });
  rho.save("probe/package.json", '{ "dependencies": { "finder": "1" } }');
  async function install(read) {
    const parts = { top: 'import finder from "finder";', fields: `permissions: ${JSON.stringify({ read })},` };
    rho.save("probe/index.ts", plugin("probe", "return input.how ? finder[input.how]() : null;", parts));
    await rho.propose();
    await rho.approveAll();
  }

  await install(["**"]);
  const { error } = await rho.call("probe", { how: "byName" });
  expect(error).toMatchObject({
    code: "denied",
    message: expect.stringContaining('Add ".toolrc" to permissions.read'),
  });
  expect(await rho.call("probe", { how: "byListing" })).toEqual({ ok: true, output: [] });
  expect((await rho.logs("probe")).logs).toMatchObject([{ text: expect.stringContaining('add ".gitignore" to') }]);

  await install(["**", ".toolrc", ".gitignore"]);
  expect((await rho.call("probe", { how: "byName" })).output).toEqual([".toolrc"]);
  expect((await rho.call("probe", { how: "byListing" })).output).toEqual([".gitignore", ".toolrc"]);
});
