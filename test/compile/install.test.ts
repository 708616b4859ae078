import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, onTestFinished, test } from "vitest";
import { install } from "../../sandbox/compile/packages/install.ts";
import { snapshotOf } from "../support/sandbox.ts";
import { writeFiles } from "../support/scratch.ts";
import { integrityOf, startRegistry } from "./registry.ts";
import { giving, problem, startCompilerWithRegistry, withPackages } from "./support.ts";

const { registry, accepted, refused, callBuild, env, base, root } = await startCompilerWithRegistry();
const cache = join(env.RHO_CACHE, "packages");
const MANIFEST = "demo/package.json";

/** A package that exports its own version. */
const release = (name, version, fields = {}) =>
  registry.publish({ name, version, ...fields }, { "index.js": `module.exports = "${version}";` });
const using = (name, range, version) =>
  withPackages({ [name]: range }, giving(`import v from "${name}";`, "v", version));
const installed = async (dependencies, options = {}) =>
  (await install(snapshotOf("demo", withPackages(dependencies)), { env, project: root, pinned: [], ...options }))
    .packages;

afterEach(() => {
  registry.isDown = false;
  registry.requests.length = 0;
  writeFiles(base, { ".npmrc": `registry=${registry.url}\n` });
});

describe("versions", () => {
  test("each package gets the version that it asks for, and the build lists them all, sorted", async () => {
    const [old, , newer] = [release("leaf", "1.1.0"), release("leaf", "1.0.0"), release("leaf", "2.0.0")];
    const middle = registry.publish(
      { name: "@org/middle", dependencies: { leaf: "^1" } },
      { "index.js": 'module.exports = require("leaf");' },
    );
    const top = 'import a from "leaf"; import b from "@org/middle"; import c from "other-name";';
    const dependencies = { leaf: "latest", "@org/middle": "1.0.0", "other-name": "npm:leaf@2" };
    const build = await accepted(withPackages(dependencies, giving(top, "[a, b, c]", ["2.0.0", "1.1.0", "2.0.0"])));
    expect(build.declaration.packages).toEqual([
      middle,
      { ...old, usedBy: ["@org/middle@1.0.0 > leaf"] },
      { ...newer, usedBy: ["package.json > leaf", "package.json > other-name"] },
    ]);
  });

  test("peers share the plugin's copy, cycles end, and what is bundled, for development or an optional peer is not fetched", async () => {
    const [host] = [release("host", "1.0.0"), release("host", "1.5.0")];
    const ping = release("ping", "1.0.0", {
      dependencies: { pong: "1", inside: "1", fast: "1", "@types/node": "*" },
      bundleDependencies: ["inside"],
      optionalDependencies: { fast: "1" },
      devDependencies: { tool: "1" },
      peerDependencies: { host: "^1", maybe: "1" },
      peerDependenciesMeta: { maybe: { optional: true } },
    });
    const pong = release("pong", "1.0.0", { peerDependencies: { ping: "1" } });
    expect(await installed({ host: "1.0.0", ping: "1" })).toEqual([host, ping, pong]);
  });

  test("a name or a version that the registry lacks is named, with who needs it", async () => {
    release("short", "1.0.0", { dependencies: { absent: "1" } });
    release("whole", "1.0.0");
    expect(await refused(withPackages({ whole: "1", short: "1" }))).toEqual([
      problem("package_not_found", MANIFEST, 4, "no package absent", "needed by short@1.0.0"),
    ]);
    expect(await refused(withPackages({ whole: "^9" }))).toEqual([
      problem("package_not_found", MANIFEST, 3, '"^9"', "The latest is 1.0.0"),
    ]);
  });

  test.each([
    ["{ nope", 1],
    ["[]", 1],
    ['{ "dependencies": ["zod"] }', 1],
    ['{ "dependencies": {\n"zod": 4 } }', 2],
    ['{ "dependencies": {\n"../zod": "1" } }', 2],
    ['{ "dependencies": {\n"zod": "not a range!" } }', 2],
  ])("the package.json %j is refused", async (text, line) => {
    expect(await refused({ ...withPackages({}), [MANIFEST]: text })).toEqual([
      problem("invalid_package_json", MANIFEST, line),
    ]);
    expect(registry.requests).toEqual([]);
  });

  test("more than 500 packages are refused", async () => {
    const names = Array.from({ length: 501 }, (_, index) => release(`many-${index}`, "1.0.0").name);
    const all = Object.fromEntries(names.map((name) => [name, "1.0.0"]));
    await expect(installed(all)).rejects.toThrow("over the limit of 500 packages");
    delete all["many-0"];
    expect(await installed(all)).toHaveLength(500);
  });
});

