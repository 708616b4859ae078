import { randomUUID } from "node:crypto";
import type { Dependencies } from "../dependencies.ts";
import { getSlot } from "../lifecycle/state.ts";
import type { StoredBuild } from "../store/builds.ts";
import { attempt } from "./attempt.ts";
import { clipDetail, clipJson, findDifferences } from "./compare.ts";
import { readsHidden } from "./for-agent.ts";
import { toResult } from "./record.ts";
import type { Difference, PastCall, StoredReplay } from "./report.ts";

export interface ReplayOptions {
  known?: StoredReplay;
  retry?: boolean;
  signal?: AbortSignal;
}

/** Runs a plugin's recorded calls against another build, with no real effect. The result is not redacted yet. */
export async function replay(
  { store, sandbox }: Dependencies<"store" | "sandbox">,
  build: StoredBuild,
  { known, signal }: ReplayOptions,
): Promise<StoredReplay> {
  const slot = getSlot(store.head, build.declaration.name);
  const records = store.records.list(build.declaration.name);
  const [covered, against] = [records.map(({ id }) => id), slot.build?.id ?? null];
  if (known?.build === build.id && known.against === against && `${known.covered}` === `${covered}`) return known;
  const replayed: StoredReplay = { build: build.id, against, time: Date.now(), covered, findings: [], crashes: [] };
  const proposed = { ...build, id: randomUUID() };
  try {
    for (const { id } of records) {
      const record = await store.records.load(id);
      if (!record) continue;
      const { tool, time, result, version } = record;
      const call: PastCall = { id, kind: "tool", tool, time, input: clipJson(record.input, 2000) };
      if (readsHidden(record)) call.withheld = "details";
      const { outcome, deeds, obstacle } = await attempt(sandbox, proposed, record, { warm: true, signal });
      if (record.crashed && !result.ok) {
        const now = obstacle || !outcome ? "unknown" : outcome.ok || outcome.blame === "none" ? "fixed" : "crashes";
        const detail = obstacle?.text ?? clipDetail(JSON.stringify(outcome && toResult(outcome)));
        replayed.crashes.push({ ...call, version, was: result.error, now, detail });
        continue;
      }
      const seen = outcome && store.head.redactor.json({ result: toResult(outcome), deeds });
      const found = obstacle ? [obstacle] : seen ? [...findDifferences(record, seen)] : [];
      const verdict = obstacle?.in === "unrecorded" ? "unknown" : "different";
      const differences = found.map(
        (one): Difference => ({ ...one, verdict, summary: one.text.split(/:| was /)[0] ?? "" }),
      );
      const fails = result.ok && !obstacle && !outcome?.ok;
      replayed.findings.push({
        ...call,
        verdict: found.length ? verdict : "same",
        differences,
        ...(fails && { fails }),
      });
    }
  } finally {
    sandbox.forget(proposed.id);
  }
  return replayed;
}
