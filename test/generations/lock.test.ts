// rho.lock describes the plugins folder, and nothing of what this machine has approved.
import { existsSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { createRho } from "../../app/index.ts";
import { REMOVAL_GRACE_MS } from "../../generations/propose/propose.ts";
import { commit, git, withRegistry } from "../add/support.ts";
import { openApp } from "../support/app.ts";
import { eventually, plugin, project, startRho } from "../support/rho.ts";
import { writeFiles } from "../support/scratch.ts";

const { registry, newProject } = await withRegistry();
afterEach(() => vi.unstubAllEnvs());
const lockFile = (at) => join(at.root, "rho.lock");
const lockText = (at) => readFileSync(lockFile(at), "utf8");
const versions = (at) =>
  Object.entries(JSON.parse(lockText(at)).plugins).map(([name, { version }]) => `${name} ${version}`);
const source = (name, version, body = "return 1;") => plugin(name, body, { version });

test("proposing writes it, and no decision changes it", async () => {
  await using rho = await startRho();
  await rho.propose();
  expect(existsSync(lockFile(rho))).toBe(false);
  await rho.install("a", "return 1;");
  rho.save("a.ts", source("a", "2.0.0", 'throw new Error("broken");'));
  rho.save("b.ts", source("b", "1.0.0"));
  const { proposal } = await rho.propose();
  expect(versions(rho)).toEqual(["a 2.0.0", "b 1.0.0"]);

  const [written, { ino }] = [lockText(rho), statSync(lockFile(rho))];
  await rho.approve({ digest: proposal.digest, only: ["a"] });
  await rho.reject();
  for (let crash = 0; crash < 3; crash++) await rho.call("a");
  expect((await rho.status()).plugins).toMatchObject([{ version: "1.0.0" }]);
  await rho.rollback({ generation: 0 });
  expect((await rho.propose()).held).toHaveLength(2);
  expect([lockText(rho), statSync(lockFile(rho)).ino]).toEqual([written, ino]);

  // The lockfile is written again, even after the builds of held sources have been pruned.
  for (const keep of ["100", "1"]) {
    await rho.json("gc", "--keep", keep);
    rmSync(lockFile(rho));
    await rho.propose();
    expect(lockText(rho)).toBe(written);
  }
  writeFiles(rho.root, { "rho.lock": "" });
  await rho.propose();
  expect(lockText(rho)).toBe(written);
});

test("a plugin that doesn't build keeps its entry, one that is gone loses it, and an unreadable file stays", async () => {
  await using rho = await startRho();
  rho.save("b.ts", source("b", "1.0.0"));
  await rho.install("a", "return 1;");
  rho.save("a.ts", "export default (");
  rmSync(join(rho.plugins, "b.ts"));
  await rho.propose();
  expect(versions(rho)).toEqual(["a 1.0.0"]);
  for (const text of ["{", '{ "lockfileVersion": 2 }']) {
    writeFiles(rho.root, { "rho.lock": text });
    await rho.propose();
    expect(lockText(rho)).toBe(text);
  }
});

/** A repository under `rho watch`. */
async function startWatched(at) {
  // Each checkout here ends before the watcher can look, so it need not wait for a file to come back.
  const grace = vi.spyOn(REMOVAL_GRACE_MS, "watching", "get").mockReturnValue(0);
  onTestFinished(() => grace.mockRestore());
  const app = await openApp({ cwd: at.root, home: at.home, approve: "all" });
  let looks = 0;
  const failures = [];
  app.parts.ctx.on("folder.read", () => looks++);
  app.parts.ctx.on("upkeep.failed", ({ message }) => failures.push(message));
  await app.proposals.watch();
  /** Makes a change, and waits until the watcher has dealt with it. */
  async function after(change) {
    const before = looks;
    change();
    await eventually(() => expect(looks).toBeGreaterThan(before));
    await app.parts.generations.proposals.propose({}, "watching");
  }
  await after(() => undefined);
  return { app, after, failures, [Symbol.asyncDispose]: () => app.close() };
}

test("under a watcher no checkout dirties the tree, and a save still updates the file", async () => {
  using at = project({ ".rho/plugins/a.ts": source("a", "1.0.0"), README: "" });
  await at.json("propose");
  commit(at.root, {});
  const branches = {
    stale: () => at.save("a.ts", source("a", "2.0.0")),
    lacking: () => at.save("b.ts", source("b", "1.0.0")),
    "no-lock": () => rmSync(lockFile(at)),
    broken: () => at.save("a.ts", "export default ("),
    markers: () =>
      writeFiles(at.root, { "rho.lock": `<<<<<<< HEAD\n${lockText(at)}=======\n${lockText(at)}>>>>>>> x\n` }),
    "no-plugins": () => git(at.root, "rm", "-r", ".rho", "rho.lock"),
  };
  for (const [branch, change] of Object.entries(branches)) {
    git(at.root, "switch", "--create", branch);
    change();
    commit(at.root, {});
    git(at.root, "switch", "main");
  }
  git(at.root, "config", "core.autocrlf", "true");
  git(at.root, "config", "core.fsmonitor", `touch '${at.base}/monitor ran'; false`);
  const quietGit = (...args) => git(at.root, "-c", "core.fsmonitor=false", ...args);
  const status = () => quietGit("status", "--porcelain");

  await using watched = await startWatched(at);
  for (const branch of [...Object.keys(branches), "main"]) {
    await watched.after(() => quietGit("switch", branch));
    expect([branch, status()]).toEqual([branch, ""]);
  }
  await watched.after(() => at.save("a.ts", source("a", "3.0.0")));
  expect(versions(at)).toEqual(["a 3.0.0"]);
  await watched.after(() => quietGit("checkout", "--", ".rho"));
  expect(quietGit("diff")).toBe("");
  await watched.after(() => rmSync(lockFile(at)));
  expect(versions(at)).toEqual(["a 1.0.0"]);

  // An untracked plugin counts as a person's save once, and not again after each checkout.
  await watched.after(() => at.save("draft.ts", source("draft", "1.0.0")));
  expect(versions(at)).toEqual(["a 1.0.0", "draft 1.0.0"]);
  await watched.after(() => quietGit("switch", "--force", "stale"));
  expect(status()).toBe("?? .rho/plugins/draft.ts");
  expect(watched.failures).toEqual([]);
  expect(existsSync(join(at.base, "monitor ran"))).toBe(false);
});

test.each(["merge", "diff3"])("proposing resolves a conflict in the %s style", async (style) => {
  await using rho = await startRho({ README: "" });
  async function commitPlugin(name) {
    rho.save(`${name}.ts`, source(name, "1.0.0"));
    await rho.propose();
    commit(rho.root, {});
  }
  await commitPlugin("a");
  git(rho.root, "switch", "--create", "theirs");
  await commitPlugin("b");
  git(rho.root, "switch", "main");
  await commitPlugin("c");
  expect(() => git(rho.root, "-c", `merge.conflictStyle=${style}`, "merge", "theirs")).toThrow();
  expect(lockText(rho)).toContain("<<<<<<<");
  await rho.propose();
  expect(versions(rho)).toEqual(["a 1.0.0", "b 1.0.0", "c 1.0.0"]);
});

const publishPad = (version) =>
  registry.publish({ name: "pad", version }, { "index.js": `module.exports = "${version}";` });
const padded = (dependencies) => ({
  ".rho/plugins/padded/package.json": JSON.stringify({ dependencies }),
  ".rho/plugins/padded/index.ts": plugin("padded", `return [${Object.keys(dependencies)}];`, {
    top: Object.keys(dependencies)
      .map((name) => `import ${name} from "${name}";`)
      .join("\n"),
  }),
});

/** Opens one rho at a time, with this project's own state and cache, as if on a separate machine. */
function openOn(at) {
  for (const name of ["HOME", "RHO_CACHE"]) vi.stubEnv(name, at.env[name]);
  vi.stubEnv("npm_config_registry", registry.url); // `npm test` names the developer's own .npmrc.
  return createRho({ cwd: at.root, home: at.home });
}

/** Proposes, approves and calls. */
async function buildOn(at, options = {}) {
  await using rho = await openOn(at);
  const { proposal, problems } = await rho.propose(options);
  expect(problems).toEqual([]);
  await rho.approve({ digest: proposal.digest });
  return { digest: proposal.digest, ...(await rho.call("padded")) };
}

test("with two versions of a package pinned, the same lock gives the same build anywhere", async () => {
  publishPad("1.0.0");
  using author = newProject(padded({ pad: "^1" }));
  {
    await using rho = await openOn(author);
    await rho.propose();
  }
  publishPad("1.1.0");
  registry.publish(
    { name: "wrap", dependencies: { pad: "^1.1.0" } },
    { "index.js": 'module.exports = require("pad");' },
  );
  const files = padded({ pad: "^1", wrap: "^1" });
  writeFiles(author.root, files);
  const authors = await buildOn(author);
  const lock = JSON.parse(lockText(author));
  expect(lock.plugins.padded.packages).toMatchObject([
    { version: "1.0.0", usedBy: ["package.json > pad"] },
    { version: "1.1.0", usedBy: ["wrap@1.0.0 > pad"] },
    { name: "wrap" },
  ]);

  using mate = newProject({ ...files, "rho.lock": lockText(author) });
  expect(await buildOn(mate, { frozen: true })).toEqual(authors); // The digest covers the build's id.

  // The release wrote no `usedBy`.
  const released = JSON.stringify(lock, (key, value) => (key === "usedBy" ? undefined : value));
  using late = newProject({ ...files, "rho.lock": released });
  expect(await buildOn(late)).toMatchObject({ ok: true, output: ["1.0.0", "1.1.0"] });
  expect(lockText(late)).toBe(released);

  // A lock that arrives with other pins for the active source is proposed, and is not put back.
  lock.plugins.padded.packages = lock.plugins.padded.packages.slice(1).map(({ usedBy: _, ...pin }) => pin);
  writeFiles(author.root, { "rho.lock": JSON.stringify(lock) });
  expect(await buildOn(author)).toMatchObject({ ok: true, output: ["1.1.0", "1.1.0"] });
  expect(lockText(author)).toBe(JSON.stringify(lock));
});