describe("only the registry", () => {
  const elsewhere = [
    `${registry.url}a.tgz`,
    `git+${registry.url}a.git`,
    "file:../a",
    "../a",
    "/a",
    "a.tgz",
    "link:../a",
    "workspace:*",
    "npm:a@file:../a",
  ];

  test.each(elsewhere)("%s is refused, in the plugin and in a package, and is never fetched", async (spec) => {
    expect(await refused(withPackages({ a: spec }))).toEqual([
      problem("bad_dependency", MANIFEST, 3, spec, "registry"),
    ]);
    const carrier = `carrier-${elsewhere.indexOf(spec)}`;
    release(carrier, "1.0.0", { dependencies: { a: spec } });
    expect(await refused(withPackages({ [carrier]: "1" }))).toEqual([
      problem("bad_dependency", MANIFEST, 3, spec, `needed by ${carrier}@1.0.0`),
    ]);
    expect(registry.requests).toEqual([carrier, `${carrier}/-/${carrier}-1.0.0.tgz`]);
  });

  test("no script runs, and no npm setting or node_modules of the plugin's or the project's counts", async () => {
    const other = await startRegistry();
    onTestFinished(() => other.close());
    const marker = join(base, "script-ran");
    const scripts = Object.fromEntries(
      ["preinstall", "install", "postinstall", "prepare"].map((when) => [when, `touch ${marker}`]),
    );
    release("scripted", "1.0.0");
    release("scripted", "1.1.0", { scripts });
    const lock = JSON.stringify({
      lockfileVersion: 3,
      packages: { "node_modules/scripted": { version: "1.0.0", resolved: `${other.url}a.tgz` } },
    });
    const settings = {
      ".npmrc": `registry=${other.url}`,
      "package-lock.json": lock,
      "node_modules/scripted/index.js": "module.exports = 0;",
    };
    writeFiles(root, { ...settings, "package.json": "{}" });
    await accepted({
      ...Object.fromEntries(Object.entries(settings).map(([file, text]) => [`demo/${file}`, text])),
      ...withPackages({ scripted: "^1" }, giving('import v from "scripted";', "v", "1.1.0"), {
        scripts,
        overrides: { scripted: "1.0.0" },
        workspaces: ["."],
      }),
    });
    // This is how npx passes the project's .npmrc on.
    const underNpx = { ...env, npm_config_local_prefix: root, npm_config_registry: other.url };
    expect(await installed({ scripted: "1.0.0" }, { env: underNpx })).toMatchObject([{ version: "1.0.0" }]);
    expect([other.requests, existsSync(marker)]).toEqual([[], false]);
  });

  test("the user's scoped registry and token apply, and no message shows a password", async () => {
    const company = await startRegistry({ token: "made-up-token" });
    onTestFinished(() => company.close());
    const secret = company.publish({ name: "@company/tool" });
    writeFiles(base, { ".npmrc": `@company:registry=${company.url.replace("//", "//me:made-up-password@")}\n` });
    const problems = await refused(withPackages({ "@company/tool": "1" }));
    expect(problems).toEqual([problem("install_failed", MANIFEST, 3, "E401", "~/.npmrc")]);
    expect(problems[0].message).not.toContain("made-up");

    writeFiles(base, {
      ".npmrc": `@company:registry=${company.url}\n${company.url.slice(5)}:_authToken=made-up-token\nomit=dev\n`,
    });
    const before = { ...process.env };
    expect(await installed({ "@company/tool": "1" })).toEqual([secret]);
    expect({ ...process.env }).toEqual(before);
  });

  test("a download must match the registry's hash, of either kind", async () => {
    registry.publish({ name: "swapped" }, undefined, { integrity: integrityOf("other bytes") });
    expect(await refused(withPackages({ swapped: "1" }))).toEqual([
      problem("integrity_mismatch", MANIFEST, 3, "swapped@1.0.0"),
    ]);
    const ancient = registry.publish({ name: "ancient" }, undefined, { integrity: undefined });
    expect(await installed({ ancient: "1" })).toEqual([ancient]);
    registry.publish({ name: "unhashed" }, undefined, { integrity: undefined, shasum: undefined });
    await expect(installed({ unhashed: "1" })).rejects.toThrow("doesn't match the hash");
  });
});

