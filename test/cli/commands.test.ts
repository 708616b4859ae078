import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startModel } from "../support/model.ts";
import { BIN, eventually, plugin, project, start, startRho } from "../support/rho.ts";

const failure = (code: string) => ({ ok: false, error: { code, message: expect.any(String) } });

test("a new user gets from nothing to a call, and each step ends with the next", async () => {
  using at = project({ ".git/HEAD": "" }, "my projé");
  rmSync(join(at.root, ".rho"), { recursive: true });
  const step = async (...args) => {
    const { status, stdout } = await at.cli(...args);
    expect(status).toBe(0);
    expect(stdout).not.toContain("\x1b");
    return stdout.trimEnd().split("\n").at(-1);
  };
  expect(await step("status")).toMatch(/^Next: rho new/);
  expect(await step("new", "Café list")).toMatch(/^Next: rho propose.*rho call cafe_list/);
  expect(await at.json("new", "Café list")).toEqual(failure("name_taken"));
  expect(await at.json("new", "../up")).toEqual(failure("invalid_name"));
  expect(await step("propose")).toMatch(/^Next: rho approve/);
  expect(await step("review")).toMatch(/^Next: rho approve/);
  await using approving = at.begin(["approve"], { terminal: true });
  await approving.sees("\x1b[1mCafé list");
  await approving.sees("Approve? [y/N]");
  approving.type("y\r");
  await approving.sees("rho call cafe_list");
  expect(await step("call", "cafe_list", '{"name":"Ada"}')).toBe("Hello, Ada!");
  expect((await at.begin(["call", "cafe_list", "-"], { input: '\uFEFF{"name":"Bo"}\r\n' }).done).stdout).toBe(
    "Hello, Bo!\n",
  );
  expect((await at.json("call", "cafe_list", '{"name":1}')).error.message).toContain('"name" must be string');
});

test("after `rho init` an editor knows the types of rho:plugin", async () => {
  using at = project();
  await at.cli("init");
  await at.cli("new", "hello");
  const check = () =>
    execFileSync(join(import.meta.dirname, "../../node_modules/.bin/tsc"), ["-p", at.plugins], { encoding: "utf8" });
  expect(check()).toBe("");
  const source = readFileSync(join(at.plugins, "hello.ts"), "utf8");
  at.save("hello.ts", `import "node:fs";\n${source.replace("if (!name)", "if (name.toFixed())")}`);
  expect(check).toThrow(
    expect.objectContaining({
      stdout: expect.stringMatching(/^[^\n]*'toFixed' does not exist on type 'string'[^\n]*\n$/),
    }),
  );
});

test("--json prints what the library returns, and the exit status tells done, refused and wrong usage apart", async () => {
  await using rho = await startRho();
  await rho.install("p", "return input;");
  rho.save("p.ts", plugin("p", "return input;", { version: "1.1.0", fields: 'permissions: { read: ["a"] },' }));
  rho.save("bad.ts", "(");
  const proposed = await rho.cli("propose", "--json");
  expect(proposed.status).toBe(1);
  expect(JSON.parse(proposed.stdout)).toEqual(await rho.propose());
  for (const name of ["status", "review", "generations", "tools"])
    expect(await rho.json(name)).toEqual(await rho[name]());
  expect((await rho.review()).changes).toMatchObject([
    { plugin: "p", from: "1.0.0", to: "1.1.0", permissionsAdded: ["read a"], replay: { same: 0, different: 0 } },
  ]);
  await rho.safeMode(true);
  const cases = [
    [["approve"], 1, "needs_approval"],
    [["approve", "--digest", "0"], 1, "stale"],
    [["rollback"], 1, "needs_approval"],
    [["safe-mode", "off"], 1, "needs_approval"],
    [["call", "absent"], 1, "unknown_tool"],
    [["call", "p", "{"], 1, "invalid_input"],
    [["status", "-C", "absent"], 1, "invalid_input"],
    [["call"], 2, "usage"],
    [["rollback", "-1"], 2, "usage"],
    [["safe-mode", "maybe"], 2, "usage"],
    [["propose", "--approve", "all"], 2, "usage"],
    [["status", "--model", "x"], 2, "usage"],
    [["watch", "--approve", "always"], 2, "usage"],
  ];
  for (const [args, status, code] of cases) {
    const result = await rho.cli(...args, "--json");
    expect([result.status, JSON.parse(result.stdout)], args.join(" ")).toEqual([status, failure(code)]);
  }
  expect(await rho.json("safe-mode", "off", "--yes")).toMatchObject({ generation: 1, safeMode: false });
  expect(await rho.json("reject", "--reason", "no")).toMatchObject({ generation: 1, proposal: null });
  expect(await rho.json("--safe", "call", "p")).toEqual(failure("paused"));
});

