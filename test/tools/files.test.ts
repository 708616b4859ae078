import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { MAX_PICTURE_BYTES } from "../../agent/attachments/pictures.ts";
import { Rules } from "../../capabilities/files/rules.ts";
import { MAX_FILE_BYTES } from "../../capabilities/files/workspace.ts";
import { agentMayRead } from "../../generations/trial/reach.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { anchorsIn, failure, open, PNG } from "./support.ts";

const start = (files, options = {}) => open(["files"], files, options);
const bare = (rows) => rows.replace(/:[\da-f]{2}\|/g, "|");

test("read gives LINE:HH|text, with xxHash32's published values", async () => {
  // XXH32 of "" is 02cc5d05, of "a" 550d7456, and of "abc" 32d153ff.
  const t = await start({ f: "\uFEFFa\r\n\r\n\ta b\u00a0c \r\n", empty: "" });
  expect(await t.output("read", { path: "f" })).toBe("1:56|a\n2:05|\n3:ff|\ta b\u00a0c ");
  expect(await t.output("read", { path: join(t.root, "f"), offset: 2, limit: 1 })).toBe(
    "2:05|\n\n[Lines 2 to 2 of 3. Go on with offset 3.]",
  );
  expect(await t.output("read", { path: "empty" })).toBe("[The file is empty.]");
  expect(await t.call("read", { path: "f", offset: 4 })).toEqual(failure("tool_error", "ends at line 3"));
});

test("a long file comes in parts that leave nothing out", async () => {
  const t = await start({ f: `${"x".repeat(60)}\n`.repeat(1500) });
  const seen = [];
  while (seen.length < 1500) {
    const part = await t.output("read", { path: "f", offset: seen.length + 1 });
    expect(part.length).toBeLessThan(41_000);
    seen.push(...anchorsIn(part).map((anchor) => Number.parseInt(anchor, 10)));
  }
  expect(seen).toEqual(Array.from({ length: 1500 }, (_, index) => index + 1));
});

test("read lists a folder, shows a picture, and says why it can't", async () => {
  const t = await start({ "d/e\u0301 a.txt": "a", "d/sub/x": "", "p.dat": PNG, big: "", bin: Buffer.from([0, 1]) });
  expect(await t.output("read", { path: "d" })).toBe("e\u0301 a.txt\nsub/");
  expect(await t.output("read", { path: "d/\u00e9 a.txt" })).toBe("1:56|a");
  expect(await t.output("read", { path: "p.dat" })).toEqual({
    text: "p.dat (image/png, 1 KB)",
    pictures: [{ mimeType: "image/png", data: PNG.toString("base64") }],
  });
  truncateSync(join(t.root, "p.dat"), MAX_PICTURE_BYTES + 1);
  truncateSync(join(t.root, "big"), MAX_FILE_BYTES + 1);
  execFileSync("mkfifo", [join(t.root, "pipe")]);
  symlinkSync("loop", join(t.root, "loop"));
  for (const [path, code, message] of [
    ["p.dat", "too_large", "3.75 MB"],
    ["big", "too_large", "16 MB"],
    ["bin", "tool_error", "binary"],
    ["pipe", "denied", "not a regular file"],
    ["loop", "tool_error", "ELOOP"],
    ["d/sub/y", "tool_error", "Did you mean d/sub/x?"],
    ["bin/x", "tool_error", "not a directory"],
    ["", "invalid_input", "can't be a path"],
    ["a\0", "invalid_input", "can't be a path"],
  ]) {
    expect(await t.call("read", { path })).toEqual(failure(code, message));
  }
  expect(await t.call("grep", { pattern: "a", path: "pipe" })).toEqual(failure("denied"));
});

test("write makes folders, writes exactly what it is given, and tells what went", async () => {
  const t = await start({ old: "\uFEFFa\r\n" });
  expect(await t.output("write", { path: "a b/é/c", content: "x\r\ny" })).toBe("Created a b/é/c (2 lines).");
  expect(await t.output("write", { path: "old", content: "b\n" })).toContain("no longer has a BOM or CRLF");
  expect([t.text("a b/é/c"), t.text("old")]).toEqual(["x\r\ny", "b\n"]);
  expect(t.of("tool.details").map(({ details }) => details.diff)).toEqual([
    "@@ -0,0 +1,2 @@\n+x\n+y",
    "@@ -1,1 +1,1 @@\n-a\n+b",
  ]);
  for (const path of ["a b", "new/", ".", "old/x"])
    expect(await t.call("write", { path, content: "" })).toEqual(failure("tool_error"));
});

