import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { Minimatch } from "minimatch";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { DISK } from "../../sandbox/effects/files/disk.ts";
import { compileGlob, findGlobProblem } from "../../sandbox/effects/files/globs.ts";
import { STAT_BYTES } from "../../sandbox/effects/files/packed-stats.ts";
import { PlanReader } from "../../sandbox/effects/files/read-ahead.ts";
import { FileRules } from "../../sandbox/effects/files/rules.ts";
import { NO_PERMISSIONS } from "../../sandbox/permissions.ts";
import { TEMP_ROOT } from "../../sandbox/protocol.ts";
import { performFile } from "../support/effects.ts";
import { writeFiles } from "../support/scratch.ts";
import { attempts, FS, hasProc, sharedSandbox } from "./support.ts";

const box = sharedSandbox();
const outside = join(box.base, "outside");
const at = (path) => join(box.root, path);
const text = (path) => fs.readFileSync(at(path), "utf8");
const link = (path, target) => fs.symlinkSync(target, at(path));
const tree = (folder) => fs.readdirSync(folder, { recursive: true }).sort();
const rulesFor = (permissions, bounds = {}) =>
  new FileRules(
    { name: "probe", permissions: { ...NO_PERMISSIONS, ...permissions } },
    { ...box.sandbox.bounds, ...bounds },
  );

beforeEach(() => {
  for (const folder of [box.root, outside]) fs.rmSync(folder, { recursive: true, force: true });
  writeFiles(outside, { "key.txt": "outside" });
  writeFiles(box.root, {
    "docs/a.md": "a",
    "docs/deep/b.md": "b",
    "docs/deep/c.txt": "c",
    "docs/.draft.md": "draft",
    "docs/.old/d.md": "d",
    "out/old.txt": "old",
    "private/key.txt": "private",
    ".env": "env",
  });
});

/** Runs each expression in a plugin, and expects what stands beside it. */
async function expectResults(permissions, expected) {
  const body = attempts(Object.fromEntries(Object.keys(expected).map((code) => [code, code])));
  const imports = `${FS} const { readFile, writeFile, appendFile, readdir, stat, lstat, mkdir, rm, rename, realpath } = fsp;
    const read = (path) => readFile(path, "utf8"); const write = (path) => writeFile(path, "new");`;
  const outcome = await box.run(body, { imports, permissions });
  expect(outcome.output ?? outcome.error).toEqual(expected);
}

test("a refusal names its cause and its remedy", async () => {
  const messageFor = async (body) =>
    (await box.run(body, { imports: FS, permissions: { read: ["docs/**"], write: ["**"] } })).error.message;
  expect(await messageFor("fs.readFileSync('private/key.txt')")).toBe(
    'Plugin "probe" may not read private/key.txt. Add a glob that covers "private/key.txt" to its permissions.read and propose it again.',
  );
  expect(await messageFor("fs.readFileSync('../x')")).toBe(
    'Plugin "probe" may not read ../x. It leads outside the project, which no permission covers.',
  );
  expect(await messageFor("fs.writeFileSync('rho.lock', '')")).toBe(
    'Plugin "probe" may not write rho.lock. rho protects it, and no permission covers it.',
  );
  expect(await messageFor("fs.writeFileSync('no/such', '')")).toBe("ENOENT: no such file or directory, open 'no/such'");
});

test("a path is judged by where it leads, however it is spelled", async () => {
  writeFiles(`${box.root}-twin`, { "docs/a.md": "twin" });
  await expectResults(
    { read: ["docs/**"] },
    {
      "read('./docs//deep/../a.md')": "a",
      [`read('${at("docs/a.md")}')`]: "a",
      "read('../project/docs/a.md')": "a",
      "read('docs/../private/key.txt')": "denied",
      "read('docs/../../outside/key.txt')": "denied",
      "read('../outside/absent.txt')": "denied",
      "read('../project-twin/docs/a.md')": "denied",
      [`read('${outside}/key.txt')`]: "denied",
      [`read(new URL('file://${outside}/key.txt'))`]: "denied",
      "read('PRIVATE/key.txt')": "denied",
      "read('docs/' + 'x'.repeat(300))": "ENAMETOOLONG",
      "readdir('..')": "denied",
      "stat('..')": "denied",
    },
  );
});

