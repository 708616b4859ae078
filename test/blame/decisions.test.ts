// What a person decided, and what they are shown, when the active generation changes.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { accept, overStdio } from "../mcp/support.ts";
import { plugin, startRho } from "../support/rho.ts";
import { CRASH, standing, times, V2 } from "./support.ts";

test("a disabled plugin stays off until a person enables it", async () => {
  await using rho = await startRho();
  const expectOff = async (one = rho) => {
    expect((await one.call("p")).error).toEqual({
      code: "paused",
      message: expect.stringContaining("disabled it. `rho enable p`"),
    });
    expect(await standing(one)).toMatchObject({ state: "paused", disabled: true });
  };
  await rho.install("p", "return 1;");
  await rho.cli("disable", "p");
  rho.save("p.ts", plugin("p", "return 2;", V2));
  await rho.propose();
  expect((await rho.review()).changes[0].warnings).toEqual([
    "A person disabled it. It stays off until `rho enable p`.",
  ]);
  await rho.approveAll();
  await expectOff();
  expect((await rho.cli("rollback", "--yes")).stdout).toContain("it stays disabled");
  await expectOff();
  rmSync(join(rho.plugins, "p.ts"));
  await rho.approveAll();
  await rho.rollback({ generation: 2, storage: true });
  await expectOff();

  await using restarted = await rho.open({ approve: "all" });
  rho.save("p.ts", plugin("p", "return 3;", { version: "3.0.0" }));
  expect((await restarted.propose()).activated).toMatchObject({ plugins: ["p"] });
  await expectOff(restarted);
  await rho.cli("enable", "p");
  expect(await rho.call("p")).toEqual({ ok: true, output: 3 });
});

const NEGATES = 'if (input.crash) throw new Error("boom"); return input.n < 3 ? -1 : input.n;';

/** Version 3 waits, and repeats version 2 on 15 inputs. Version 1 differs on three of them. */
async function waiting(callsOfFirst: number) {
  const rho = await startRho();
  const callEach = async (count) => {
    for (let n = 0; n < count; n++) await rho.call("p", { n });
  };
  await rho.install("p", "return input.n ?? null;");
  await callEach(callsOfFirst);
  await rho.install("p", NEGATES, V2);
  await callEach(callsOfFirst > 0 ? 3 : 15);
  rho.save("p.ts", plugin("p", NEGATES, { version: "3.0.0" }));
  await rho.propose();
  const before = await rho.review();
  expect(before.changes[0].replay).toMatchObject({ same: callsOfFirst > 0 ? 18 : 15, different: 0 });
  return { ...rho, before };
}

test("after a rollback, a waiting review compares with what is now active, on calls that it never made", async () => {
  await using rho = await waiting(0);
  await rho.rollback();
  await expect(rho.approve({ digest: rho.before.digest })).rejects.toMatchObject({ code: "stale" });
  expect((await rho.cli("review")).stdout).toContain("12 of 15 past calls give the same result");
  const [{ from, replay }] = (await rho.review()).changes;
  expect(from).toBe("1.0.0");
  expect(replay.calls[0].differences).toMatchObject([{ in: "output", text: "output was 0, and is now -1" }]);

  await rho.rollback({ generation: 2 });
  expect((await rho.review()).changes[0].replay).toMatchObject({ same: 15, different: 0 });
});

test("over MCP, a yes to the old replay approves nothing, and the person is asked again with the new one", async () => {
  await using rho = await waiting(0);
  const answers = [() => rho.rollback().then(() => accept({ approve: true })), () => accept({ approve: false })];
  await using mcp = await overStdio(rho, { era: "modern", answer: () => answers.shift()() });
  await mcp.data("plugin_propose");
  await mcp.data("plugin_wait", { seconds: 0 });
  expect(mcp.seen.questions.map(({ message }) => /\d+ of 15(?= past calls give)/.exec(message)[0])).toEqual([
    "15 of 15",
    "12 of 15",
  ]);
  expect(await standing(rho)).toMatchObject({ version: "1.0.0" });
});

test("a revert renews the replay too, and no policy approves on the old replay", async () => {
  await using rho = await waiting(15);
  await times(3, () => rho.call("p", CRASH)); // Version 3 still crashes on this, and version 1 does not.
  expect((await rho.review()).changes).toMatchObject([{ from: "1.0.0", replay: { same: 12, different: 7 } }]);
  await using lenient = await rho.open({ approve: "same-permissions" });
  expect(await lenient.propose()).not.toHaveProperty("activated");
});
