import * as fs from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { plugin, startRho } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { commit, git, withRegistry } from "./support.ts";

const { registry, newProject } = await withRegistry();
const pinned = registry.publish({ name: "pad" }, { "index.js": 'module.exports = "1.0.0";' });
const author = newProject({
  ".rho/plugins/padded/index.ts": plugin("padded", "return pad;", { top: 'import pad from "pad";' }),
  ".rho/plugins/padded/package.json": '{ "dependencies": { "pad": "^1" } }',
});
const lockOf = (at) => fs.readFileSync(join(at.root, "rho.lock"), "utf8");
afterAll(() => author[Symbol.dispose]());
beforeAll(async () => {
  await author.approve(await author.json("propose"));
  commit(author.root, {});
  registry.publish({ name: "pad", version: "1.1.0" }, { "index.js": 'module.exports = "1.1.0";' });
});

/** Another person's checkout: in another folder, with CRLF, and with a home and a cache of their own. */
function clone() {
  const at = newProject({}, "my clöne");
  fs.rmSync(at.root, { recursive: true });
  git(at.base, "clone", "--config", "core.autocrlf=true", author.root, at.root);
  return at;
}

test("a teammate gets the same sources and packages, and must approve them too", async () => {
  expect(JSON.parse(lockOf(author)).plugins.padded.packages).toEqual([pinned]);
  using mate = clone();
  expect(lockOf(mate)).toContain("\r\n");
  const proposing = await mate.json("propose", "--frozen");
  expect(await mate.json("call", "padded")).toMatchObject({ ok: false, error: { code: "unknown_tool" } });
  await mate.approve(proposing);
  expect(await mate.json("call", "padded")).toEqual({ ok: true, output: "1.0.0" });
  expect(git(mate.root, "status", "--porcelain")).toBe("");
});

const inLock = (change) => (at) => {
  const lock = JSON.parse(lockOf(at));
  change(lock.plugins.padded);
  writeFiles(at.root, { "rho.lock": JSON.stringify(lock) });
};

test.each([
  ["an edited source", (at) => at.save("padded/more.ts", ""), "lockfile_mismatch", "Its source is not the one"],
  ["a new plugin", (at) => at.save("b.ts", plugin("b", "")), "lockfile_mismatch", "doesn't list it"],
  [
    "a removed plugin",
    (at) => fs.rmSync(join(at.plugins, "padded"), { recursive: true }),
    "lockfile_mismatch",
    "is not in",
  ],
  ["no lockfile", (at) => fs.rmSync(join(at.root, "rho.lock")), "lockfile_mismatch", "doesn't list it"],
  ["a merge conflict", (at) => writeFiles(at.root, { "rho.lock": "<<<<<<< HEAD\n" }), "invalid_lockfile", "conflict"],
  [
    "another version, permission and list of packages",
    inLock((entry) => Object.assign(entry, { version: "9.0.0", permissions: { read: ["a"] }, packages: [] })),
    "lockfile_mismatch",
    "version, permissions, packages",
  ],
  [
    "another package hash",
    inLock((entry) => Object.assign(entry.packages[0], { integrity: "sha512-AAAA" })),
    "integrity_mismatch",
    "pad@1.0.0",
  ],
])("--frozen fails on %s, and proposes nothing", async (_, change, code, words) => {
  using mate = clone();
  change(mate);
  const { status, stdout } = await mate.cli("propose", "--frozen", "--json");
  const { proposal = null, error, problems = [error] } = JSON.parse(stdout);
  const message = expect.stringContaining(words);
  expect({ status, proposal, problems }).toMatchObject({ status: 1, proposal: null, problems: [{ code, message }] });
});

test("reverting a plugin pauses one that requires it, and says why, until the requirement is met again", async () => {
  await using rho = await startRho();
  await rho.install("base", "return 1;");
  rho.save("user.ts", plugin("user", "return 2;", { fields: 'requires: { base: "^2" },' }));
  await rho.install("base", 'throw new Error("broken");', { version: "2.0.0" });
  for (let i = 0; i < 3; i++) await rho.call("base");
  const reason = expect.stringContaining('"user" requires "base" ^2, and it is at 1.0.0.');
  expect((await rho.json("status")).plugins).toMatchObject([
    { name: "base", version: "1.0.0" },
    { name: "user", state: "paused", reason },
  ]);
  expect(await rho.json("call", "user")).toEqual({ ok: false, error: { code: "paused", message: reason } });
  await rho.install("base", "return 3;", { version: "2.0.1" });
  expect(await rho.call("user")).toEqual({ ok: true, output: 2 });
});