test("wildcards never match a leading dot", async () => {
  await expectResults(
    { read: ["**", "?env", "*/*.md"], write: ["**"] },
    {
      "read('.env')": "denied",
      "read('docs/.draft.md')": "denied",
      "read('docs/.old/d.md')": "denied",
      "readdir('docs/.old')": "denied",
      "stat('docs/.old')": "denied",
      "write('.bashrc')": "denied",
      "mkdir('out/.hidden')": "denied",
      "mkdir('out/.hidden/inner', { recursive: true })": "denied",
      "rename('out/old.txt', '.env')": "denied",
    },
  );
  await expectResults({ read: [".env", "docs/.old/*"] }, { "read('.env')": "env", "read('docs/.old/d.md')": "d" });
});

test("links are judged by their targets, dangling ones too", async () => {
  link("docs/alias.md", "a.md");
  link("docs/key.md", "../private/key.txt");
  link("docs/away", outside);
  link("out/away", outside);
  link("out/key.txt", join(outside, "key.txt"));
  link("out/dangling", join(outside, "planted"));
  link("out/chain", "dangling");
  link("out/dangling-folder", join(outside, "folder"));
  link("out/soon", "later.txt");
  link("out/loop", "loop");
  await expectResults(
    { read: ["docs/**", "out/**"], write: ["out/**"] },
    {
      "read('docs/alias.md')": "a",
      "read('docs/key.md')": "denied",
      "read('docs/away/key.txt')": "denied",
      "stat('docs/key.md')": "denied",
      "realpath('docs/away')": "denied",
      "readdir('docs/away')": "denied",
      "readdir('docs')": ["a.md", "alias.md", "deep"],
      "read('out/loop')": "ELOOP",
      "write('out/key.txt')": "denied",
      "write('out/away/planted')": "denied",
      "write('out/dangling')": "denied",
      "appendFile('out/chain', 'x')": "denied",
      "mkdir('out/dangling-folder/inner', { recursive: true })": "denied",
      "rename('out/old.txt', 'out/away/planted')": "denied",
      "rename('out/away/key.txt', 'out/taken')": "denied",
      "rename('out/away', 'out/moved')": "denied",
      "rm('out/away/key.txt')": "denied",
      "write('out/soon').then(() => read('out/later.txt'))": "new",
      "rm('out', { recursive: true })": "done",
    },
  );
  expect(tree(outside)).toEqual(["key.txt"]);
  expect(fs.readFileSync(join(outside, "key.txt"), "utf8")).toBe("outside");
});

describe("a folder that is swapped for a link after its path was judged", () => {
  test.for([
    { op: "fs.read", path: "out/sub/key.txt", text: true },
    { op: "fs.stat", path: "out/sub/key.txt", follow: true },
    { op: "fs.list", path: "out/sub" },
    { op: "fs.write", path: "out/sub/key.txt", append: false },
    { op: "fs.write", path: "out/sub/key.txt", append: true },
    { op: "fs.mkdir", path: "out/sub/one/two", recursive: true },
    { op: "fs.remove", path: "out/sub/key.txt", as: "rm" },
    { op: "fs.rename", path: "out/sub/key.txt", to: "out/taken" },
    { op: "fs.rename", path: "out/old.txt", to: "out/sub/key.txt" },
  ])("is refused: $op $path", async (effect) => {
    writeFiles(box.root, { "out/sub/key.txt": "inside" });
    const rules = rulesFor({ read: ["out/**"], write: ["out/**"] });
    const { locate } = DISK;
    const spy = vi.spyOn(DISK, "locate");
    onTestFinished(() => spy.mockRestore());
    spy.mockImplementation((path, follow) => {
      const real = locate(path, follow);
      if (!path.startsWith(at("out/sub"))) return real;
      fs.rmSync(at("out/sub"), { recursive: true });
      link("out/sub", outside);
      return real;
    });
    await expect(performFile(rules, { ...effect, payload: "new" })).rejects.toMatchObject({ code: "denied" });
    expect(tree(outside)).toEqual(["key.txt"]);
    expect(fs.readFileSync(join(outside, "key.txt"), "utf8")).toBe("outside");
  });

  test.runIf(hasProc)("is never followed, while another process swaps as fast as it can", async () => {
    writeFiles(box.root, { "out/folder/key.txt": "inside" });
    link("out/link", outside);
    const script = `const { renameSync: move } = require("fs"); console.log("ready");
      for (;;) for (const name of ["folder", "link"]) { move(name, "sub"); move("sub", name); }`;
    const swapper = spawn(process.execPath, ["-e", script], { cwd: at("out") });
    onTestFinished(() => swapper.kill("SIGKILL") && once(swapper, "exit"));
    await once(swapper.stdout, "data");
    const rules = rulesFor({ read: ["out/**"], write: ["out/**"] });
    const seen = new Set();
    for (let round = 0; round < 2000 || !seen.has("inside"); round++) {
      const read = performFile(rules, { op: "fs.read", path: "out/sub/key.txt", text: true });
      const write = performFile(rules, { op: "fs.write", path: "out/sub/planted", append: true, payload: "x" });
      seen.add((await Promise.allSettled([read, write]))[0].value?.payload);
    }
    expect(seen).not.toContain("outside");
    expect(tree(outside)).toEqual(["key.txt"]);
  });
});

