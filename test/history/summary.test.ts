// The review's one screen, and what a person can do from it: on a terminal, and through the library.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BIN, plugin, start, startRho } from "../support/rho.ts";

const linesOf = ({ summary }) =>
  summary.map(({ plugin, level, reasons }) => `${plugin} ${level}: ${reasons.map(({ text }) => text).join(" · ")}`);
const V2 = { version: "1.1.0" };

/** The built command, on a terminal of 80 by 24. */
const onTerminal = (rho, ...args) =>
  start(["sh", "-c", 'stty cols 80 rows 24; exec "$@"', "sh", process.execPath, BIN, ...args], {
    cwd: rho.root,
    env: { ...rho.env, NO_COLOR: "1" },
    terminal: true,
  });

test("a batch opens with one line for each plugin, worst first, and the rest comes on request", async () => {
  await using rho = await startRho();
  const person = "return { name: input.name, email: 'a@example.com' };";
  for (const name of ["broken", "changed", "idle", "same", "wider"]) rho.save(`${name}.ts`, plugin(name, person));
  await rho.approveAll();
  const long = { name: "x".repeat(3000), last: "the end" };
  for (const input of [{ name: "ada" }, { name: "ada" }, { name: "bo" }, long])
    for (const name of ["broken", "changed", "same", "wider"]) await rho.call(name, input);
  rho.save("broken.ts", plugin("broken", "throw new Error('no');", V2));
  rho.save("changed.ts", plugin("changed", "return { name: input.name };", V2));
  rho.save("idle.ts", plugin("idle", person, V2));
  rho.save("same.ts", plugin("same", person, V2));
  rho.save("wider.ts", plugin("wider", person, { ...V2, fields: 'permissions: { read: ["docs/**"] },' }));
  rho.save("fresh.ts", plugin("fresh", "return 1;"));
  await rho.policy("same-permissions");
  const proposed = (await rho.cli("propose")).stdout;
  expect(proposed).toContain("The policy approved same.");
  expect(proposed).toContain("didn't approve broken: its replay doesn't clear it (fails on all 4 past calls).");
  expect(proposed).toContain("didn't approve idle: its replay doesn't clear it (has never run).");
  expect(proposed).toContain("didn't approve wider: it adds a permission.");

  const review = await rho.review();
  expect(linesOf(review)).toEqual([
    "broken problem: fails on all 4 past calls",
    "changed problem: 4 of 4 past calls differ: output.email is gone",
    "wider check: may now read docs/** · 4 past calls the same",
    "fresh unproven: has never run · no permissions",
    "idle unproven: has never run",
  ]);

  await using approving = onTerminal(rho, "approve");
  await approving.sees("Approve? [y/N]");
  const screen = approving.seen.stdout.split("\r\n");
  expect(screen.slice(0, 2)).toEqual([
    "Proposal for generation 3   ✗ 2 problems  ! 1 to check  ? 2 unproven",
    "✗ broken   1.0.0 → 1.1.0  fails on all 4 past calls",
  ]);
  expect(screen).toHaveLength(8);
  approving.type("d changed\r");
  for (const text of [
    "0 same, 0 extended, 4 different, 0 unknown",
    "4 calls of changed",
    "and 2 other calls",
    "✗ changed",
    "In all: ✗ 2 problems",
  ])
    await approving.sees(text);
  await approving.sees("Approve? [y/N]");
  expect(approving.seen.stdout).not.toContain("defineCapability");
  approving.type("s fresh\r");
  await approving.sees("+export default defineCapability");

  const [calls, wider, stray] = await Promise.all(
    [["changed", "--calls"], ["wider"], ["nobody"]].map((args) => rho.cli("review", ...args)),
  );
  expect(calls.stdout.match(/\{"name":"ada"\}.*/g)).toEqual(['{"name":"ada"} (2 times)']);
  expect(calls.stdout).not.toContain("the end");
  const [, id] = /rho review --input (\d+)/.exec(calls.stdout);
  expect(JSON.parse((await rho.cli("review", "--input", id)).stdout)).toEqual(long);
  await expect(rho.recordedInput(9999)).rejects.toMatchObject({ code: "invalid_input" });
  expect(wider.stdout).toContain("Not in this source: any code that it loads at run time");
  expect([stray.status, stray.stderr]).toEqual([1, expect.stringContaining("Name one of: broken, changed")]);

  const { output } = await rho.call("plugin_propose");
  const { summary, replay } = output.waiting.find((change) => change.plugin === "changed");
  expect([summary, replay.groups.length, replay.calls.length]).toEqual([expect.stringContaining("4 of 4"), 1, 2]);
});

