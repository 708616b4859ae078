import { randomUUID } from "node:crypto";
import type { Result } from "../../base/errors.ts";
import { clip } from "../../base/text.ts";
import type { Declaration } from "../../sandbox/build.ts";
import type { Outcome } from "../../sandbox/pool/outcome.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { getSlot, type Slot } from "../lifecycle/state.ts";
import type { StoredBuild } from "../store/builds.ts";
import type { StoredRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { type Attempt, attempt } from "./attempt.ts";
import { clipDetail, type Difference, differences } from "./compare.ts";
import { readsHidden } from "./for-agent.ts";
import { NOTHING_REPLAYED, type PastCall, type Replayed, type ReplayReport } from "./report.ts";

/** No further call is started after this long. Each might take its whole time limit. */
export const REPLAY_MS = 20_000;
const MAX_DIFFERENCES = 10;
const MAX_INPUT_CHARS = 2000;

interface Selection {
  records: StoredRecord[];
  /** The crashes that the active build gets through. */
  fixed: Set<number>;
  /** Calls of builds that a rollback or a revert has undone. What the active build gives for them isn't recorded. */
  undone: Set<number>;
}

/**
 * What the plugin does today is the baseline: calls that its active source made, or was shown to repeat. To those come
 * the crashes of any source, and other inputs that were used while the active build was away.
 */
function selectRecords(
  { records, history }: Store,
  { name: plugin, tools }: Declaration,
  { build, origin }: Slot,
): Selection {
  const all = records.of(plugin);
  const baseline = build?.sourceHash ?? all.at(-1)?.sourceHash ?? "";
  const vouched = new Set(records.replayOf(baseline)?.vouched);
  const isWanted = ({ id, tool, crashed, sourceHash }: StoredRecord): boolean =>
    crashed ? tools.some(({ name }) => name === tool) : sourceHash === baseline || vouched.has(id);

  const later = new Set(build ? history.changesTo(plugin, origin).map(({ sourceHash }) => sourceHash) : []);
  const callOf = ({ tool, input }: StoredRecord): string => JSON.stringify([tool, input]);
  const known = new Set(later.size > 0 ? all.filter((record) => !record.crashed && isWanted(record)).map(callOf) : []);
  const isUndone = (record: StoredRecord): boolean =>
    !record.crashed && later.has(record.sourceHash) && !known.has(callOf(record));
  const undone = new Set(all.filter(isUndone).map(({ id }) => id));
  return { records: all.filter((record) => isWanted(record) || undone.has(record.id)), fixed: vouched, undone };
}

const resultOf = (outcome: Outcome): Result =>
  outcome.ok ? { ok: true, output: outcome.output } : { ok: false, error: outcome.error };

function pastCall(record: StoredRecord): PastCall {
  const { tool, input, time } = record;
  const json = JSON.stringify(input);
  const shown = json.length > MAX_INPUT_CHARS ? clip(json, MAX_INPUT_CHARS) : input;
  return { tool, input: shown, time, ...(readsHidden(record) && { readHidden: true }) };
}

function fateOfCrash({ outcome, obstacle }: Attempt): Pick<ReplayReport["crashes"][number], "now" | "detail"> {
  if (obstacle || !outcome) return { now: "unknown", detail: obstacle?.text ?? "" };
  if (outcome.ok) return { now: "fixed", detail: `it gives ${clipDetail(JSON.stringify(outcome.output))}` };
  const detail = `${outcome.error.code}: ${clipDetail(outcome.error.message)}`;
  return outcome.blame === "none" ? { now: "fixed", detail: `it answers ${detail}` } : { now: "crashes", detail };
}

const UNKNOWN_TODAY: Difference = {
  in: "unrecorded",
  text: "a version that was undone made this call, and the active one can't be replayed on it",
};

const OUT_OF_TIME: Attempt = {
  deeds: { files: [], requests: [], storage: [] },
  obstacle: {
    in: "unrecorded",
    text: `it was not replayed: the calls before it took over ${REPLAY_MS / 1000} seconds`,
  },
};

/** Under an id of its own, so that forgetting its isolate leaves the live ones of the same build warm. */
const forReplay = (build: StoredBuild): StoredBuild => ({
  id: randomUUID(),
  sourceHash: build.sourceHash,
  declaration: build.declaration,
  bundle: () => build.bundle(),
  sources: () => build.sources(),
});

/** Runs a plugin's recorded calls against another build of it, with no real effect. The report may hold secrets until it is stored. */
export async function replay(
  store: Store,
  sandbox: Sandbox,
  build: StoredBuild,
  signal?: AbortSignal,
): Promise<Replayed> {
  const slot = getSlot(store.head, build.declaration.name);
  const { records, fixed, undone } = selectRecords(store, build.declaration, slot);
  const covered = `${build.id} ${records.map(({ id }) => id)}`;
  const against = slot.build?.id ?? null;
  const known = store.records.replayOf(build.sourceHash);
  if (known?.covered === covered && known.against === against) return known;

  const stored = undone.size > 0 ? store.builds.find(slot.build?.id) : undefined;
  const [proposed, active] = [forReplay(build), stored && forReplay(stored)];
  const report: ReplayReport = structuredClone(NOTHING_REPLAYED);
  const vouched: number[] = [];
  const deadline = performance.now() + REPLAY_MS;
  const { redactor } = store.head;
  const run = async (one: StoredBuild, record: StoredRecord): Promise<Attempt> =>
    performance.now() < deadline ? attempt(sandbox, one, record, { warm: true, signal }) : OUT_OF_TIME;
  /** How the active build goes on that call, or nothing if that can't be told. */
  const expectedOf = async (record: StoredRecord): Promise<Pick<StoredRecord, "result" | "deeds"> | undefined> => {
    if (!undone.has(record.id)) return record;
    const today = active && (await run(active, record));
    if (today === OUT_OF_TIME) return record; // It counts as different, like any call that is left.
    if (!today?.outcome || today.obstacle) return undefined;
    return redactor.json({ result: resultOf(today.outcome), deeds: today.deeds });
  };
  try {
    for (const record of records.toSorted((a, b) => Number(a.crashed) - Number(b.crashed))) {
      const expected = await expectedOf(record);
      const tried = await run(proposed, record);
      if (record.crashed && !record.result.ok) {
        const fate = fateOfCrash(tried);
        // A crash that was fixed before is news only if it is back.
        const isNews = fate.now === "crashes" || !fixed.has(record.id);
        if (isNews)
          report.crashes.push({ ...pastCall(record), version: record.version, was: record.result.error, ...fate });
        if (fate.now === "fixed" || !isNews) vouched.push(record.id);
        continue;
      }
      const { outcome, deeds, obstacle } = tried;
      const seen = outcome && redactor.json({ result: resultOf(outcome), deeds });
      const compare = (before: typeof expected): Difference[] =>
        obstacle ? [obstacle] : before && seen ? [...differences(before, seen)] : [UNKNOWN_TODAY];
      const found = compare(expected);
      if ((expected === record ? found : compare(record)).length === 0) vouched.push(record.id);
      if (found.length > 0) {
        const more = found.length > MAX_DIFFERENCES ? found.length - MAX_DIFFERENCES : undefined;
        report.calls.push({ ...pastCall(record), differences: found.slice(0, MAX_DIFFERENCES), more });
      }
      report[found.length === 0 ? "same" : "different"]++;
    }
  } finally {
    for (const one of [proposed, active]) if (one) sandbox.forget(one.id);
  }
  return { report, covered, against, vouched };
}