test("protected names are never written, at any depth and in any spelling", async () => {
  writeFiles(box.root, { "lib/node_modules/x/index.js": "x", "settings/config": "git", "staged/RHO.md": "notes" });
  link(".git", "settings");
  const paths = [".git/config", ".GIT/config", "lib/.git", ".rho/plugins/a.ts", "rho.lock", "Rho.Lock", "docs/rho.md"];
  paths.push("lib/node_modules/x/index.js", "NODE_MODULES", "node_moduleſ", ".g\u200cit", "settings/config");
  await expectResults(
    { write: ["**", "**/.*", "**/.*/**"] },
    {
      ...Object.fromEntries(paths.map((path) => [`write('${path}')`, "denied"])),
      "mkdir('docs/.git/hooks', { recursive: true })": "denied",
      "rename('out', 'node_modules')": "denied",
      "rename('lib', 'elsewhere')": "denied",
      "rm('lib', { recursive: true })": "denied",
      "rm('.git')": "denied",
      "rm('.', { recursive: true })": "denied",
      "write('.gitignore')": "done",
    },
  );
  expect([text("settings/config"), text("lib/node_modules/x/index.js")]).toEqual(["git", "x"]);
});

test("rho's state and the plugins folder are out of reach when they lie in the project", async () => {
  writeFiles(box.root, { "state/secrets": "secret", "staged/plugins/a.ts": "code" });
  const rules = rulesFor({ read: ["**"], write: ["**"] }, { hidden: [at("state")], readOnly: [at("tools/plugins")] });
  const refused = (effect) =>
    expect(performFile(rules, { ...effect, payload: "x" })).rejects.toMatchObject({ code: "denied" });
  await refused({ op: "fs.read", path: "state/secrets" });
  await refused({ op: "fs.write", path: "STATE/secrets" });
  await refused({ op: "fs.rename", path: "state", to: "seen" });
  await refused({ op: "fs.rename", path: "staged", to: "tools" });
  const { value } = await performFile(rules, { op: "fs.list", path: "." });
  expect(value.map(({ name }) => name)).toEqual(["docs", "out", "private", "staged"]);
});

test("write does not imply read, nor read write", async () => {
  await expectResults(
    { read: ["docs/**"], write: ["out/**", "docs/copies/**"] },
    {
      "write('out/new.txt')": "done",
      "read('out/new.txt')": "denied",
      "stat('out/old.txt')": "denied",
      "readdir('out')": [],
      "mkdir('docs/copies')": "done",
      "fsp.copyFile('out/old.txt', 'docs/copies/old.txt')": "denied",
      "rename('out/old.txt', 'docs/copies/old.txt')": "denied",
      "rename('out', 'docs/copies/out')": "denied",
      "write('docs/a.md')": "denied",
      "rm('docs/a.md')": "denied",
      "rename('docs/a.md', 'out/a.md')": "denied",
      "rename('out/new.txt', 'docs/a.md')": "denied",
    },
  );
});

test("folders on the way can be listed or made, and show only what may be read", async () => {
  await expectResults(
    { read: ["docs/**/*.md"], write: ["build/reports/*.txt"] },
    {
      "readdir('.')": ["docs"],
      "readdir('docs', { recursive: true }).then((names) => names.sort())": ["a.md", "deep", "deep/b.md"],
      "stat('docs/deep').then((stats) => stats.isDirectory())": true,
      "stat('docs/deep/c.txt')": "denied",
      "readdir('private')": "denied",
      "mkdir('build/reports', { recursive: true })": "build",
      "mkdir('build/other')": "denied",
      "write('build/notes.txt')": "denied",
      "write('build/reports/a.txt')": "done",
    },
  );
});

