import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import * as exported from "../../app/index.ts";
import { startModel } from "../support/model.ts";
import { plugin, project, start, startRho } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";

const { createRho, RhoError } = exported;
const names = async (rho) => (await rho.tools()).tools.map(({ name }) => name);

test("the package exports little", async () => {
  expect(Object.keys(exported).sort()).toEqual(["RhoError", "createRho"]);
});

test("a program that uses the built library ends by itself after close, with a call still running", async () => {
  using at = project({ ".rho/plugins/p.ts": plugin("p", "while (input.spin); return 1;") });
  const program = `import { createRho } from ${JSON.stringify(join(import.meta.dirname, "../../dist/index.js"))};
    const rho = await createRho({ watch: true });
    await rho.approve({ digest: (await rho.propose()).proposal.digest });
    const results = [await rho.call("p"), rho.call("p", { spin: true })];
    await rho.close();
    await rho.close();
    results.push(rho.call("p"), rho.status().catch(({ code }) => code));
    const active = process.getActiveResourcesInfo().filter((kind) => /Timeout|FSEvent/.test(kind));
    console.log(JSON.stringify([...(await Promise.all(results)), active]));`;
  const { stdout, stderr, status } = await start([process.execPath, "--input-type=module", "-e", program], {
    cwd: at.root,
    env: at.env,
  }).done;
  const cancelled = { error: { code: "cancelled" } };
  expect({ stderr, status }).toEqual({ stderr: "", status: 0 });
  expect(JSON.parse(stdout)).toMatchObject([{ output: 1 }, cancelled, cancelled, "cancelled", []]);
});

test("a program that never closes rho ends by itself, and its last call is kept", async () => {
  await using rho = await startRho();
  await rho.install("p", "return 1;");
  const program = `import { createRho } from ${JSON.stringify(join(import.meta.dirname, "../../dist/index.js"))};
    await (await createRho()).call("p");`;
  const ended = start([process.execPath, "--input-type=module", "-e", program], { cwd: rho.root, env: rho.env }).done;
  expect(await ended).toEqual({ status: 0, stdout: "", stderr: "" });
  rho.save("p.ts", plugin("p", "return 2;"));
  await rho.propose();
  expect((await rho.review()).changes).toMatchObject([{ replay: { same: 0, different: 1 } }]);
});

test("a proposal stands for its digest, a bad argument changes nothing, and a result is the caller's own", async () => {
  await using rho = await startRho({ ".rho/plugins/p.ts": plugin("p", "return 1;") });
  const { proposal } = await rho.propose();
  for (const choice of [
    { ...proposal, onyl: ["p"] },
    { digest: proposal.digest, plugins: ["p"] },
  ]) {
    await expect(rho.approve(choice)).rejects.toMatchObject({ code: "invalid_input" });
  }
  for (const given of [(await rho.status()).proposal, await rho.review()]) {
    await expect(rho.reject({ ...given, digest: "0" })).rejects.toMatchObject({ code: "stale" });
  }
  await expect(rho.reject({ reason: "x".repeat(8193) })).rejects.toMatchObject({ code: "too_large" });
  await expect(rho.propose({ signal: new AbortController() })).rejects.toMatchObject({ code: "invalid_input" });
  (await rho.approve(proposal)).plugins[0].tools.pop();
  expect(await rho.status()).toMatchObject({ generation: 1, plugins: [{ tools: ["p"] }] });
});

test("a program's own capabilities join the usual ones, and are undone when rho closes", async () => {
  const log = [];
  const literals = ["a", "b"].map((word) => ({ type: "string", const: word }));
  const own = {
    name: "own",
    setup(ctx) {
      const parameters = { type: "object", properties: { n: { type: "number", default: 1 }, as: { anyOf: literals } } };
      ctx.tool({ name: "double", description: "", parameters, run: ({ n }) => n * 2 });
      ctx.gate(["p"], ({ input }) => {
        if (input.no) throw new RhoError("vetoed", { problem: "Not that." });
      });
      ctx.defer(() => void log.push("undone"));
    },
  };
  await using rho = await startRho({}, { capabilities: [own] });
  await rho.install("p", 'return call.tool("double", {});', { fields: 'permissions: { tools: ["double"] },' });
  expect(await rho.call("p")).toEqual({ ok: true, output: 2 });
  expect(await rho.call("p", { no: 1 })).toEqual({ ok: false, error: { code: "vetoed", message: "Not that." } });
  expect((await rho.call("double", { n: "1" })).error.message).toContain('"n" must be number');
  expect((await rho.call("double", { as: 1 })).error.message).toContain('input: "as" must be one of "a", "b". ');
  expect(await names(rho)).toContain("plugin_write");
  await rho.close();
  expect(log).toEqual(["undone"]);
});

