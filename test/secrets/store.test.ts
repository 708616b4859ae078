import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { EMPTY_SLOT } from "../../generations/lifecycle/state.ts";
import { Store } from "../../generations/store/store.ts";
import { project } from "../support/rho.ts";

const SECRET = "sk-live-4f9a1c77e2b0";
const SECRETS = [["KEY", SECRET]];

test("the store takes a secret out of each kind of text that it is given", async () => {
  using at = project();
  using store = await Store.open(at.home);
  store.otherSecrets = () => SECRETS;
  const text = `it was ${SECRET}`;
  const slot = {
    ...EMPTY_SLOT,
    holds: [{ sourceHash: null, why: "rejected", reason: text }],
    suspended: { cause: "crashes", reason: text },
    proposed: { note: text },
  };
  const time = Date.now();
  const findings = [{ tool: "t", time, input: { text }, differences: [] }];
  await store.change((head) => {
    store.apply(head, { slots: new Map([["p", slot]]) });
    store.journal.addCrash({ plugin: "p", time, error: { code: "crashed", message: text }, source: text, input: text });
    store.records.putReplay("p", "hash", { findings, crashes: [] });
  });
  store.journal.log("p", { time, version: "1.0.0", level: "log", text });
  store.journal.count("p", "t", {
    ok: true,
    crashed: false,
    durationMs: 1,
    record: { time, input: { text }, answers: [], result: { ok: true, output: null }, crashed: false },
  });
  await store.journal.flush();

  const { head, journal, records } = store;
  const kept = [
    head.slots.get("p"),
    journal.crashes("p"),
    records.findReplay("hash"),
    journal.read("p"),
    records.list("p"),
  ];
  for (const value of kept) expect(JSON.stringify(value)).toMatch(/it was \S*KEY/);
  const files = readdirSync(at.home).filter((name) => name.startsWith("state.db"));
  for (const name of files) expect(readFileSync(join(at.home, name), "latin1")).not.toContain(SECRET);
});
