import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { Hosts, MAX_QUESTIONS } from "../../capabilities/shell/hosts.ts";
import { KEPT_CHARS, Output } from "../../capabilities/shell/output.ts";
import { failure } from "../agent/support.ts";
import { processesWith, serve } from "../confine/support.ts";
import { eventually, project } from "../support/rho.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { startShell } from "./support.ts";

/** Starts a child in a session of its own that ignores SIGTERM and carries `mark`, says so, and waits. */
const stubborn = (mark) =>
  `setsid sh -c 'trap "" TERM; touch up; sleep 100; true' ${mark} & until [ -e up ]; do sleep 0.02; done; echo started; wait`;

test("a command has a terminal that nobody types on, no key, and a private folder that outlasts it", async () => {
  await using at = await startShell({}, ({ env, base }) => {
    writeFiles(base, { "data/a": "shared data\n", "private/a": "private data\n" });
    const keys = { ANTHROPIC_API_KEY: "sk-key", PIP_INDEX_URL: "https://me:sk-key@index/", DATABASE_URL: "db" };
    return { env: { ...env, ...keys }, settings: { env: ["DATABASE_URL"], read: ["~/data"] } };
  });
  const first = await at.text(`test -t 1 && test -t 2 && echo terminal; read answer || echo "no input"
    printf '\\033[31mred\\033[0m\\n10%%\\r100%%\\n'; echo é >/dev/stderr; echo $DATABASE_URL; pwd
    cat ${at.base}/data/a ${at.base}/private/a 2>/dev/null; cat /proc/*/environ 2>/dev/null | grep -c sk-key
    echo kept > $TMPDIR/a; echo $TMPDIR`);
  const [temp, ...rest] = first.trimEnd().split("\n").reverse();
  expect(rest.reverse()).toEqual(["terminal", "no input", "red", "100%", "é", "db", at.root, "shared data", "0"]);

  const numbers = Array.from({ length: 30_000 }, (_, index) => index + 1).join("\n");
  expect(await at.call("cat $TMPDIR/a; seq 30000; exit 3")).toEqual({
    ok: false,
    error: { code: "command_failed", message: `The command failed with exit code 3.\nkept\n${numbers}` },
  });
  await at.shell[Symbol.asyncDispose]();
  expect(existsSync(temp)).toBe(false);
});

test("a toolchain that a version manager links to is the one that runs", async () => {
  await using at = await startShell({}, ({ env, base }) => {
    mkdirSync(join(base, "versions/2/bin"), { recursive: true });
    writeFileSync(join(base, "versions/2/bin/node"), "#!/bin/sh\necho version 2\n", { mode: 0o755 });
    symlinkSync("versions/2", join(base, "current"));
    return { env: { ...env, PATH: `${base}/current/bin:${env.PATH}` } };
  });
  expect(await at.text("node --version")).toBe("version 2\n");
});

test("a pager does not wait, and a program that finds the terminal gets the end of input", async () => {
  await using at = await startShell();
  expect(await at.text("cat /dev/console; echo went on | more")).toBe("went on\n");
});

test("progress is streamed, and a stop kills all that was started", async () => {
  await using at = await startShell();
  const [mark, stop] = [randomUUID(), new AbortController()];
  const result = at.call(`printf "a-secret "; ${stubborn(mark)}`, { signal: stop.signal });
  await eventually(() => expect(at.kernel.of("tool.progress").at(-1)?.text).toBe("[secret] started"));
  expect(processesWith(mark)).not.toEqual([]);
  stop.abort();
  expect(await result).toEqual(failure("cancelled", "The command was stopped.\na-secret started"));
  expect(processesWith(mark)).toEqual([]);
});

test("kill -9 of rho ends the command, and all that it started", async () => {
  const mark = randomUUID();
  using at = project({ "run.sh": stubborn(mark) });
  await using rho = at.begin(["call", "bash", '{ "command": ". ./run.sh" }']);
  await eventually(() => expect(rho.seen.stderr).toContain("started"));
  expect(processesWith(mark)).not.toEqual([]);
  rho.child.kill("SIGKILL");
  await eventually(() => expect(processesWith(mark)).toEqual([]));
});

test("limits: the time, the command's size, and no plugin as the caller", async () => {
  await using at = await startShell();
  const mark = randomUUID();
  expect(await at.call(stubborn(mark), { timeout: 1 })).toEqual(failure("timeout", "still running after 1 s"));
  expect(processesWith(mark)).toEqual([]);
  expect(await at.call("touch a", { timeout: 3601 })).toEqual(failure("invalid_input", "timeout"));
  expect(await at.call(`touch a #${"é".repeat(62_000)}`)).toEqual(failure("too_large", "120 KB"));
  expect(await at.call("touch a\0")).toEqual(failure("invalid_input", "NUL"));
  expect(await at.call("touch a", { parent: { id: 1, owner: "a-plugin" } })).toEqual(failure("denied"));
  expect(at.has("a")).toBe(false);
});

test("without confinement each command asks, unless that was waived, and its tree is still killed", async () => {
  const lacking = (at) => ({ env: at.envWith("bash", "sh", "setsid", "sleep", "touch") });
  await using at = await startShell({}, lacking);
  expect(await at.call("touch a")).toEqual(failure("needs_approval", "apt-get install bubblewrap socat ripgrep"));
  expect(await at.call("touch a", { ask: async () => false })).toEqual(failure("denied"));
  expect(at.has("a")).toBe(false);
  const ask = async (question) => question.includes('bash -c "test -t 1"');
  expect(await at.call("test -t 1", { ask })).toEqual({ ok: true, output: "(no output)" });

  await using waived = await startShell({}, (one) => ({ ...lacking(one), unconfined: true }));
  const mark = randomUUID();
  expect(await waived.text(stubborn(mark).replace("; wait", ""))).toBe("started\n");
  await eventually(() => expect(processesWith(mark)).toEqual([]));
});

