import { execFileSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { findPlugin } from "../../generations/add/find.ts";
import { openGit } from "../../generations/add/git.ts";
import { openNpm } from "../../generations/add/npm.ts";
import { parseSource, withoutCredentials } from "../../generations/add/source.ts";
import { MAX_SOURCE, treeOnDisk } from "../../generations/add/tree.ts";
import { MAX } from "../../sandbox/limits.ts";
import { plugin } from "../support/rho.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { commit, filesIn, git, withRegistry } from "./support.ts";

const { registry, newProject } = await withRegistry();
const hello = plugin("hello", "return 1;");
const refusal = (code, words = "") => ({ code, message: expect.stringContaining(words) });
const surroundings = ({ env, root }, more = {}) => ({
  env: { ...env, ...more },
  root,
  signal: new AbortController().signal,
});

describe("what an argument names", () => {
  test.each([
    ["notes", { kind: "shipped", name: "notes" }],
    ["npm:notes", { kind: "npm", spec: "notes" }],
    ["@acme/tool@^2", { kind: "npm", spec: "@acme/tool@^2" }],
    ["git+file:///a b/c.git#v1.0", { kind: "git", url: "file:///a b/c.git", ref: "v1.0" }],
    ["git@example.com:acme/tool.git", { kind: "git", url: "git@example.com:acme/tool.git", ref: "HEAD" }],
    ["./notes", { kind: "path", path: expect.stringMatching(/project\/notes$/) }],
    ["mine", { kind: "path", path: expect.stringMatching(/project\/mine$/) }],
  ])("%s", (given, source) => {
    using at = scratch({ "notes/a": "", "mine/a": "" });
    expect(parseSource(given, at.root)).toEqual(source);
  });

  test.each([
    ["", "invalid_source"],
    ["--depth=1", "invalid_source"],
    ["file:///repo#--depth=1", "invalid_source"],
    ["file:///repo#main:refs/heads/x", "invalid_source"],
    ["file:///repo#", "invalid_source"],
    ["ssh://-v/repo", "invalid_source"],
    ["ssh://me@-v/repo", "invalid_source"],
    ["other://repo", "invalid_source"],
    ["./absent", "not_found"],
    ["absent.ts", "not_found"],
    ["acme/tool", "not_found"],
  ])("%j is %s", (given, code) => {
    using at = scratch();
    expect(() => parseSource(given, at.root)).toThrow(expect.objectContaining({ code }));
  });

  test("a URL is shown without its password", () => {
    expect(withoutCredentials("from https://me:p@ss@example.com/a@b")).toBe("from https://example.com/a@b");
  });
});

const KINDS = {
  path: async (folder) => ({ tree: treeOnDisk(folder), label: folder, name: "source" }),
  git(folder, at) {
    commit(folder, {});
    return openGit(`file://${folder}`, "HEAD", surroundings(at));
  },
  npm(folder, at) {
    const entryOf = (path) =>
      fs.lstatSync(path).isSymbolicLink()
        ? { type: "SymbolicLink", linkpath: fs.readlinkSync(path) }
        : fs.readFileSync(path);
    registry.publish({ name: "source" }, Object.fromEntries(filesIn(folder).map((f) => [f, entryOf(join(folder, f))])));
    return openNpm("source", surroundings(at));
  },
};

describe.each(Object.keys(KINDS))("a source from %s", (kind) => {
  async function found(files, { links = {}, name = undefined } = {}) {
    using at = newProject();
    const folder = join(at.base, "source");
    writeFiles(folder, { "package.json": "{}", ...files });
    for (const [path, target] of Object.entries(links)) fs.symlinkSync(target, join(folder, path));
    const opened = await KINDS[kind](folder, at);
    try {
      return [...(await findPlugin(opened, name)).files.keys()].sort();
    } finally {
      opened[Symbol.dispose]?.();
    }
  }

  test("gives a plugin's sources and licence, under the name that it declares", async () => {
    const kept = { "index.ts": hello, "lib/é b.ts": "", LICENSE: "" };
    const left = ["a.test.ts", ".npmrc", ".rho/plugins/x.ts", "node_modules/a/b.js", "run.sh", "package-lock.json"];
    expect(await found({ ...kept, ...Object.fromEntries(left.map((path) => [path, ""])) })).toEqual(
      ["LICENSE", "index.ts", "lib/é b.ts", "package.json"].map((path) => `hello/${path}`),
    );
  });

  test("may be a project or a collection, of which --name picks one", async () => {
    expect(await found({ "index.js": "", ".rho/plugins/hello.ts": hello })).toEqual(["hello.ts"]);
    expect(await found({ "hello.ts": hello, "build.js": "" })).toEqual(["hello.ts"]);
    const two = { "plugins/hello.ts": hello, "plugins/bye/index.js": plugin("bye", ""), "plugins/_old.ts": hello };
    await expect(found(two)).rejects.toMatchObject(refusal("several_plugins", "--name"));
    await expect(found(two, { name: "other" })).rejects.toMatchObject(refusal("no_plugin", "bye"));
    expect(await found(two, { name: "bye" })).toEqual(["bye/index.js"]);
  });

  test("may define its plugin outside its index", async () => {
    const files = { "index.ts": 'export { default } from "./main.ts";', "main.ts": hello };
    expect(await found(files)).toEqual(["hello/index.ts", "hello/main.ts", "hello/package.json"]);
  });

  test("is refused if it has no plugin, a link in the plugin, or a name that is a path", async () => {
    await expect(found({ "index.js": "module.exports = 1;" })).rejects.toMatchObject(refusal("no_plugin"));
    for (const link of ["data.json", "lib"]) {
      const links = { [link]: "../project" };
      await expect(found({ "index.ts": hello }, { links })).rejects.toMatchObject(refusal("unreadable", link));
    }
    await expect(found({ "index.ts": plugin("../out", "") })).rejects.toMatchObject(refusal("invalid_name"));
  });

  test("may be as large as a plugin may, and no larger", async () => {
    const sized = (bytes) => ({ "index.ts": hello, "a.txt": Buffer.alloc(bytes - hello.length - "{}".length, "a") });
    expect(await found(sized(MAX.sourceBytes))).toHaveLength(3);
    await expect(found(sized(MAX.sourceBytes + 1))).rejects.toMatchObject(refusal("too_large", "4 MB"));
  });
});

describe("git", () => {
  test("takes a branch, a tag or a commit, and names the commit", async () => {
    using at = scratch();
    const repository = join(at.base, "a répo");
    const first = commit(repository, { "hello.ts": hello });
    git(repository, "tag", "-a", "v1", "-m", "One");
    const second = commit(repository, { "b.ts": "" });
    for (const [ref, id] of Object.entries({ v1: first, [first]: first, main: second, HEAD: second })) {
      using opened = await openGit(`file://${repository}`, ref, surroundings(at));
      expect([opened.label, opened.tree.has("b.ts")]).toEqual([`file://${repository}#${id}`, id === second]);
    }
    await expect(openGit(`file://${repository}`, "v2", surroundings(at))).rejects.toMatchObject(
      refusal("fetch_failed", "couldn't find remote ref v2"),
    );
    await expect(openGit(repository, "HEAD", surroundings(at, { PATH: "" }))).rejects.toMatchObject(
      refusal("fetch_failed", "git is not on the PATH"),
    );
  });

  test("runs no hook or filter, fetches no submodule, and leaves the user's repository alone", async () => {
    using at = scratch();
    const [repository, inner, marker] = ["repository", "inner", "ran"].map((name) => join(at.base, name));
    commit(inner, { "inner.ts": "" });
    commit(repository, { "index.ts": hello, ".gitattributes": "* filter=mark" });
    git(repository, "-c", "protocol.file.allow=always", "submodule", "add", inner, "inner");
    commit(repository, {});
    const settings = `[core]\nhooksPath=${at.base}/hooks\n[filter "mark"]\nsmudge=touch ${marker}\n[submodule]\nrecurse=true\n`;
    writeFiles(at.base, { ".gitconfig": settings });
    fs.mkdirSync(join(at.base, "hooks"));
    for (const hook of ["post-checkout", "reference-transaction"])
      fs.writeFileSync(join(at.base, "hooks", hook), `#!/bin/sh\ntouch ${marker}\n`, { mode: 0o755 });
    const before = filesIn(inner);
    const asInHook = { GIT_DIR: join(inner, ".git"), GIT_OBJECT_DIRECTORY: join(inner, ".git/objects") };
    using opened = await openGit(`file://${repository}`, "HEAD", surroundings(at, asInHook));
    expect([...(await findPlugin(opened)).files.keys()]).toEqual(["hello/index.ts"]);
    expect([fs.existsSync(marker), filesIn(inner)]).toEqual([false, before]);
  });

  test("when it is cancelled, nothing stays connected to the server", async () => {
    using at = scratch();
    await using server = createServer();
    await once(server.listen(0, "127.0.0.1"), "listening");
    const stop = new AbortController();
    const url = `http://127.0.0.1:${server.address().port}/silent.git`;
    const opening = openGit(url, "HEAD", { ...surroundings(at), signal: stop.signal });
    const [socket] = await once(server, "connection");
    const closed = new Promise((resolve) => socket.resume().on("close", resolve).on("error", resolve));
    stop.abort(new Error("Enough"));
    await expect(opening).rejects.toThrow("Enough");
    await closed;
  });

  test("refuses a repository of too many files", async () => {
    using at = scratch();
    commit(at.root, { "index.ts": hello });
    const blob = git(at.root, "rev-parse", "HEAD:index.ts");
    const input = Array.from({ length: MAX_SOURCE.files + 1 }, (_, n) => `100644 blob ${blob}\t${n}.ts\n`).join("");
    const tree = execFileSync("git", ["mktree"], { cwd: at.root, input, encoding: "utf8" }).trim();
    git(at.root, "branch", "many", git(at.root, "commit-tree", tree, "-m", "Many"));
    await expect(openGit(at.root, "many", surroundings(at))).rejects.toMatchObject(refusal("too_large", "50000 files"));
  });
});

describe("npm", () => {
  test("gives the newest version that fits, and no path that leads out", async () => {
    using at = newProject();
    const files = { "index.ts": hello, "../out.ts": "", "a/../../out.ts": "" };
    for (const version of ["1.0.0", "1.1.0", "2.0.0"]) {
      registry.publish({ name: "@acme/hello", version }, files);
      expect((await openNpm("@acme/hello", surroundings(at))).label).toBe(`npm:@acme/hello@${version}`);
    }
    const { label, tree } = await openNpm("@acme/hello@^1", surroundings(at));
    expect([label, ...tree.keys()]).toEqual(["npm:@acme/hello@1.1.0", "package.json", "index.ts"]);
  });

  test("says what is wrong", async () => {
    using at = newProject();
    registry.publish({ name: "changed" }, { "index.ts": hello }, { integrity: `sha512-${"A".repeat(86)}==` });
    registry.publish({ name: "huge" }, { "index.ts": hello, "a.bin": Buffer.alloc(MAX_SOURCE.bytes) });
    for (const [spec, error] of [
      ["absent", refusal("package_not_found", "Check the name and version. `rho add` lists")],
      ["changed", refusal("integrity_mismatch", "Try again")],
      ["huge", refusal("too_large", "128 MB")],
      ["a b", refusal("invalid_source")],
      ["a@file:../b", refusal("invalid_source")],
    ])
      await expect(openNpm(spec, surroundings(at))).rejects.toMatchObject(error);
  });
});