test("an approval is refused if calls since the review make its replay worse, and only then", async () => {
  await using rho = await startRho();
  await rho.install("demo", "return input.n;");
  await rho.call("demo", { n: 1 });
  rho.save("demo.ts", plugin("demo", "return Math.min(input.n, 5);", V2));
  await rho.propose();
  const clean = await rho.review();
  await using approving = onTerminal(rho, "approve");
  await approving.sees("Approve? [y/N]");
  await rho.cli("call", "demo", '{"n":6}');
  approving.type("y\r");
  await approving.sees("stale: Calls made since the review was shown make the replay of demo worse");
  await expect(rho.approve(clean)).rejects.toMatchObject({ code: "stale" });

  const seen = await rho.review();
  for (const n of [2, 6]) await rho.call("demo", { n }); // One is the same, and the other was shown.
  expect(await rho.approve(seen)).toMatchObject({ generation: 2 });
});

test("plugins that need each other are approved together, one can be rejected, and a rename is told", async () => {
  await using rho = await startRho();
  await rho.install("old", 'await call.storage.set("a", 1); return 1;', { tool: "keep" });
  await rho.call("keep");
  rmSync(join(rho.plugins, "old.ts"));
  rho.save("renamed.ts", plugin("renamed", "return 1;", { tool: "keep" }));
  rho.save("base.ts", plugin("base", "return 1;"));
  rho.save("user.ts", plugin("user", "return 1;", { fields: 'requires: { base: "^1.0.0" },' }));
  await rho.propose();
  const review = await rho.review();
  expect(Object.fromEntries(review.changes.map(({ plugin, needs }) => [plugin, needs]))).toEqual({
    base: [],
    old: [],
    renamed: ["old"],
    user: ["base"],
  });
  expect(linesOf(review).filter((line) => line.includes("storage"))).toEqual([
    "renamed check: starts with empty storage · has never run · no permissions",
  ]);
  expect(linesOf(review).join("\n")).toMatch(
    /^old check: .* · leaves .+ of stored data behind, which renamed won.t get$/m,
  );
  await expect(rho.approve({ digest: review.digest, only: ["user"] })).rejects.toMatchObject({
    code: "unmet_requirement",
    message: expect.stringContaining(
      "which is waiting too. Approve them together: `rho approve --only user --only base`",
    ),
  });

  await using approving = onTerminal(rho, "approve", "--only", "renamed");
  await approving.sees("renamed can't be approved without old");
  await approving.sees("Approve them together? [y/N]");
  approving.type("y\r");
  await approving.sees("Approved.");

  await expect(rho.reject({ only: ["nobody"] })).rejects.toMatchObject({ code: "invalid_input" });
  expect((await rho.cli("reject", "--only", "base")).stdout).toMatch(/^Rejected base\..*A proposal waits: user\./s);
  const left = await rho.review();
  expect(linesOf(left)[0]).toContain("user problem: can't be approved");
  await expect(rho.approve(left)).rejects.toThrow("It needs the change to base, which was rejected");
  expect(await rho.reject(left)).toMatchObject({ proposal: null, rejected: ["user"] });
});

test("a rollback says that a version was reverted for crashing, and marks what is risky", async () => {
  await using rho = await startRho();
  await rho.install("demo", "return 1;");
  const fields = 'permissions: { read: ["**"], net: ["example.com"] },';
  await rho.install("demo", "throw new Error('out of order');", { ...V2, fields });
  for (let crash = 0; crash < 3; crash++) await rho.call("demo");
  const { stdout } = await rho.cli("rollback", "2", "--yes");
  expect(stdout).toMatch(/✗ 1\.1\.0 was reverted for crashing: .*out of order/);
  expect(stdout).toMatch(/it may again reach example\.com.*\n +! risky: sends data out/);
  await rho.rollback({ generation: 1 });
  expect((await rho.planRollback({ generation: 2 })).changes).toMatchObject([
    { crashed: {}, dangers: expect.arrayContaining(["sends data out"]) },
  ]);
  await rho.rollback({ generation: 0 });
  expect((await rho.planRollback({ generation: 1 })).changes[0]).not.toHaveProperty("crashed");
});
