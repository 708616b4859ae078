import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MAX } from "../../sandbox/limits.ts";
import { writeFiles } from "../support/scratch.ts";
import { serve, startProject } from "./support.ts";

test("arguments stay text, stdin arrives, and any exit code is a result", async () => {
  using project = startProject({ "src/a.txt": "" }, "my [é] proj*ct's $HOME");
  const args = [
    "$(echo a)",
    "`echo b`",
    "a; b",
    "*",
    "",
    'it\'s "so"',
    "two\nlines\n",
    "!!",
    "\\",
    "é",
    "'".repeat(100_000),
  ];
  const script = `const input = [...fs.readFileSync(0)];
    console.log(JSON.stringify([process.argv.slice(1), input, process.cwd()])); console.error("oh"); process.exitCode = 3`;
  const result = await project.exec("node", ["-e", script, ...args], { cwd: "src", stdin: Uint8Array.of(0, 255, 10) });
  expect(result).toMatchObject({ code: 3, stderr: "oh\n" });
  expect(JSON.parse(result.stdout)).toEqual([args, [0, 255, 10], join(project.root, "src")]);
});

test("a program that a signal ends has the shell's code for it, and need not read its input", async () => {
  using project = startProject();
  expect(await project.sh("kill -9 $$", { stdin: "x".repeat(4_000_000) })).toMatchObject({ code: 137 });
});

test("git reads the history, also of a worktree, and can't change it", async () => {
  using project = startProject({ "a.txt": "one" });
  const identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"];
  const git = (...args) =>
    execFileSync("git", [...identity, ...args], { cwd: project.root, env: project.env, stdio: "pipe" });
  const worktree = join(project.base, "worktree");
  git("init");
  git("add", "a.txt");
  git("commit", "-m", "First");
  git("worktree", "add", worktree);
  const log = { code: 0, stdout: "First\n", stderr: "" };
  expect(await project.exec("git", ["log", "--format=%s"], { bounds: { ...project.bounds, root: worktree } })).toEqual(
    log,
  );
  const result = await project.sh("git log --format=%s; git status --short; git tag v1", { write: ["**"] });
  expect(result).toMatchObject({ code: 128, stdout: "First\n", stderr: expect.stringContaining("Read-only") });
});

test("it reads the project, but not rho's state or the user's home", async () => {
  using project = startProject({ ".notes": "project\n", "state/key": "state\n" });
  writeFiles(project.base, {
    ".ssh/id": "home\n",
    "home/key": "state\n",
    ".local/share/key": "data\n",
    ".local/bin/a": "",
  });
  symlinkSync(join(project.home, "key"), join(project.root, "link"));
  const bounds = { ...project.bounds, hidden: [project.home, join(project.root, "state")] };
  const env = { ...project.env, PATH: `${project.base}/.local/bin:${project.base}:${project.env.PATH}` };
  const files = [".notes", "state/key", "link", "../.ssh/id", "../home/key", "../.local/share/key"];
  for (const write of [[], ["**"]]) {
    expect(await project.exec("cat", files, { bounds, env, write })).toMatchObject({ code: 1, stdout: "project\n" });
  }
});

test("a program installed in the user's home runs, with its libraries", async () => {
  using project = startProject();
  writeFiles(project.base, {
    ".tools/v1/bin/greet": '#!/bin/sh\ncat "$(dirname "$0")/../lib/text"',
    ".tools/v1/lib/text": "hello",
  });
  chmodSync(join(project.base, ".tools/v1/bin/greet"), 0o755);
  const env = { ...project.env, PATH: `${project.base}/.tools/v1/bin:${project.env.PATH}` };
  expect(await project.exec("greet", [], { env })).toEqual({ code: 0, stdout: "hello", stderr: "" });
});

test("it gets none of the user's variables, and a private folder that goes with it", async () => {
  using project = startProject();
  const env = { ...project.env, MY_KEY: "planted", LANG: "C.UTF-8", PATH: `${project.root}/bin:.:${project.env.PATH}` };
  const script = 'echo kept > "$TMPDIR/a"; cat ~/a; echo "$TMPDIR"; env; cat /proc/[0-9]*/environ';
  const { stdout } = await project.sh(script, { env });
  const [kept, temp] = stdout.split("\n");
  expect(kept).toBe("kept");
  expect(existsSync(temp)).toBe(false);
  expect(stdout).toContain("LANG=C.UTF-8");
  expect(stdout).not.toMatch(/planted|RHO_HOME|project\/bin|:\.:/);
});

