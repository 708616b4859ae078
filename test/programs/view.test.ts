import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, statSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hasThrowAwayView } from "../../sandbox/confine/available.ts";
import { runConfined } from "../../sandbox/confine/confine.ts";
import { restrictToOwnSockets } from "../../sandbox/confine/own-sockets.ts";
import { gitIn, serve, startProject } from "../confine/support.ts";
import { startProxy } from "../support/proxy.ts";
import { writeFiles } from "../support/scratch.ts";
import { writePrograms } from "./support.ts";

const FILES = {
  ".gitignore": "node_modules\ndist\n*.sqlite\ndata\n",
  "README.md": "old",
  "src/a.ts": "old",
  "src/gone.ts": "old",
  "src/deep/.env": "KEY=planted",
  "docs/a.md": "old",
  "dist/a.js": "old",
  "data/notes": "old",
  "dev.sqlite": "old",
  "node_modules/left-pad/index.js": "old",
};

function startRepository() {
  const project = startProject(FILES, "my, [é] pro:ject");
  const git = gitIn(project);
  git("init");
  git("add", ".gitignore", "README.md", "src/a.ts", "docs");
  git("commit", "-m", "First");
  const keepFiles = (_paths, save) => save();
  return { ...project, sh: (script, options) => project.sh(script, { toolchain: ["sh"], keepFiles, ...options }) };
}

const write = (...paths) => paths.map((path) => `mkdir -p $(dirname ${path}) && echo new > ${path}`).join(" && ");
const CACHES = ["node_modules/.vite-temp/a", ".eslintcache", "src/deep/__pycache__/a.pyc", "/tmp/a", "$HOME/.cache/a"];

test("caches and ignored output are thrown away, and keys and protected files stay closed", async () => {
  using project = startRepository();
  const before = project.tree();
  const refused = ["src/deep/.env", ".git/HEAD", ".rho/plugins/a.ts", "dev.sqlite", "../beside"];
  const script = `rm -r dist; ${write(...CACHES, "dist/b.js")} && cat .eslintcache; printf old > README.md
    cat src/deep/.env; for path in ${refused.join(" ")}; do (echo new > $path) && test -s $path && echo $path; done; true`;
  expect(await project.sh(script)).toMatchObject({
    stdout: "new\n",
    notice: expect.stringContaining("rho discarded dist/a.js, dist/b.js"),
  });
  expect(project.tree()).toEqual(before);
  expect(await project.sh(write(...CACHES), { write: ["**"] })).toEqual({ code: 0, stdout: "", stderr: "" });
  expect(existsSync(join(project.root, "node_modules/.vite-temp"))).toBe(false);
});

test("what `write` grants is real, and any other change that matters is denied", async () => {
  using project = startRepository();
  const script = `${write("README.md", "src/a.ts", "src/new/b.ts", "out/c", "data/notes", "coverage.txt", "dist/report")}
    chmod +x src/a.ts; rm src/gone.ts; rm -r docs; mkdir docs; ln -s /etc/passwd src/link.ts`;
  const options = { write: ["README.md", "src/**/*.ts", "out/**"], read: ["dist/**"] };
  const error = await project.sh(script, options).catch((thrown) => thrown);
  expect(error.code).toBe("denied");
  const named = /^The program changed (.*), which the plugin may not write/.exec(error.message)[1].split(", ");
  expect(named.sort()).toEqual(["coverage.txt", "data/notes", "dist/report", "docs/a.md", "src/link.ts"]);
  expect(["README.md", "src/a.ts", "src/new/b.ts", "out/c"].map(project.read)).toEqual(Array(4).fill("new\n"));
  expect(["docs/a.md", "data/notes"].map(project.read)).toEqual(["old", "old"]);
  expect(["src/gone.ts", "src/link.ts"].map((path) => existsSync(join(project.root, path)))).toEqual([false, false]);
  expect(statSync(join(project.root, "src/a.ts")).mode & 0o100).toBe(0o100);

  await expect(project.sh(write("node_modules/left-pad/index.js"), { write: ["**/*.js"] })).rejects.toMatchObject({
    code: "denied",
    message: expect.stringContaining("No permission covers protected files"),
  });
});

test("a program that fills its view is killed", async () => {
  using project = startProject();
  const rules = { ...project.bounds, writable: [], protectedNames: [], hosts: [] };
  const program = { variables: {}, sockets: [], homeLinks: {}, view: { read: [], write: [], protectedPaths: [] } };
  const args = ["-c", "for path in .cache /tmp/a $HOME/a; do head -c 25000000 /dev/zero > $path; done; sleep 100"];
  const options = { ...project.optionsFor(), who: "The test", rules, program, memoryMb: 64 };
  await expect(runConfined({ program: "sh", args }, options)).rejects.toMatchObject({ code: "too_large" });
  expect(existsSync(join(project.root, ".cache"))).toBe(false);
});