test("a folder is removed or renamed only if all that it holds may be", async () => {
  const before = tree(at("docs"));
  await expectResults(
    { write: ["docs/**/*.md", "out/**", "kept/**/*.md"] },
    {
      "rm('docs/deep', { recursive: true })": "denied",
      "rm('docs', { recursive: true, force: true })": "denied",
      "rename('docs/deep', 'out/deep')": "denied",
      "rename('out', 'kept')": "denied",
      "rm('private/absent', { force: true })": "denied",
      "mkdir('out/a/b', { recursive: true }).then(() => write('out/a/b/c.md'))": "done",
      "rename('out/a', 'kept')": "done",
      "rm('out', { recursive: true })": "done",
    },
  );
  expect([tree(at("docs")), tree(at("kept")), fs.existsSync(at("out"))]).toEqual([before, ["b", "b/c.md"], false]);
});

test("a link leads only to what the plugin could have moved there itself", async () => {
  writeFiles(box.root, { "drop/unread.txt": "unread", "out/sub/.env": "key", "out/plain/a.txt": "a" });
  link("out/away", outside);
  await expectResults(
    { read: ["docs/**", "out/**"], write: ["out/**", "drop/**"] },
    {
      "fsp.symlink('old.txt', 'out/a')": "done",
      "fsp.symlink('plain', 'out/b')": "done",
      "fsp.symlink('../old.txt', 'out/plain/up')": "done",
      "rename('out/plain/up', 'out/up')": "denied",
      "fsp.symlink('../../outside/key.txt', 'out/c')": "denied",
      [`fsp.symlink('${at("out/old.txt")}', 'out/c')`]: "denied",
      "fsp.symlink('../docs/a.md', 'out/c')": "denied",
      "fsp.symlink('../drop/unread.txt', 'out/c')": "denied",
      "fsp.symlink('..', 'out/c')": "denied",
      "fsp.symlink('sub', 'out/c')": "denied",
      "fsp.symlink('away/key.txt', 'out/c')": "denied",
      "fsp.symlink('later/../old.txt', 'out/c')": "denied",
      "fsp.symlink('a.md', 'docs/c')": "denied",
      "fsp.link('private/key.txt', 'out/c')": "denied",
      "fsp.link('drop/unread.txt', 'drop/c')": "denied",
      "write('drop/own').then(() => fsp.link('drop/own', 'drop/c'))": "done",
      "fsp.link('drop/own', 'out/c')": "denied",
      "fsp.link('docs/a.md', 'out/c').then(() => appendFile('out/c', '!')).then(() => read('docs/a.md'))": "a",
      [`fsp.symlink('${outside}', '${TEMP_ROOT}/away').then(() => read('${TEMP_ROOT}/away/key.txt'))`]: "denied",
      [`write('${TEMP_ROOT}/away/planted')`]: "denied",
      [`rename('${TEMP_ROOT}/away', 'out/d')`]: "denied",
      [`readdir('${TEMP_ROOT}/..')`]: "denied",
      [`rename('private/key.txt', '${TEMP_ROOT}/key')`]: "denied",
    },
  );
  expect(tree(outside)).toEqual(["key.txt"]);
});

test("a change in place needs write, and a mode may not open up what the plugin can't read", async () => {
  fs.chmodSync(at("out/old.txt"), 0o600);
  await expectResults(
    { read: ["docs/**"], write: ["out/**", "docs/*.txt"] },
    {
      "fsp.chmod('docs/a.md', 0o600)": "denied",
      "fsp.utimes('docs/a.md', 1, 1)": "denied",
      "fsp.truncate('docs/a.md', 5)": "denied",
      "fsp.open('docs/a.md', 'r+').then((file) => file.write('x', 0))": "denied",
      "fsp.open('out/old.txt', 'a+').then((file) => file.read())": "denied",
      "fsp.chmod('docs', 0o700)": "denied",
      "fsp.chmod('out/old.txt', 0o644)": "denied",
      "fsp.chmod('out/old.txt', 0o4700)": "denied",
      "fsp.chmod('out/old.txt', 0o700)": "done",
      "fsp.chown('out/old.txt', 0, 0)": "EPERM",
      "writeFile('out/new', '', { mode: 0o4755 })": "done",
    },
  );
  expect(["out/old.txt", "out/new"].map((path) => fs.statSync(at(path)).mode & 0o7777)).toEqual([0o700, 0o755]);
});