const TREE = {
  ".gitignore": "dist/\n*.log\n",
  ".github/ci.yml": "needle\n",
  ".git/HEAD": "needle\n",
  "a.log": "needle\n",
  "dist/out.ts": "needle\n",
  "src/a.ts": "one\r\nNeedle(\r\nthree\r\nneedle\r\n",
  "src/deep/-é\nb.ts": "needle -v\n",
  "src/bin": `needle\n${"x".repeat(100_000)}\0`,
};

test("grep respects .gitignore, whatever the glob, and its anchors can be edited", async () => {
  const t = await start(TREE);
  const grep = async (input) => bare(await t.output("grep", input));
  expect(await grep({ pattern: "needle$" })).toBe(
    ".github/ci.yml:1|needle\nsrc/a.ts:4|needle\nsrc/bin: matches, but its lines can't be shown here",
  );
  expect(await grep({ pattern: "needle", glob: "*.{ts,log}" })).toBe(
    "src/a.ts:4|needle\nsrc/deep/-é\nb.ts:1|needle -v",
  );
  expect(await grep({ pattern: "-v" })).toBe("src/deep/-é\nb.ts:1|needle -v");
  expect(await grep({ pattern: "needle", path: "", glob: "" })).toBe(await grep({ pattern: "needle" }));
  expect(await grep({ pattern: "needle", path: "dist" })).toBe("dist/out.ts:1|needle");
  expect(await grep({ pattern: "needle", limit: 1 })).toMatch(/needle\n\n\[There are more/);
  expect(await grep({ pattern: "needle", glob: "*.log" })).toMatch(/^\[No line matches/);
  expect(await t.call("grep", { pattern: "needle(" })).toEqual(failure("invalid_input", "unclosed group"));
  const found = await t.output("grep", { pattern: "needle(", literal: true, ignore_case: true, context: 1 });
  expect(bare(found)).toBe("src/a.ts-1|one\nsrc/a.ts:2|Needle(\nsrc/a.ts-3|three");
  await t.edit("src/a.ts", { set_line: { anchor: /:(2:..)/.exec(found)[1], new_text: "two" } });
  expect(t.text("src/a.ts")).toBe("one\r\ntwo\r\nthree\r\nneedle\r\n");
});

test("find matches names and paths, in and out of a repository", async () => {
  const { ".git/HEAD": _, ...plain } = TREE;
  for (const files of [TREE, plain]) {
    const t = await start(files);
    expect(await t.output("find", { pattern: "*.ts" })).toBe("src/a.ts\nsrc/deep/-é\nb.ts");
    expect(await t.output("find", { pattern: "./src/*.ts" })).toBe("src/a.ts");
    expect(await t.output("find", { pattern: "deep/*", path: "src" })).toBe("src/deep/-é\nb.ts");
    expect(await t.output("find", { pattern: "**", limit: 2 })).toMatch(
      /^.github\/ci.yml\n.gitignore\n\n\[There are more/,
    );
    expect(await t.call("find", { pattern: "*a".repeat(30) })).toEqual(failure("invalid_input", "too intricate"));
    expect(await t.call("find", { pattern: "*" }, { signal: AbortSignal.abort() })).toEqual(failure("cancelled"));
  }
});

test("no tool leaves the project or reaches RHO_HOME, even when that lies inside it", async () => {
  const at = scratch({ "state/mine": "needle", "../outside/file": "needle", ok: "needle" });
  const t = await start({}, { at, home: join(at.root, "state") });
  for (const [name, target] of Object.entries({
    out: "../outside",
    in: "state",
    mine: "state/mine",
    dangling: "../new",
  }))
    symlinkSync(target, join(t.root, name));
  for (const path of [
    "../outside/file",
    join(t.base, "outside/file"),
    "out/file",
    "dangling",
    "~/x",
    "state",
    "STATE/mine",
    "in/mine",
    "mine",
  ]) {
    for (const [tool, input] of Object.entries({
      read: {},
      write: { content: "x" },
      edit: { edits: [{ replace: { old_text: "needle", new_text: "x" } }] },
      grep: { pattern: "needle" },
      find: { pattern: "*" },
    })) {
      expect([tool, path, await t.call(tool, { path, ...input })]).toEqual([tool, path, failure("denied")]);
    }
  }
  expect(bare(await t.output("grep", { pattern: "needle" }))).toBe("ok:1|needle");
  expect(await t.output("find", { pattern: "**" })).toBe("ok");
  expect(await t.output("read", { path: "." })).not.toContain("state");
  expect(await t.call("read", { path: "stat" })).toEqual(failure("tool_error", "Paths start"));
  expect(existsSync(join(t.base, "new"))).toBe(false);
});

test("read, grep and the agent's trials go by one rule about files of keys", async () => {
  const keys = [".env", "api/.ENV.local", ".npmrc", ".aws/credentials", ".git/config", ".git/modules/m/config"];
  const rest = [".env.example", ".github/ci.yml", ".prettierrc", "env", "src/config", "venv/.env/bin/activate"];
  const t = await start(Object.fromEntries([...keys, ...rest].map((path) => [path, "needle"])));
  for (const path of [...keys, ...rest]) {
    const allowed = rest.includes(path);
    expect([path, (await t.call("read", { path })).ok, agentMayRead(path)]).toEqual([path, allowed, allowed]);
  }
  symlinkSync(".env", join(t.root, "link"));
  expect(await t.call("read", { path: "link" })).toEqual(failure("denied", "keys"));
  expect((await t.output("grep", { pattern: "needle" })).match(/^[^:\n]+/gm)).toEqual(rest);
  expect(await t.call("write", { path: ".env", content: "" })).toEqual(failure("denied", "keys"));
  expect(await t.output("write", { path: "web/.env", content: "A=1\n" })).toContain("Created");
});

test("nothing that git or rho runs is written, under any name", async () => {
  const at = scratch({
    ".git/HEAD": "",
    "hooks/x": "",
    "sub/.git": "gitdir: ../.bare",
    "half/objects/x": "",
    "half/refs/x": "",
  });
  writeFiles(at.root, { ".bare/HEAD": "", ".bare/objects/x": "", ".bare/refs/x": "", "tree/HEAD": "" });
  symlinkSync("../hooks", join(at.root, ".git/hooks"));
  symlinkSync(".git", join(at.root, "alias"));
  vi.stubEnv("RHO_CACHE", join(at.root, "cache"));
  vi.stubEnv("HOME", join(at.root, "user"));
  onTestFinished(() => void vi.unstubAllEnvs());
  const t = await start({}, { at });
  const write = (path) => t.call("write", { path, content: "x" });
  const paths = [".git/config", ".GIT/config", ".git/commondir", "sub/.git", "new/.git/config", "alias/config"];
  for (const path of [
    ...paths,
    "hooks/pre-commit",
    ".bare/config",
    "half/HEAD",
    "tree/commondir",
    "cache/node",
    "user/.gitconfig",
  ])
    expect([path, await write(path)]).toEqual([path, failure("denied", "can't be written")]);
  for (const path of [
    ".gitignore",
    ".github/ci.yml",
    "docs/HEAD",
    ".rho/plugins/p.ts",
    "RHO.md",
    "node_modules/a/b.js",
  ])
    expect([path, (await write(path)).ok]).toEqual([path, true]);

  const installed = join(at.root, "node_modules/rho-runtime");
  mkdirSync(installed);
  const rules = new Rules({ root: at.root, hidden: [], readOnly: [at.plugins, installed] }, at.plugins);
  for (const path of ["node_modules/rho-runtime/bin/rho.js", "node_modules/undici/index.js"])
    await expect(rules.toWrite(path, "agent")).rejects.toThrow("rho's own installation");
});

test("nor is what git's configuration names", async () => {
  const t = await start({});
  const git = (...args) => execFileSync("git", args, { cwd: t.root, env: t.env, stdio: "ignore" });
  git("init");
  git("config", "core.hooksPath", "githooks");
  git("config", "include.path", "../team.gitconfig");
  for (const path of ["githooks/pre-commit", "team.gitconfig"])
    expect(await t.call("write", { path, content: "x" })).toEqual(failure("denied", "git's own"));
});
