import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BUILD_STAMP, CLEAN_STAMP, ROOT } from "../../scripts/fresh.js";
import { writeFiles } from "../setup/files.ts";
import { machine } from "./machine.ts";

/** The real task runner, in a clone whose build only leaves its stamp. */
function clone() {
  const it = machine();
  cpSync(join(ROOT, "scripts"), join(it.rho, "scripts"), { recursive: true });
  writeFiles(it.rho, {
    "scripts/build.js": `
      import { writeFileSync } from "node:fs";
      import { BUILD_STAMP, hashOfSources } from "./fresh.js";
      console.log("chatter from the build");
      writeFileSync("dist/" + BUILD_STAMP, hashOfSources());`,
    "node_modules/.bin/vitest": `
      console.log(JSON.stringify({ args: process.argv.slice(2), path: process.env.PATH }));
      process.exit(1);`,
  });
  // A Node with no npm beside it, behind a version manager's shim.
  writeFiles(it.folder, { "node/shim": `#!/bin/sh\necho "24.0.0 ${it.folder}/node/node"` });
  symlinkSync(process.execPath, join(it.folder, "node/node"));
  const env = { RHO_NODE: join(it.folder, "node/shim"), INIT_CWD: it.folder };
  return { ...it, npm: (...args) => it.run(args, env, "scripts/run.js") };
}

test("npm start runs rho where it was typed, and plays the demo without a terminal", async () => {
  const { npm, folder, path } = clone();
  expect(JSON.parse((await npm("start")).stdout)).toMatchObject({ args: ["demo"], cwd: folder, path });
  expect(JSON.parse((await npm("start", "status", "--json")).stdout).args).toEqual(["status", "--json"]);
});

test("npm test gives vitest its arguments and the right Node, and fails when it does", async () => {
  const { npm, folder, path } = clone();
  const { status, stdout } = await npm("test", "-t", "a name");
  expect(JSON.parse(stdout)).toEqual({ args: ["run", "-t", "a name"], path: `${folder}/node:${path}` });
  expect(status).toBe(1);
});

test("only what is stale is done again", async () => {
  const { npm, rho } = clone();
  const steps = async () => (await npm("start")).stderr.match(/(?<=^rho: )\w+/gm);
  expect(await steps()).toEqual(["Installing", "Building"]);
  expect(await steps()).toBeNull();
  writeFiles(rho, { "app/new.ts": "export {};" });
  expect(await steps()).toEqual(["Building"]);
  writeFiles(rho, { "node_modules/.package-lock.json": "{}" }); // As a plain `npm install` does.
  expect(await steps()).toEqual(["Installing"]);
});

test("a pack builds again, unless dist/ is of these sources and holds nothing else", async () => {
  const { npm, rho } = clone();
  writeFiles(rho, { "node_modules/esbuild/package.json": "{}" });
  const builds = async () => (await npm("prepare")).stdout.includes("chatter from the build");
  expect([await builds(), await builds()]).toEqual([true, true]);
  cpSync(join(rho, "dist", BUILD_STAMP), join(rho, "dist", CLEAN_STAMP));
  expect(await builds()).toBe(false);
  writeFiles(rho, { "app/new.ts": "export {};" });
  expect(await builds()).toBe(true);
});