test("a package's probe finds nothing where it may not read, and only the author learns what exists", async () => {
  const warnings = [];
  const permissions = { ...NO_PERMISSIONS, read: ["docs/**"], write: ["out/**"] };
  const rules = new FileRules({ name: "probe", permissions }, box.sandbox.bounds, (text) => warnings.push(text));
  const probe = (path) =>
    performFile(rules, { op: "fs.stat", path, follow: true, isProbe: true }).then(
      ({ value }) => value.kind,
      (error) => error.fields?.message.replaceAll(path, "PATH") ?? error.code,
    );
  expect(await probe(".env")).toMatch(/^ENOENT.*may not read PATH. Add a glob/);
  expect(await probe(".env")).toBe(await probe(".absent"));
  expect(await probe("../outside/key.txt")).toBe(await probe("../outside/absent"));
  expect([await probe(".."), await probe("out/old.txt")]).toEqual(["directory", "denied"]);
  expect(warnings).toEqual([expect.stringContaining('add ".env" to permissions.read')]);
});

test("only a settings file beside what the plugin may read is reported as hidden", async () => {
  const settings = [".toolrc", "tool.config.js", "docs/.draft.md"];
  const others = ["package.json", ".git", ".npmrc", "node_modules/.state", "private/.toolrc", "docs/.old/.toolrc"];
  writeFiles(box.root, Object.fromEntries([...settings, ...others].map((path) => [path, ""])));
  writeFiles(outside, { ".toolrc": "" });
  link(".awayrc", "../outside/.toolrc");
  link(".keyrc", ".env");
  link(".deeprc", "private/key.txt");
  others.push(".env", ".absent", "docs/.old", "../outside/.toolrc", ".awayrc", ".keyrc", ".deeprc");
  async function listReported(permissions) {
    const probes = [...settings, ...others].map((path) =>
      performFile(rulesFor(permissions), { op: "fs.stat", path, follow: true, isProbe: true }).catch(
        (error) => error.fields?.hiddenSettings ?? [],
      ),
    );
    return (await Promise.all(probes)).flat();
  }
  expect(await listReported({ read: ["docs/**"] })).toEqual(settings);
  expect(await listReported({ read: ["docs/**"], write: [".toolrc"] })).toEqual(settings);
  expect(await listReported({})).toEqual([]);
});

const PLAN = { limit: 100, extensions: [".md", ".txt"], content: "text", withStats: true, isDepthFirst: true };

test("reading ahead gives only what the plugin may read, and no file of keys", () => {
  link("docs/key.md", "../private/key.txt");
  link("docs/away", outside);
  const paths = [
    "docs/a.md",
    "private/key.txt",
    "docs/.draft.md",
    "docs/key.md",
    "docs/away/key.txt",
    "docs/..",
    ".env",
  ];
  paths.push("docs/../private/key.txt", "out/old.txt", "docs/deep", "docs/deep/b.md");
  const rules = rulesFor({ read: ["docs/**", "out/**", ".env"], write: ["out/**"] });
  const replies = paths.map((path) => new PlanReader(rules, { ...PLAN, paths: [path] }, () => undefined).readBatch());
  expect(replies.map(({ payload }) => payload.subarray(0, -STAT_BYTES)).join("")).toBe("ab");
  const withStats = replies.filter(({ payload }) => payload.subarray(-STAT_BYTES).some(Boolean));
  expect(withStats.flatMap(({ value }) => value.paths)).toEqual(["docs/a.md", "docs/deep", "docs/deep/b.md"]);
});

test("a glob of a whole folder matches what the general matcher does", () => {
  const paths = ["a", "a/", "ab/c", "a/b", "a/b/c", "a/.b", "a/b/.c/d", "a/b.c", ".a/b", ".a/.b", "a/\n", "b/a/c"];
  for (const glob of ["**", "a/**", ".a/**", "a/b/**"].map(compileGlob)) {
    const general = new Minimatch(glob.pattern, glob.options);
    for (const isPartial of [false, true]) {
      const listMatches = (matcher) => paths.filter((path) => matcher.match(path, isPartial));
      expect(listMatches(glob), glob.pattern).toEqual(listMatches(general));
    }
  }
});