test("a mistyped command starts no agent", async () => {
  using at = project();
  await using model = await startModel([]);
  for (const args of [["stauts"], ["rolback", "3"], ["/status"], ["aprove", "--api-kye=private"]]) {
    const { status, stderr } = await at.begin(args, { env: { ...at.env, ...model.anthropicEnv } }).done;
    expect([status, stderr.includes("private")]).toEqual([2, false]);
  }
  expect(model.requests).toEqual([]);
});

test("what follows -- is a prompt, also after a folder that is named like a command", async () => {
  using at = project({ "demo/file": "" });
  expect(await at.begin(["--json", "-C", "demo", "--", "status"]).done).toMatchObject({
    stdout: expect.stringContaining('"no_model"'),
  });
});

test.runIf(existsSync("/dev/full"))("a result that can't be written is a failure", async () => {
  using at = project();
  const command = ["sh", "-c", '"$@" >/dev/full', "sh", process.execPath, BIN, "status", "--json"];
  const { status, stderr } = await start(command, { cwd: at.root, env: at.env }).done;
  expect([status, stderr]).toEqual([1, expect.stringContaining("ENOSPC")]);
});

test("the REPL takes a paste whole, and never shows a secret", async () => {
  using at = project();
  await using model = await startModel([{ text: "Heard." }]);
  await using repl = at.begin(["--plain", "--model", "mock", "--base-url", model.baseUrl], { terminal: true });
  for (const [awaited, keys] of [
    ["rho>", "/secret set TOKEN\r"],
    ["not shown", "hunter2-hunter2\r"],
    ["rho>", "/call plugin_list -\r/policy\r"],
    ["can't read stdin", ""],
    ["standing policy", ""],
    ["rho>", "never mind\x03one\rtwo\rthree"],
    ["Heard.", ""],
    ["rho>", "\x04"],
  ]) {
    await repl.sees(awaited);
    repl.type(keys);
  }
  expect((await repl.done).stdout).not.toContain("hunter2");
  expect(model.requests.map(({ body }) => body.messages.at(-1).content)).toEqual(["one\ntwo\nthree"]);
});

test("`rho watch --approve` says what it covers, and approves what is saved", async () => {
  using at = project();
  await using watch = at.begin(["watch", "--approve", "all"]);
  await watch.sees("Watching");
  expect(watch.seen.stderr).toContain("whatever anyone saves there while this runs");
  at.save("p.ts", "(");
  await watch.sees("p.ts:1 syntax_error");
  at.save("p.ts", plugin("p", "return 1;"));
  await watch.sees("Generation 1 is active, approved by policy all");
  expect(await at.json("policy")).toEqual({ policy: "ask" });
});

