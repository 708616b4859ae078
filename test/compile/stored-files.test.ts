import { randomBytes } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Store } from "../../generations/store/store.ts";
import { toRunnable } from "../../sandbox/build.ts";
import { packIfUsed } from "../../sandbox/compile/pack.ts";
import { PackageTree } from "../../sandbox/compile/packages/tree.ts";
import { sql } from "../durability/state.ts";
import { plugin, startRho } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";
import { giving, startCompilerWithRegistry, withPackages } from "./support.ts";

const { registry, accepted, refused, call, base } = await startCompilerWithRegistry();
// Random bytes don't compress, so the size of the database shows how often they are stored.
const NOISE_BYTES = 1_000_000;
registry.publish({ name: "heavy" }, { "index.js": "module.exports = 1;", "noise.bin": randomBytes(NOISE_BYTES) });

test("a worker gets only the chunks that the plugin reads, and none of another build", async () => {
  const build = await accepted(withPackages({ heavy: "1" }, { top: 'import one from "heavy";', body: "return one;" }));
  const readChunk = vi.fn(toRunnable(build).readChunk);
  expect(await call({ ...toRunnable(build), readChunk })).toMatchObject({ output: 1 });
  expect([build.chunks.size, readChunk.mock.calls.length]).toEqual([6, 2]);

  using store = await Store.open(join(base, "store"));
  const other = await accepted(withPackages({}, { body: "return import.meta.url;" }));
  await store.write(() => [build, other].forEach((one) => void store.builds.put(one)));
  expect(() => store.builds.get(other.id).readChunk(build.bundle.files.chunks[0])).toThrow();
});

test("the stored files don't depend on the order in which packages arrived", async () => {
  async function pack(names) {
    const tree = new PackageTree();
    for (const name of names) {
      tree.addPackage(`/store/${name}`, name, new Map([["index.js", Buffer.from(name)]]));
      tree.link(`/node_modules/${name}`, `/store/${name}`);
    }
    return (await packIfUsed({ snapshot: { name: "demo", sources: {} }, tree }, { code: "" })).index;
  }
  expect(await pack(["b", "a"])).toEqual(await pack(["a", "b"]));
});

test("a call whose build is pruned while it runs is told so, and doesn't count as a crash", async () => {
  const build = await accepted(withPackages({ heavy: "1" }, { body: 'return require("heavy");' }));
  using store = await Store.open(join(base, "pruned"));
  await store.write(() => store.builds.put(build));
  const stored = store.builds.get(build.id);
  const bundle = stored.bundle();
  expect(await store.collect(1)).toMatchObject({ builds: 1 });
  expect(await call({ ...stored, bundle: () => bundle })).toMatchObject({ error: { code: "pruned" }, blame: "none" });
});

test("a path that a package exports is read with no permission, and any other path still needs one", async () => {
  registry.publish({ name: "words" }, { "index.js": 'exports.path = __dirname + "/words.txt";', "words.txt": "abc" });
  const top = 'import fs from "node:fs"; import words, { path } from "words";';
  const reads = '[fs.readFileSync(path, "utf8"), await fs.promises.readFile(words.path, "utf8")]';
  await accepted(withPackages({ words: "1" }, giving(top, reads, ["abc", "abc"])));
  const problems = await refused(withPackages({ words: "1" }, { top, body: 'fs.readFileSync("a", path);' }));
  expect(problems).toMatchObject([{ code: "missing_permission" }]);
});

test("builds share their files, a damaged file never runs, and gc frees what no build needs", async () => {
  vi.stubEnv("npm_config_registry", registry.url);
  vi.stubEnv("RHO_CACHE", join(base, "cache"));
  onTestFinished(() => void vi.unstubAllEnvs());
  await using rho = await startRho();
  const storedBytes = () => sql(rho, "SELECT total(length(bytes)) AS bytes FROM chunks")[0].bytes;
  const top = 'import fs from "node:fs";';
  const body =
    'return fs.readFileSync(require.resolve("heavy/noise.bin")).length + fs.statSync(__dirname + "/a.bin").size;';
  rho.save("reader/package.json", '{ "dependencies": { "heavy": "1" } }');
  writeFiles(rho.plugins, { "reader/a.bin": Buffer.from([0, 255]) });
  for (const version of ["1.0.0", "2.0.0"]) {
    rho.save("reader/index.ts", plugin("reader", body, { top, version }));
    await rho.propose();
    if (version === "1.0.0") expect(JSON.stringify(await rho.review())).toContain("a binary file of 2 bytes");
    await rho.approveAll();
  }
  expect(storedBytes()).toBeLessThan(1.1 * NOISE_BYTES);

  sql(rho, "UPDATE chunks SET bytes = zeroblob(10) WHERE length(bytes) > 200000");
  const message = expect.stringContaining("no longer matches its hash");
  expect(await rho.call("reader")).toMatchObject({ ok: false, error: { message } });
  await rho.approve({ digest: (await rho.propose({ retry: true })).proposal.digest });
  await rho.gc({ keep: 1 });
  expect(await rho.call("reader")).toEqual({ ok: true, output: NOISE_BYTES + 2 });

  rmSync(join(rho.plugins, "reader"), { recursive: true });
  await rho.restore("reader");
  expect([...readFileSync(join(rho.plugins, "reader/a.bin"))]).toEqual([0, 255]);

  const bytesBefore = storedBytes();
  for (const content of [randomBytes(NOISE_BYTES), Buffer.from([0, 255])]) {
    writeFiles(rho.plugins, { "reader/a.bin": content });
    await rho.propose();
  }
  expect(storedBytes()).toBeGreaterThan(2 * NOISE_BYTES);
  await rho.gc();
  expect(storedBytes()).toBe(bytesBefore);
});

test("a stored bundle of builds for browsers doesn't see the signs of Node", async () => {
  const body = "return [process.versions.node ?? null, (process as any).browser ?? null, String(process)];";
  const build = await accepted(withPackages({}, { body }));
  const declaration = { ...build.declaration, packages: [{ name: "a", version: "1.0.0", integrity: "" }] };
  expect(await call({ ...toRunnable(build), declaration })).toMatchObject({ output: [null, true, "[object Object]"] });
});
