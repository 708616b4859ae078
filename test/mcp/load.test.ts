import { expect, test } from "vitest";
import { eventually, plugin, startRho } from "../support/rho.ts";
import { overStdio } from "./support.ts";

const CALLS = 10_000;
const AT_ONCE = 32;

const doubler = (patch) => plugin("double", `return { n: input.n * 2, patch: ${patch} };`, { version: `1.0.${patch}` });
const crasher = (patch) =>
  plugin(
    "crash",
    'if (input.how) throw new Error("Oh"); for (const all = new Map(); ; ) all.set(all.size, [all.size]);',
    {
      version: `1.0.${patch}`,
      fields: "limits: { memoryMb: 16, timeoutMs: 1000 },",
    },
  );

test("two clients and a watcher lose no call to a healthy tool, among reloads and crashes", async () => {
  await using rho = await startRho({
    ".rho/plugins/double.ts": doubler(0),
    ".rho/plugins/crash.ts": plugin("crash", "return 1;"),
  });
  await rho.approveAll();
  await using watch = rho.begin(["watch", "--approve", "all"]);
  await using old = await overStdio(rho, { era: "legacy" });
  await using modern = await overStdio(rho, { era: "modern" });
  await watch.sees("Watching");

  const clients = [old, modern];
  const [wrong, patches, endings] = [[], new Set(), new Set()];
  const ROUNDS = 4;
  let [sent, isChurning] = [0, true];
  async function churn() {
    for (let patch = 1; patch <= ROUNDS; patch++) {
      rho.save("double.ts", doubler(patch));
      rho.save("crash.ts", crasher(patch));
      const both = [{ version: `1.0.${patch}` }, { version: `1.0.${patch}` }];
      await eventually(async () => expect((await rho.status()).plugins).toMatchObject(both));
      for (const how of [0, 1, 1]) endings.add((await clients[patch % 2].text("crash", { how })).split(":")[0]);
    }
  }
  async function caller(mcp) {
    while (sent < CALLS || isChurning) {
      const n = sent++;
      const result = await (n % 3
        ? mcp.call("double", { n })
        : mcp.call("call_tool", { name: "double", input: { n } }));
      if (result.structuredContent?.n === n * 2) patches.add(result.structuredContent.patch);
      else wrong.push(result);
    }
  }
  await Promise.all([
    churn().finally(() => (isChurning = false)),
    ...Array.from({ length: AT_ONCE }, (_, index) => caller(clients[index % 2])),
  ]);

  expect(wrong).toEqual([]);
  expect(patches.size).toBe(ROUNDS + 1);
  expect([...endings].filter((code) => !["memory", "timeout"].includes(code))).toEqual(["crashed"]);
  expect((await rho.generations()).generations.filter(({ kind }) => kind === "revert")).toHaveLength(ROUNDS);
  expect([...old.seen.errors, ...modern.seen.errors]).toEqual([]);
  expect(await rho.json("audit", "verify")).toMatchObject({ ok: true });
});