test("with no model, the REPL says how to add one, offers the demo, and still builds, approves and calls", async () => {
  using at = project();
  await using repl = at.begin(["--plain"], { terminal: true });
  await repl.sees("ANTHROPIC_API_KEY");
  await repl.sees("/demo");
  for (const [line, shown] of [
    ["do something", "no_model"],
    ["/new hello", "Wrote"],
    ["/propose", "Proposed for generation 1"],
    ["/nonsense", "usage"],
  ]) {
    await repl.sees("rho>");
    repl.type(`${line}\r`);
    await repl.sees(shown);
  }
  await repl.sees("rho>");
  repl.type("/approve\r");
  await repl.sees("Approve?");
  repl.type("y\r");
  await repl.sees("Approved.");
  await repl.sees("rho>");
  repl.type('/call hello {"name": "Ada L"}\r');
  await repl.sees("Hello, Ada L!");
  await repl.sees("rho>");
  repl.type("\x04");
  expect((await repl.done).status).toBe(0);
});

test("the REPL keeps one conversation, from a pipe too, where no line can grant anything", async () => {
  using at = project();
  await using model = await startModel([{ text: "First." }, { text: "Second.\x1b[2J" }]);
  const input = "hello\r\n\r\n/status\r\nagain\r\n/policy all\r\n/quit\r\n";
  const { status, stdout } = await at.begin(["--model", "mock", "--base-url", model.baseUrl], { input }).done;
  expect(stdout).toMatch(/First\.\nGeneration 0.*Second\.\\u001b\[2J\n$/s);
  expect(status).toBe(0);
  expect(model.requests[1].body.messages.slice(1).map(({ content }) => content)).toEqual([
    "hello",
    "First.",
    "again\n/policy all",
  ]);

  const refused = await at.begin([], { input: '/policy all\n/status\n/"policy" all\n' }).done;
  expect([refused.status, refused.stderr.match(/\/policy doesn't run from a pipe/g).length]).toEqual([2, 2]);
});

test("when its terminal goes away, rho closes", async () => {
  using at = project();
  const line = 'trap "" HUP; "$0" "$1" watch 2> stderr; echo "status $?" >> stderr';
  await using watch = start(["sh", "-c", line, process.execPath, BIN], { cwd: at.root, env: at.env, terminal: true });
  await watch.sees("Watching");
  watch.child.kill("SIGKILL");
  await eventually(() => expect(readFileSync(join(at.root, "stderr"), "utf8")).toBe("status 0\n"));
});

test("in the REPL Ctrl-C stops the agent, and then quits", async () => {
  using at = project({ ".rho/plugins/p.ts": plugin("p", "return 1;") });
  await using model = await startModel([{ calls: [{ tool: "plugin_propose" }, { tool: "plugin_wait" }] }]);
  await using repl = at.begin(["--plain", "--model", "mock", "--base-url", model.baseUrl], { terminal: true });
  await repl.sees("rho>");
  repl.type("go on\r");
  await repl.sees("Approve?");
  repl.type("\x03");
  await repl.sees("cancelled");
  await repl.sees("rho>");
  repl.type("\x03");
  await repl.done;
  expect(await at.json("status")).toMatchObject({ generation: 0, proposal: { plugins: ["p"] } });
});

test("`rho doctor` says which layers work, and how to fix the rest", async () => {
  using at = project({ "a-file": "" });
  const checksWith = async (env) => {
    const { status, stdout } = await at.begin(["doctor", "--json"], { env: { ...at.env, ...env } }).done;
    return {
      status,
      ...Object.fromEntries(JSON.parse(stdout).checks.map((check) => [check.name, `${check.status}: ${check.detail}`])),
    };
  };
  const like = (pattern) => expect.stringMatching(pattern);
  expect(await checksWith({})).toMatchObject({
    status: 0,
    sandbox: like(/^ok/),
    bubblewrap: like(/^ok/),
    confinement: like(/^ok/),
    model: like(/^warning.*ANTHROPIC_API_KEY/),
  });
  expect(await checksWith({ PATH: "", RHO_HOME: join(at.root, "a-file") })).toMatchObject({
    status: 1,
    sandbox: like(/^ok/),
    bubblewrap: like(/^warning.*apt-get install bubblewrap/),
    confinement: like(/^warning.*apt-get install/),
    state: like(/^failed.*RHO_HOME/),
  });
});
