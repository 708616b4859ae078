import { randomUUID } from "node:crypto";
import { findNewPlaceholder } from "../../base/secrets/placeholders.ts";
import type { Declaration } from "../../sandbox/build.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { getSlot, type Slot } from "../lifecycle/state.ts";
import type { StoredBuild } from "../store/builds.ts";
import type { StoredRecord } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { type Attempt, attempt } from "./attempt.ts";
import { clipDetail, clipJson, type Difference, findDifferences } from "./compare.ts";
import { readsHidden } from "./for-agent.ts";
import { toResult } from "./record.ts";
import { NOTHING_REPLAYED, type PastCall, type ReplayReport, type StoredReplay } from "./report.ts";

/** No further call is replayed after this long, since each one might take its whole time limit. */
const REPLAY_MS = 20_000;
const MAX_DIFFERENCES = 10;
const MAX_INPUT_CHARS = 2000;

interface Selection {
  records: StoredRecord[];
  /** The ids of the recorded crashes that the active build no longer has. */
  fixed: Set<number>;
  /** The ids of calls by builds that were rolled back or reverted. The active build replays them, as a baseline. */
  undone: Set<number>;
}

/**
 * Chooses the records to replay: calls that the active source made or reproduced in its own replay, crashes of any
 * source, and calls with new inputs that a build made before it was rolled back or reverted.
 */
function selectRecords(
  { records, history }: Store,
  { name: plugin, tools }: Declaration,
  { build, origin }: Slot,
): Selection {
  const all = records.list(plugin);
  const baseline = build?.sourceHash ?? all.at(-1)?.sourceHash ?? "";
  const vouched = new Set(records.findReplay(baseline)?.vouched);
  const isWanted = ({ id, tool, crashed, sourceHash }: StoredRecord): boolean =>
    crashed ? tools.some(({ name }) => name === tool) : sourceHash === baseline || vouched.has(id);

  const later = new Set(build ? history.changesTo(plugin, origin).map(({ sourceHash }) => sourceHash) : []);
  const toCallKey = ({ tool, input }: StoredRecord): string => JSON.stringify([tool, input]);
  const known = new Set(
    later.size > 0 ? all.filter((record) => !record.crashed && isWanted(record)).map(toCallKey) : [],
  );
  const isUndone = (record: StoredRecord): boolean =>
    !record.crashed && later.has(record.sourceHash) && !known.has(toCallKey(record));
  const undone = new Set(all.filter(isUndone).map(({ id }) => id));
  return { records: all.filter((record) => isWanted(record) || undone.has(record.id)), fixed: vouched, undone };
}

function toPastCall(record: StoredRecord): PastCall {
  const { tool, input, time } = record;
  return { tool, input: clipJson(input, MAX_INPUT_CHARS), time, ...(readsHidden(record) && { readHidden: true }) };
}