test("a program that is missing, or that the project supplies, is unavailable", async () => {
  using project = startProject({ "bin/mine": "#!/bin/sh\n" });
  chmodSync(join(project.root, "bin/mine"), 0o755);
  const env = { ...project.env, PATH: `${project.root}/bin:${project.env.PATH}` };
  await expect(project.exec("mine", [], { env })).rejects.toMatchObject({
    code: "exec_unavailable",
    message:
      "The program mine is not on the PATH. Install it outside the project: one that the project supplies is never run.",
  });
});

test("a bad cwd or argument is refused", async () => {
  using project = startProject({ "a.txt": "" });
  symlinkSync(project.base, join(project.root, "link"));
  for (const cwd of ["..", "/", "link"])
    await expect(project.exec("ls", [], { cwd })).rejects.toMatchObject({ code: "denied" });
  for (const cwd of ["missing", "a.txt", "a.txt/b", "a\0"]) {
    await expect(project.exec("ls", [], { cwd })).rejects.toMatchObject({ code: "invalid_input" });
  }
  await expect(project.exec("ls", ["a\0b"])).rejects.toMatchObject({ code: "invalid_input" });
  for (const args of [["x".repeat(131_000)], Array(6).fill("x".repeat(100_000))]) {
    await expect(project.exec("ls", args)).rejects.toMatchObject({ code: "too_large" });
  }
});

test("output is bounded, over both streams", async () => {
  using project = startProject();
  const fill = `head -c ${MAX.commandOutputBytes} /dev/zero`;
  expect((await project.sh(fill)).stdout.length).toBe(MAX.commandOutputBytes);
  await expect(project.sh(`${fill}; echo >&2; sleep 100`)).rejects.toMatchObject({
    code: "too_large",
    message: "The program printed more than 16 MB. Ask it for less, or have it write to a file.",
  });
});

test("plugins that run at once each reach their own hosts alone", async () => {
  using project = startProject();
  using one = await serve("one");
  using two = await serve("two");
  const script = `for (const url of process.argv.slice(1))
    console.log(await fetch(url).then((reply) => reply.ok ? reply.text() : "refused", () => "refused"))`;
  const reached = async (net, hosts = [one.host, two.host]) =>
    (await project.exec("node", ["-e", script, ...hosts.map((host) => `http://${host}/`)], { net })).stdout;
  const byName = `localhost:${one.port}`;
  expect(
    await Promise.all([reached([one.host]), reached([two.host]), reached([]), reached([byName, two.host], [byName])]),
  ).toEqual(["one\nrefused\n", "refused\ntwo\n", "refused\nrefused\n", "refused\n"]);
  expect([one.seen.length, two.seen.length]).toEqual([1, 1]);
});

test("there is no way to a server but the proxy, and none to a Unix socket", async () => {
  using project = startProject();
  using server = await serve("one");
  const socket = join(project.root, "socket");
  await using _listener = createServer((client) => client.end()).listen(socket);
  const script = `for (const to of [{ host: "127.0.0.1", port: ${server.port} }, { path: "socket" }])
    await new Promise((done) => net.connect(to, () => done("connected")).on("error", (error) => done(error.code))).then(console.log);
    process.exit()`;
  expect((await project.exec("node", ["-e", script], { net: [server.host] })).stdout).toBe("ECONNREFUSED\nEPERM\n");
});

test("a program gets nothing from an entry with a method or a path, and is told why", async () => {
  using project = startProject();
  using narrow = await serve("one");
  using whole = await serve("two");
  const script = "if (!(await fetch(process.argv[1])).ok) process.exit(1)";
  const entry = `GET ${narrow.host}/a/**`;
  for (const net of [[entry], [entry, whole.host]]) {
    const { code, stderr } = await project.exec("node", ["-e", script, `http://${narrow.host}/a/b`], { net });
    expect([code, stderr]).toEqual([1, expect.stringContaining(`A program gets nothing from "${entry}", because`)]);
  }
  expect(narrow.seen).toEqual([]);
});
