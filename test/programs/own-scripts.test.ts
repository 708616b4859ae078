import { expect, test } from "vitest";
import { plugin, startRho } from "../support/rho.ts";
import { IMPORTS } from "./support.ts";

test("a program gets the approved files of the plugin, however the command names them", async () => {
  await using rho = await startRho({ "node_modules/theirs/index.js": 'module.exports = "package";' });
  const large = "0123456789".repeat(60_000);
  const body = `
    const here = import.meta.dirname;
    const options = { encoding: "utf8" } as const;
    return [
      cp.execFileSync("node", [here + "/main.mjs"], options),
      cp.execFileSync(here + "/hello.sh", options),
      cp.execSync('cat "$FILE" ' + here + "/a.conf", { ...options, env: { FILE: here + "/a.conf" } }),
      (await call.exec("cat", ["large.dat"], { cwd: here })).stdout === "0123456789".repeat(60_000),
      cp.execSync("echo ./rho-build /rho-builder", options),
    ];`;
  const fields = 'permissions: { exec: ["node", "cat", "hello.sh"] }, limits: { timeoutMs: 50_000 },';
  rho.save("own/main.mjs", 'import theirs from "theirs"; console.log(theirs);');
  rho.save("own/hello.sh", "#!/bin/sh\necho hello\n");
  rho.save("own/a.conf", "approved ");
  rho.save("own/large.dat", large);
  rho.save("own/index.ts", plugin("own", body, { top: IMPORTS, fields }));
  await rho.approveAll();
  rho.save("own/a.conf", "edited ");
  const output = ["package\n", "hello\n", "approved approved ", true, "./rho-build /rho-builder\n"];
  expect(await rho.call("own", {})).toEqual({ ok: true, output });
});