describe("the cache", () => {
  test("a repeat proposal, pinned or not, needs no network and gives the same build, which needs no cache", async () => {
    release("steady", "1.0.0");
    const files = using("steady", "^1", "1.0.0");
    const build = await accepted(files);
    registry.isDown = true;
    expect((await accepted(files)).id).toBe(build.id);
    expect((await accepted(files, { pinned: build.declaration.packages })).id).toBe(build.id);

    rmSync(cache, { recursive: true });
    expect(await callBuild(build)).toMatchObject({ ok: true, output: "1.0.0" });
    expect(await refused(files)).toEqual([problem("install_failed", MANIFEST, 3, "Could not get steady", "try again")]);
    registry.isDown = false;
    expect((await accepted(files)).id).toBe(build.id);
  });

  test.each([".tgz", ".json"])("a %s file that was cut short is fetched again", async (ending) => {
    const whole = release("mended", "1.0.0");
    await installed({ mended: "1" });
    for (const file of readdirSync(cache)) if (file.endsWith(ending)) writeFileSync(join(cache, file), "{");
    registry.requests.length = 0;
    expect(await installed({ mended: "1" })).toEqual([whole]);
    expect(registry.requests).toHaveLength(2);
  });

  test("installs that race all succeed, and leave only whole files", async () => {
    rmSync(cache, { recursive: true, force: true });
    const packages = [release("race-a", "1.0.0", { dependencies: { "race-b": "1" } }), release("race-b", "1.0.0")];
    const results = await Promise.all(Array.from({ length: 8 }, () => installed({ "race-a": "1" })));
    expect(results).toEqual(Array(8).fill(packages));
    expect(
      readdirSync(cache)
        .map((file) => file.split(".").at(-1))
        .sort(),
    ).toEqual([...Array(4).fill("json"), "tgz", "tgz"]);
  });

  test("one that can't be written is named", async () => {
    release("homeless", "1.0.0");
    const blocked = { ...env, RHO_CACHE: join(base, ".npmrc") };
    await expect(installed({ homeless: "1" }, { env: blocked })).rejects.toThrow(/ENOTDIR.*Set RHO_CACHE/);
  });
});

describe("pins", () => {
  const [inner] = [release("inner", "1.0.0"), release("inner", "1.1.0")];
  const [first, second, third] = ["1.0.0", "1.1.0", "2.0.0"].map((version) =>
    release("outer", version, { dependencies: { inner: "^1" } }),
  );

  test("are kept, at any depth, where package.json allows them", async () => {
    const pinned = [inner, first, { name: "unused", version: "1.0.0", integrity: "x" }];
    const build = await accepted(using("outer", "^1", "1.0.0"), { pinned });
    expect(build.declaration.packages).toEqual([inner, first]);
    expect(await installed({ outer: "latest" }, { pinned })).toEqual([inner, first]);
    expect(await installed({ outer: "^2" }, { pinned })).toEqual([inner, third]);
    expect(await installed({ outer: "^1" })).toContainEqual(second);
  });

  test("a package that the code never reaches still changes the build's id", async () => {
    const files = using("outer", "1.0.0", "1.0.0");
    const [loose, pinned] = [await accepted(files), await accepted(files, { pinned: [inner] })];
    expect(loose.bundle.code).toEqual(pinned.bundle.code);
    expect(loose.id).not.toBe(pinned.id);
  });

  test("must match, also when the package is cached", async () => {
    await installed({ outer: "1.0.0" });
    const pinned = [{ ...first, integrity: second.integrity }];
    expect(await refused(using("outer", "^1", "1.0.0"), { pinned })).toEqual([
      problem("integrity_mismatch", MANIFEST, 3, "outer@1.0.0", "rho.lock"),
    ]);
  });

  test.each([
    [{}],
    [[null]],
    [[{ ...first, version: "^1" }]],
    [[{ ...first, version: `${registry.url}a.tgz` }]],
    [[{ ...first, integrity: undefined }]],
  ])("%j is refused", async (pinned) => {
    expect(await refused(using("outer", "^1", "1.0.0"), { pinned })).toEqual([
      problem("invalid_pin", MANIFEST, 1, "rho.lock"),
    ]);
    expect(registry.requests).toEqual([]);
  });
});