test("a server is talked to over pipes, with variables that apply only inside the confinement", async () => {
  await using at = await startShell({ "early.sh": "touch ../escaped; echo sourced\n" });
  // This looks like a home that a killed rho left behind, as no process has so high an id.
  const abandoned = join(tmpdir(), `rho-shell-99999999-${randomUUID().slice(0, 6)}`);
  mkdirSync(abandoned);
  let heard = "";
  const input = new PassThrough();
  const ended = at.shell.start({
    who: "A server",
    args: ['test -t 1 || exec "$@"', "bash", "cat"],
    variables: { BASH_ENV: join(at.root, "early.sh") },
    isServer: true,
    input,
    signal: new AbortController().signal,
    confirm: async () => undefined,
    onOutput: (stream, chunk) => (heard += stream === "stdout" ? chunk : ""),
    onRefusal: () => undefined,
  });
  input.write("ping\n");
  await eventually(() => expect(heard).toBe("sourced\nping\n"));
  input.end();
  expect(await ended).toBe(0);
  expect([at.has("../escaped"), at.has(".git"), existsSync(abandoned)]).toEqual([false, false, false]);
});

test("a host is refused with the remedy, then asked for once, then reached", async () => {
  using server = await serve("from the host");
  await using at = await startShell({
    "own.js": `const server = require("http").createServer((_, response) => response.end("its own"));
      server.listen(0, async () => { console.log(await (await fetch("http://localhost:" + server.address().port)).text()); process.exit(); });`,
  });
  const get = `curl -sf --noproxy '' http://${server.host}/`;
  expect(await at.text(`node own.js; curl -s http://${server.host}/; ${get}`)).toMatch(
    new RegExp(`exit code 22.\nits own\n\\[rho: .*nobody answered.*\`rho hosts allow ${server.host}\`.\\]$`),
  );
  expect(server.seen).toEqual([]);

  const questions = [];
  const ask = async (question) => questions.push(question) > 0;
  expect(await at.text(`${get} & ${get}; wait`, { ask })).toBe("from the hostfrom the host");
  expect(questions).toEqual([expect.stringContaining(`${server.host}, which is on this machine`)]);
  // From now on the port is relayed, for programs that know no proxy.
  expect(await at.text(`curl -sf --noproxy '*' http://${server.host}/`)).toBe("from the host");
});

test("hosts are kept in one spelling, a no holds for the run, and questions are bounded", async () => {
  using at = scratch();
  const hosts = new Hosts(at.home);
  hosts.allow(["Registry.Example.", "*.cdn.example", "localhost:5432"]);
  expect(() => hosts.allow(["fine.example", "https://a.example/"])).toThrow("no scheme or path");
  expect(() => hosts.forget(["other.example"])).toThrow("not among the allowed hosts");
  hosts.forget(["REGISTRY.example"]);
  expect(new Hosts(at.home).list()).toEqual(["*.cdn.example", "127.0.0.1:5432"]);

  let questions = 0;
  const judge = hosts.judge(async () => ++questions < 0);
  expect(await judge({ host: "a.cdn.example", port: 443 })).toBeUndefined();
  await expect(judge({ host: "a\x1b[2J.example", port: 443 })).rejects.toThrow("is not a host");
  for (const port of [80, 443]) expect(await judge({ host: "a.example", port })).toContain("A person refused");
  expect(questions).toBe(1);
  for (let port = 1; port < MAX_QUESTIONS; port++) await judge({ host: "localhost", port });
  expect(await judge({ host: "b.example", port: 443 })).toContain("too many hosts");
  expect(questions).toBe(MAX_QUESTIONS);
});

test("output is plain text however it is split, and long output keeps both ends", () => {
  const raw =
    "\x1b]8;;file:///a\x07naïve\x1b]8;;\x1b\\ 🙂\r\n\x1b[?25l1/2\x1b[1G\x1b[K2/2\r\r\nb\bbold\x07\x9b\x1b(B\tend";
  for (const size of [1, 3, 1000]) {
    const [output, bytes] = [new Output(), Buffer.from(raw)];
    for (let at = 0; at < bytes.length; at += size) output.add(bytes.subarray(at, at + size));
    expect(output.end()).toBe("naïve 🙂\n2/2\nbold\tend");
  }
  const flowing = new Output();
  flowing.add(Buffer.from("100\n10"));
  expect([flowing.takeNewLines(), flowing.takeNewLines(), flowing.takeNewLines()]).toEqual([["100"], ["10"], []]);
  flowing.add(Buffer.from(`${"a-whole-word,".repeat(3000)}\n`));
  expect(new Set(flowing.takeNewLines()[0].split(",").filter(Boolean))).toEqual(new Set(["a-whole-word"]));
  for (const filler of ["a-whole-word \n", "a-whole-word "]) {
    const output = new Output();
    for (const part of ["first ", ...Array(40).fill(filler.repeat(3000)), "last"]) output.add(Buffer.from(part));
    const text = output.end();
    expect(text.length).toBeLessThan(2 * KEPT_CHARS + 100);
    const words = text.replace(/\[\d+ characters are left out here.*\]/, "").split(/\s+/);
    expect([...new Set(words)]).toEqual(["first", "a-whole-word", "last"]);
  }
});
