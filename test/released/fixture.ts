// What make.ts and the tests of its fixture share.
import { execFileSync } from "node:child_process";
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stateFolder } from "../../app/project/identity/states.ts";
import { startRegistry } from "../compile/registry.ts";
import { statePath } from "../durability/state.ts";
import { plugin, project } from "../support/rho.ts";

export const COMMIT = "332d64e";
export const ARCHIVE = join(import.meta.dirname, `${COMMIT}.tar.gz`);
/** State names the folder that it was made in, so that is the same on every machine. */
export const MADE_IN = "/tmp/rho-release";
export const SECRET = "a made-up secret";
export const API_KEY = "sk-ant-made-up-key";

/** A plugin that has two versions of one package. */
export const paddedFiles = {
  "padded/package.json": '{ "dependencies": { "pad": "^1", "wrap": "^1" } }\n',
  "padded/index.ts": plugin("padded", "return [pad, wrap];", {
    top: 'import pad from "pad";\nimport wrap from "wrap";',
  }),
};

/** The plugin gets pad 1.0.0, and wrap gets pad 2.0.0. */
export async function startPadRegistry() {
  const registry = await startRegistry();
  for (const version of ["1.0.0", "2.0.0"]) {
    registry.publish({ name: "pad", version }, { "index.js": `module.exports = "${version}";` });
  }
  registry.publish({ name: "wrap", dependencies: { pad: "^2" } }, { "index.js": 'module.exports = require("pad");' });
  return registry;
}

/** A scratch project that holds the fixture, as if the release had run there. */
export function releasedProject() {
  const at = project();
  execFileSync("tar", ["--no-same-owner", "-xzf", ARCHIVE], { cwd: at.base });
  renameSync(stateFolder(at.home, join(MADE_IN, "project")), statePath(at));
  writeFileSync(statePath(at, "project.txt"), at.root);
  return at;
}
