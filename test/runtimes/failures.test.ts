import { chmodSync, globSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { unattendedOptions } from "../../app/service/unattended.ts";
import { eventually } from "../support/rho.ts";
import { AGENT, command, steps, withAgents } from "./support.ts";

test.concurrent.for([
  ["dies", "runtime_unavailable", /status 3.*The licence has expired/s],
  ["hangs", "runtime_unavailable", /no answer in 1 s/],
  ["junk", "runtime_unavailable", /not the Agent Client Protocol.*Usage: agent/s],
  ["signed-out", "runtime_sign_in", /sign in.*agent login/],
  ["no-such-agent --acp", "runtime_unavailable", /no-such-agent, which is not on the PATH/],
  ["./agent.sh", "runtime_unavailable", /inside the project/],
  ["sh codex-acp", "runtime_unavailable", /would obey this project's .codex/],
  ["sh agent.sh", "runtime_unavailable", /inside the project/],
])("%s fails with its cause, and leaves no process", async ([runtime, code, message], { expect }) => {
  using at = withAgents({}, { "agent.sh": "#!/bin/sh\n", ".codex/config.toml": "" });
  chmodSync(join(at.root, "agent.sh"), 0o755);
  await using rho = await at.open({ runtime });
  expect(await rho.play()).toEqual({ ok: false, error: { code, message: expect.stringMatching(message) } });
  expect([at.alive(), rho.seen("model.start")]).toEqual([[], []]);
});

test.concurrent("one that dies or ignores a stop is ended with all that it started, and starts afresh", async ({
  expect,
}) => {
  using at = withAgents();
  await using rho = await at.open({ runtime: "test" });
  expect(await rho.play({ child: true }, { exit: 7 })).toMatchObject({
    error: { code: "runtime_failed", message: expect.stringContaining("status 7") },
  });
  expect([at.pids().length, at.alive()]).toEqual([2, []]);

  const stop = new AbortController();
  rho.app.parts.ctx.on("agent.delta", () => stop.abort());
  expect(
    await rho.app.agent.prompt(steps({ child: true }, { say: "No" }, { hang: true }), { signal: stop.signal }),
  ).toMatchObject({
    error: { code: "cancelled" },
  });
  expect([at.pids().length, at.alive()]).toEqual([4, []]);
});

test.concurrent("the budget refuses the turn after the one that passed it; --model, --tools and --unconfined hold", async ({
  expect,
}) => {
  using at = withAgents();
  await using rho = await at.open({ runtime: "test", model: "large", budgetUsd: 1, unconfined: true, tools: ["bash"] });
  const read = { kind: "read", rawInput: { path: "a" } };
  expect(await rho.play({ state: true }, { ask: command("ls") }, { ask: read }, { cost: 1.5 })).toMatchObject([
    { model: "large" },
    "allow_once",
    "reject_once",
  ]);
  expect(await rho.play({ exit: 1 })).toMatchObject({ error: { code: "budget_exceeded" } });
  expect(await rho.app.models.usage(1)).toMatchObject({
    today: { tokens: 1500, usd: expect.closeTo(1.5) },
    spending: [{ model: "runtime:test/large" }],
  });
});

test.concurrent("it works through a plan, in a new process for each item", async ({ expect }) => {
  using at = withAgents({}, { "plan.md": "- [TODO] A\n- [TODO] B\n" });
  await using rho = await at.open({ ...unattendedOptions(false), runtime: "test" });
  const goal = steps({ replace: ["plan.md", "TODO", "DONE"] });
  const request = { mode: "build", plan: "plan.md", maxIterations: 5, goal } as const;
  expect(await rho.app.unattended.loop(request, new AbortController().signal)).toMatchObject({
    reason: "done",
    iterations: 2,
  });
  expect([at.pids().length, at.alive().length]).toEqual([2, 1]);
});

test("the command streams its events, and kill -9 leaves nothing", async () => {
  using at = withAgents();
  const prompt = steps({ child: true }, { do: command("ls") }, { say: "Working" }, { hang: true });
  await using cli = at.begin(
    ["--runtime", `"${process.execPath}" "${AGENT}"`, "--output-format", "stream-json", "--", prompt],
    {
      env: { ...at.env, PIDS: join(at.base, "pids"), TMPDIR: at.base },
    },
  );
  await cli.sees("Working");
  await cli.sees("\n");
  const lines = cli.seen.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines).toEqual(expect.arrayContaining([expect.objectContaining({ type: "tool_start", tool_name: "bash" })]));
  const folders = () => globSync("rho-acp-*", { cwd: at.base });
  expect([at.alive().length, folders().length, cli.seen.stderr]).toEqual([2, 1, ""]);
  cli.child.kill("SIGKILL");
  await eventually(() => expect([at.alive(), folders()]).toEqual([[], []]));
});

test("a missing agent is named with what to install, and one in the project is not taken for it", async () => {
  using at = withAgents({}, { "bin/codex-acp": "#!/bin/sh\n" });
  chmodSync(join(at.root, "bin/codex-acp"), 0o755);
  const env = { ...at.env, PATH: join(at.root, "bin") };
  const { stdout } = await at.begin(["doctor", "--runtime", "codex", "--json"], { env }).done;
  expect(JSON.parse(stdout).checks.at(-1).detail).toMatch(
    /npm install -g @agentclientprotocol\/codex-acp.*only between its turns, and its shell is its own/s,
  );
});