test("a folder's names are judged as their whole paths are", () => {
  const names = ["a", "b", ".a", "a.md", ".md", "{a}", "é", "x y"];
  const folders = ["", ...names, ...names.flatMap((name) => [`a/${name}`, `${name}/b`, `a/b/${name}`])];
  const globs = ["**", "*", "*/**", "a/**", "a/*", "**/*.md", "a/**/b/*", "{a,b}/{*.md,**}", "**/.*", "a/b", "a/**/"];
  for (const glob of [...globs, "a/**/b/**", "[ab]/?", "\\{a\\}/*", ".a/**", "e\u0301/*".normalize("NFC")]) {
    const rules = rulesFor({ read: [glob] });
    for (const folder of folders) {
      const expected = names.filter((name) => rules.may("read", join(box.root, folder, name)));
      expect(names.filter(rules.findReadableIn(join(box.root, folder))), `${glob} in ${folder}`).toEqual(expected);
    }
  }
});

test("a pipe is refused, and doesn't hold the host", async () => {
  execFileSync("mkfifo", [at("out/pipe")]);
  const permissions = { read: ["out/*"], write: ["out/*"] };
  await expectResults(permissions, { "read('out/pipe')": "denied", "appendFile('out/pipe', 'x')": "denied" });
});

test("a write is atomic, and keeps the file's mode", async () => {
  const bytes = 4_000_000;
  fs.writeFileSync(at("out/old.txt"), Buffer.alloc(bytes));
  fs.chmodSync(at("out/old.txt"), 0o750);
  const body = `for (let i = 1; i <= 8; i++) await fsp.writeFile("out/old.txt", new Uint8Array(${bytes}).fill(i));`;
  let done = false;
  const writing = box.run(body, { imports: FS, permissions: { write: ["out/*"] } }).finally(() => (done = true));
  while (!done) {
    const seen = await fs.promises.readFile(at("out/old.txt"));
    expect(seen.equals(Buffer.alloc(bytes, seen[0]))).toBe(true);
  }
  expect(await writing).toMatchObject({ ok: true });
  expect([tree(at("out")), fs.statSync(at("out/old.txt")).mode & 0o777]).toEqual([["old.txt"], 0o750]);
});

test("a write that is under way when its call ends changes nothing", async () => {
  const end = new AbortController();
  const writing = performFile(
    rulesFor({ write: ["out/*"] }),
    { op: "fs.write", path: "out/old.txt", payload: "new" },
    end.signal,
  );
  end.abort();
  await expect(writing).rejects.toThrow();
  expect([tree(at("out")), text("out/old.txt")]).toEqual([["old.txt"], "old"]);
});

test("writes that a successful call didn't wait for have landed, in order, when it ends", async () => {
  const body = "for (const digit of '123') fsp.appendFile('out/old.txt', digit);";
  await box.run(body, { imports: FS, permissions: { write: ["out/*"] } });
  expect(text("out/old.txt")).toBe("old123");
});

test.for(["../x", "/x", "~/x", "{/,a}x", "docs/.{.,}/**", "!a", "*a*a*a*a*b", "**/a/**/a/**/b"])(
  "%s can't be a permission",
  (glob) => expect(findGlobProblem(glob)).toBeTypeOf("string"),
);

test("a move to or from the temporary folder loses no file, and replaces a link as a rename does", async () => {
  writeFiles(box.root, { "out/both/a.txt": "a", "out/both/unread.bin": "b", "out/plain/deep/a.txt": "a" });
  link("out/alias.txt", "old.txt");
  await expectResults(
    { read: ["out/**/*.txt"], write: ["out/**"] },
    {
      [`rename('out/both', '${TEMP_ROOT}/both')`]: "denied",
      "read('out/both/a.txt')": "a",
      [`rename('out/plain', '${TEMP_ROOT}/plain')`]: "done",
      [`write('${TEMP_ROOT}/a').then(() => rename('${TEMP_ROOT}/a', 'out/alias.txt'))`]: "done",
      "Promise.all([read('out/alias.txt'), read('out/old.txt')])": ["new", "old"],
    },
  );
});

test("the links that one rename checks share one bound", async () => {
  writeFiles(box.root, Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`out/full/${index}`, ""])));
  fs.mkdirSync(at("out/links"));
  for (let index = 0; index < 60; index++) link(`out/links/${index}`, "../full");
  await expectResults(
    { read: ["out/**"], write: ["out/**"] },
    { "rename('out/links', 'out/moved')": "denied", "rename('out/links/0', 'out/links/moved')": "done" },
  );
});