function describeReplayedCrash({
  outcome,
  obstacle,
}: Attempt): Pick<ReplayReport["crashes"][number], "now" | "detail"> {
  if (obstacle || !outcome) return { now: "unknown", detail: obstacle?.text ?? "" };
  if (outcome.ok) return { now: "fixed", detail: `it gives ${clipDetail(JSON.stringify(outcome.output))}` };
  const detail = `${outcome.error.code}: ${clipDetail(outcome.error.message)}`;
  return outcome.blame === "none"
    ? { now: "fixed", detail: `it returns the error ${detail}` }
    : { now: "crashes", detail };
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

const LACKS_SECRET: Difference = {
  in: "unrecorded",
  text: "it is not replayable, since it used a secret, which its record leaves out",
};

/** Whether a replay would be given a placeholder where the call may have had the secret itself. */
const isRedacted = ({ input, answers, stored }: StoredRecord): boolean =>
  findNewPlaceholder(JSON.stringify([input, answers, stored])) !== undefined;

/** Isolates are cached by build id. With a new id, dropping the replay's isolate leaves those of real calls warm. */
const withOwnId = (build: StoredBuild): StoredBuild => ({ ...build, id: randomUUID() });

/** Runs a plugin's recorded calls against another build, with no real effect. The report is not redacted yet. */
export async function replay(
  store: Store,
  sandbox: Sandbox,
  build: StoredBuild,
  signal?: AbortSignal,
): Promise<StoredReplay> {
  const slot = getSlot(store.head, build.declaration.name);
  const { records, fixed, undone } = selectRecords(store, build.declaration, slot);
  const covered = `${build.id} ${records.map(({ id }) => id)}`;
  const against = slot.build?.id ?? null;
  const known = store.records.findReplay(build.sourceHash);
  if (known?.covered === covered && known.against === against) return known;

  const stored = store.builds.find(slot.build?.id);
  const [proposed, active] = [withOwnId(build), stored && withOwnId(stored)];
  const report: ReplayReport = structuredClone(NOTHING_REPLAYED);
  const vouched: number[] = [];
  const deadline = performance.now() + REPLAY_MS;
  const { redactor } = store.head;
  const run = async (one: StoredBuild, record: StoredRecord): Promise<Attempt> =>
    performance.now() < deadline ? attempt(sandbox, one, record, { warm: true, signal }) : OUT_OF_TIME;
  const repeats = (record: Pick<StoredRecord, "result" | "deeds">, { outcome, deeds, obstacle }: Attempt): boolean =>
    !!outcome &&
    !obstacle &&
    findDifferences(record, redactor.json({ result: toResult(outcome), deeds })).next().done === true;
  /** A redacted record shows a real change only if the active build still repeats it, or succeeds with another result. */
  const runProposed = async (record: StoredRecord): Promise<Attempt> => {
    const tried = await run(proposed, record);
    if (tried.obstacle || !isRedacted(record) || repeats(record, tried)) return tried;
    const baseline = active && (await run(active, record));
    if (baseline && repeats(record, baseline)) return tried;
    const now = baseline?.outcome?.ok &&
      !baseline.obstacle && { result: toResult(baseline.outcome), deeds: baseline.deeds };
    if (now && !repeats(redactor.json(now), tried)) return tried;
    return { ...tried, obstacle: baseline === OUT_OF_TIME ? baseline.obstacle : LACKS_SECRET };
  };
  /** What the active build does on the call, or `undefined` if that can't be found out. */
  const findExpected = async (record: StoredRecord): Promise<Pick<StoredRecord, "result" | "deeds"> | undefined> => {
    if (!undone.has(record.id)) return record;
    const today = active && (await run(active, record));
    if (today === OUT_OF_TIME) return record; // The call then counts as different, like any that is not replayed.
    if (!today?.outcome || today.obstacle) return undefined;
    return redactor.json({ result: toResult(today.outcome), deeds: today.deeds });
  };
  try {
    for (const record of records.toSorted((a, b) => Number(a.crashed) - Number(b.crashed))) {
      const expected = await findExpected(record);
      const tried = await (undone.has(record.id) ? run(proposed, record) : runProposed(record));
      if (record.crashed && !record.result.ok) {
        const fate = describeReplayedCrash(tried);
        // A crash that an earlier build had fixed is reported only if it is back.
        const isNews = fate.now === "crashes" || !fixed.has(record.id);
        if (isNews)
          report.crashes.push({ ...toPastCall(record), version: record.version, was: record.result.error, ...fate });
        if (fate.now === "fixed" || !isNews) vouched.push(record.id);
        continue;
      }
      const { outcome, deeds, obstacle } = tried;
      const seen = outcome && redactor.json({ result: toResult(outcome), deeds });
      const compare = (before: typeof expected): Difference[] =>
        obstacle ? [obstacle] : before && seen ? [...findDifferences(before, seen)] : [UNKNOWN_TODAY];
      const found = compare(expected);
      if ((expected === record ? found : compare(record)).length === 0) vouched.push(record.id);
      if (found.length > 0) {
        const more = found.length > MAX_DIFFERENCES ? found.length - MAX_DIFFERENCES : undefined;
        report.calls.push({ ...toPastCall(record), differences: found.slice(0, MAX_DIFFERENCES), more });
      }
      report[found.length === 0 ? "same" : "different"]++;
    }
  } finally {
    for (const one of [proposed, active]) if (one) sandbox.forget(one.id);
  }
  return { report, covered, against, vouched };
}