test("a list with names says what loads, and in what order", async () => {
  await using rho = await startRho();
  await rho.install("p", "return 1;");
  const seen = [];
  const looker = (name) => ({ name, setup: (ctx) => void seen.push(ctx.tools().map((tool) => tool.name)) });
  await using _chosen = await rho.open({ capabilities: [looker("before"), "plugins", looker("after")] });
  expect(seen).toEqual([[], ["p"]]);
  for (const capabilities of [["audti"], ["audit", "audit"], [{ name: "x" }]]) {
    await expect(rho.open({ capabilities })).rejects.toMatchObject({ code: "invalid_input" });
  }
  for (const options of [{ approve: "always" }, { wacth: true }, { plugins: "" }, { cwd: join(rho.root, "absent") }]) {
    await expect(rho.open(options)).rejects.toMatchObject({ code: "invalid_input" });
  }
});

test("an approved plugin keeps its tool's name when a built-in of that name arrives", async () => {
  await using rho = await startRho();
  await rho.install("p", 'return "plugin";');
  const builtIn = {
    name: "new",
    setup: (ctx) => void ctx.tool({ name: "p", description: "", parameters: {}, run: () => "built-in" }),
  };
  await using later = await rho.open({ capabilities: [builtIn] });
  expect(await later.call("p")).toEqual({ ok: true, output: "plugin" });
  rho.save("p.ts", plugin("p", 'return "newer";'));
  expect((await later.propose()).problems).toEqual([]);
});

test("the user's settings choose the capabilities, with a BOM and CRLF too, and a mistake in them is named", async () => {
  using at = project();
  const open = (settings) => {
    writeFiles(at.home, { "settings.json": settings });
    return createRho({ cwd: at.root, home: at.home });
  };
  await using rho = await open('\uFEFF{\r\n  "capabilities": ["audit", "plugins"]\r\n}\r\n');
  expect(await names(rho)).toEqual([]);
  await expect(open('{ "budgetTokens": "many" }')).rejects.toMatchObject({
    code: "invalid_settings",
    message: expect.stringContaining('"budgetTokens"'),
  });
  await expect(open('{ "modle": "x" }')).rejects.toThrow('"modle" is not a known field');
  await expect(open("{ model }")).rejects.toThrow(/settings\.json can't be used/);
});

test("the project is the nearest folder with .rho or .git, and never the one that holds RHO_HOME", async () => {
  using at = project({ "sub/deep/file": "", "repo/.git": "gitdir: elsewhere", "repo/sub/file": "" }, "my projé");
  const home = join(at.base, ".rho");
  mkdirSync(home);
  mkdirSync(join(at.base, "loose"));
  const folderFor = async (cwd) =>
    (await at.begin(["init", "-C", cwd, "--json"], { env: { ...at.env, RHO_HOME: home } }).done).stdout;
  expect(await folderFor("sub/deep")).toContain(`"${at.root}/.rho/plugins"`);
  expect(await folderFor("repo/sub")).toContain(`"${at.root}/repo/.rho/plugins"`);
  expect(await folderFor("../loose")).toContain(`"${at.base}/loose/.rho/plugins"`);
});

test("a repository can't lead the plugins folder out of itself, but its user can name any", async () => {
  using at = project({ "clone/.rho/file": "", "outside/p.ts": plugin("p", "return 1;") });
  const [cwd, outside] = [join(at.root, "clone"), join(at.root, "outside")];
  symlinkSync(outside, join(cwd, ".rho/plugins"));
  await expect(createRho({ cwd, home: at.home })).rejects.toMatchObject({ code: "denied" });
  await using rho = await createRho({ cwd, home: at.home, plugins: "../outside", approve: "all" });
  await rho.propose();
  expect(await rho.call("p")).toEqual({ ok: true, output: 1 });
  expect(readdirSync(cwd).sort()).toEqual([".rho", "rho.lock"]);
});

test("a program runs the agent with keys from its own store, under the project's limits", async () => {
  using at = project();
  await using model = await startModel([{ text: "Hello." }]);
  vi.stubEnv("ANTHROPIC_BASE_URL", model.anthropicEnv.ANTHROPIC_BASE_URL);
  onTestFinished(() => void vi.unstubAllEnvs());
  const read = async () => ({ anthropic: { type: "api_key", key: "sk-ant-from-the-vault" } });
  const promptWith = async (options) => {
    await using rho = await createRho({ cwd: at.root, home: at.home, ...options });
    return await rho.prompt("say hello");
  };
  const [agent, credentials] = [{ model: "claude-sonnet" }, { read, update() {} }];
  expect(await promptWith({ agent, credentials })).toEqual({ ok: true, output: "Hello." });
  expect((await promptWith({ agent })).error.code).toBe("no_key");
  expect((await promptWith({ credentials })).error.code).toBe("no_runtime");
  writeFiles(at.root, { "RHO.md": "---\nbudget_tokens: 10\n---\n" });
  expect((await promptWith({ agent, credentials })).error.code).toBe("budget_exceeded");
  expect(model.requests).toHaveLength(1);
});