test("with no overlay, the usual caches still work, and the rest fail with a remedy", async () => {
  using project = startRepository();
  const before = project.tree();
  const env = project.envWith("sh", "bash", "rg", "socat", "which", "mkdir", "dirname");
  const bwrap = '#!/bin/sh\ncase "$*" in *rho-outer*) echo refused >&2; exit 1;; esac; exec /usr/bin/bwrap "$@"';
  writePrograms(env.PATH, { bwrap });
  expect(
    await project.sh(`${write("node_modules/.vite-temp/a", "/tmp/a")} && echo ok; ${write(".eslintcache")}`, { env }),
  ).toMatchObject({
    stdout: "ok\n",
    stderr: expect.stringMatching(/^[^\n]*Read-only[^\n]*\n\[rho: This machine can't .*--cache-location/),
  });
  expect(project.tree()).toEqual(before);
  expect(await hasThrowAwayView(env, project.root)).toBe(false);
});

test("the project's and the home's toolchains are found, but the project can't replace git or show a secret", async () => {
  using project = startProject();
  const says = (text) => `#!/bin/sh\necho ${text}`;
  writePrograms(project.root, { "node_modules/.bin/lint": says("lint"), ".venv/bin/git": says("fake") });
  writePrograms(project.base, {
    ".cargo/bin/cargo": '#!/bin/sh\ncat "$RUSTUP_HOME/settings.toml" ~/.cargo/registry/crate ~/.cargo/credentials.toml',
    ".ssh/tool": says("planted"),
  });
  writeFiles(project.base, {
    ".rustup/settings.toml": "a",
    ".cargo/registry/crate": "b",
    ".cargo/credentials.toml": "c",
  });
  symlinkSync(join(project.base, ".ssh/tool"), join(project.root, "node_modules/.bin/linked"));
  mkdirSync(join(project.root, "src"));
  const env = { ...project.env, PATH: `${project.base}/.cargo/bin:${project.env.PATH}` };
  const options = { toolchain: ["lint"], env, cwd: "src" };
  const line = { isShellLine: true, names: ["lint", "git", "cargo"], ...options };
  expect((await project.exec("lint; git --version; cargo", [], line)).stdout).toMatch(/^lint\ngit version .*\nab$/);
  expect(await project.exec("linked", [], options)).toMatchObject({ code: 127, stdout: "" });
  await expect(project.exec("../.venv/bin/git", [], options)).rejects.toMatchObject({ code: "denied" });
});

test("a program connects straight to a granted port and no other, and web requests use the user's proxy", async () => {
  using project = startProject();
  using granted = await serve("granted");
  using other = await serve("other");
  const proxy = await startProxy();
  // Every name and address here reaches the test's proxy, which passes all on to 127.0.0.1.
  const hosts = [`localhost:${granted.port}`, `db.test:${granted.port}`, `192.0.2.1:${granted.port}`];
  const script = `for host in ${[...hosts, other.host].join(" ")}; do
    (exec 3<>/dev/tcp/\${host/://} && printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3 && tail -n 1 <&3) || echo -n refused; echo; done`;
  const env = { ...project.env, ...proxy.env };
  const options = { toolchain: ["bash"], net: [...hosts, other.host], sockets: hosts, env };
  expect((await project.exec("bash", ["-c", script], options)).stdout).toBe("granted\ngranted\ngranted\nrefused\n");
  expect(proxy.seen).toEqual(hosts.slice(1).map((host) => `CONNECT ${host}`));
});

test("a program reaches the Unix sockets that it makes, where the kernel can tell them apart, and no other", async () => {
  using project = startProject({ "out/a": "" });
  using granted = await serve("granted");
  // The program can read and list a folder on the PATH, as it can the system's.
  const tools = join(project.base, "tools");
  mkdirSync(tools);
  const visible = [join(project.root, "socket"), join(project.root, "out/socket"), join(tools, "socket")];
  const others = [...visible, join(project.base, "socket"), `/tmp/rho-test-${randomUUID()}`, `\0${randomUUID()}`];
  let connections = 0;
  await using servers = new AsyncDisposableStack();
  for (const path of others) servers.use(createServer((client) => client.end(String(++connections))).listen(path));
  const script = `const reach = (path) => new Promise((done) => net.connect(path, () => done("connected")).on("error", ({ code }) => done(code)));
    const serve = (path) => new Promise((done) => net.createServer().on("error", ({ code }) => done(code)).listen(path, () => done(reach(path))));
    const failure = (action) => { try { action(); } catch ({ code }) { return code; } };
    const folder = /^\\/tmp\\/[^/]+/.exec(os.tmpdir())?.[0];
    fs.mkdirSync("/tmp/a"); fs.writeFileSync("/tmp/b", ""); fs.renameSync("/tmp/b", "/tmp/a/b");
    console.log(JSON.stringify({
      own: await Promise.all([os.tmpdir() + "/own", "/tmp/own", "\\0own"].map(serve)),
      others: await Promise.all(${JSON.stringify(others)}.map(reach)),
      moved: folder ? failure(() => fs.renameSync(folder, "/tmp/moved")) : "EBUSY",
      helper: failure(() => fs.openSync("/proc/1/mem", "r+")),
      namespace: child_process.spawnSync("unshare", ["--user", "true"]).status,
      // A VM socket, and an io_uring, which could make one.
      calls: String(child_process.execSync(\`perl -e 'socket(S, 40, 1, 0); print $!+0; syscall(425, 1, 0); print $!+0'\`)),
      proxied: await (await fetch("http://${granted.host}")).text(),
    }));
    process.exit();`;
  const env = { ...project.env, PATH: `${tools}:${project.env.PATH}` };
  const options = { toolchain: ["node"], write: ["out/**"], net: [granted.host], env };
  const { stdout, stderr } = await project.exec("node", ["--no-warnings", "-e", script], options);
  const canTell = restrictToOwnSockets(":", "bwrap", "/bin/bash") !== undefined;
  expect([stderr, JSON.parse(stdout), connections]).toEqual([
    "",
    {
      own: Array(3).fill(canTell ? "connected" : "EPERM"),
      // Through the view, the project's socket is another file, which nothing listens on.
      others: canTell
        ? ["ECONNREFUSED", "EACCES", "EACCES", "ENOENT", "ENOENT", "ECONNREFUSED"]
        : Array(6).fill("EPERM"),
      ...{ moved: "EBUSY", helper: "EACCES", namespace: 1, calls: "11", proxied: "granted" },
    },
    0,
  ]);
});
