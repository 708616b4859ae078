import { randomUUID } from "node:crypto";
import type { Failure, Result } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Declaration } from "../../sandbox/build.ts";
import type { Outcome } from "../../sandbox/pool/outcome.ts";
import type { Keeper } from "../keeper.ts";
import { type Slot, slotOf } from "../lifecycle/state.ts";
import type { StoredBuild } from "../store/builds.ts";
import type { StoredRecord } from "../store/records.ts";
import { type Attempt, attempt } from "./attempt.ts";
import { clipped, type Difference, differences } from "./compare.ts";
import { readsHidden } from "./for-agent.ts";

/** No further call is started after this long. Each might take its whole time limit. */
export const REPLAY_MS = 20_000;
const MAX_DIFFERENCES = 10;
const MAX_INPUT_CHARS = 2000;

interface PastCall {
  tool: string;
  /** Cut, and then a string, if its JSON is over 2,000 characters. */
  input: Json;
  time: number;
  /** Whether it read a file that the agent may not. */
  readHidden?: true;
}

export interface ReplayReport {
  same: number;
  different: number;
  /** The calls that differ. */
  calls: (PastCall & { differences: Difference[]; more?: number })[];
  /** Inputs that crashed an earlier build. They count as neither same nor different. */
  crashes: (PastCall & { version: string; was: Failure; now: "fixed" | "crashes" | "unknown"; detail: string })[];
}

export interface Replayed {
  report: ReplayReport;
  /** Which records were replayed, and against which source. */
  covered: string;
  /** The id of the build that was active, which the report compares with. */
  against: string | null;
  /** The records that this source gives the same result for, or no longer crashes on. */
  vouched: number[];
}

export const NOTHING_REPLAYED: ReplayReport = { same: 0, different: 0, calls: [], crashes: [] };

export const replaysSame = ({ different, crashes }: ReplayReport): boolean =>
  different === 0 && crashes.every(({ now }) => now !== "crashes");

interface Selection {
  records: StoredRecord[];
  /** The crashes that the active build gets through. */
  mended: Set<number>;
  /** Calls of builds that a rollback or a revert has undone. What the active build gives for them isn't recorded. */
  undone: Set<number>;
}

/**
 * What the plugin does today is the baseline: calls that its active source made, or was shown to repeat. To those come
 * the crashes of any source, and other inputs that were used while the active build was away.
 */
function selectRecords(keeper: Keeper, { name: plugin, tools }: Declaration, { build, origin }: Slot): Selection {
  const { records } = keeper.journal;
  const all = records.of(plugin);
  const baseline = build?.sourceHash ?? all.at(-1)?.sourceHash ?? "";
  const vouched = new Set(records.replayOf(baseline)?.vouched);
  const isWanted = ({ id, tool, crashed, sourceHash }: StoredRecord): boolean =>
    crashed ? tools.some(({ name }) => name === tool) : sourceHash === baseline || vouched.has(id);

  const sql = "SELECT build ->> 'sourceHash' AS source FROM placements WHERE plugin = ? AND generation > ?";
  const since = build ? keeper.store.db.all<{ source: string | null }>(sql, plugin, origin) : [];
  const later = new Set(since.map(({ source }) => source));
  const callOf = ({ tool, input }: StoredRecord): string => JSON.stringify([tool, input]);
  const known = new Set(later.size > 0 ? all.filter((record) => !record.crashed && isWanted(record)).map(callOf) : []);
  const isUndone = (record: StoredRecord): boolean =>
    !record.crashed && later.has(record.sourceHash) && !known.has(callOf(record));
  const undone = new Set(all.filter(isUndone).map(({ id }) => id));
  return { records: all.filter((record) => isWanted(record) || undone.has(record.id)), mended: vouched, undone };
}

const resultOf = (outcome: Outcome): Result =>
  outcome.ok ? { ok: true, output: outcome.output } : { ok: false, error: outcome.error };

function pastCall(record: StoredRecord): PastCall {
  const { tool, input, time } = record;
  const json = JSON.stringify(input);
  const shown = json.length > MAX_INPUT_CHARS ? clipped(json, MAX_INPUT_CHARS) : input;
  return { tool, input: shown, time, ...(readsHidden(record) && { readHidden: true }) };
}

function fateOfCrash({ outcome, obstacle }: Attempt): Pick<ReplayReport["crashes"][number], "now" | "detail"> {
  if (obstacle || !outcome) return { now: "unknown", detail: obstacle?.text ?? "" };
  if (outcome.ok) return { now: "fixed", detail: `it gives ${clipped(JSON.stringify(outcome.output))}` };
  const detail = `${outcome.error.code}: ${clipped(outcome.error.message)}`;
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

/** Runs a plugin's recorded calls against another build of it, with no real effect. */
export async function replay(keeper: Keeper, build: StoredBuild, signal?: AbortSignal): Promise<Replayed> {
  const slot = slotOf(keeper.store.head, build.declaration.name);
  const { records, mended, undone } = selectRecords(keeper, build.declaration, slot);
  const covered = `${build.id} ${records.map(({ id }) => id)}`;
  const against = slot.build?.id ?? null;
  const known = keeper.journal.records.replayOf(build.sourceHash);
  if (known?.covered === covered && known.against === against) return known;

  const stored = undone.size > 0 ? keeper.store.builds.find(slot.build?.id) : undefined;
  const [proposed, active] = [forReplay(build), stored && forReplay(stored)];
  const report: ReplayReport = structuredClone(NOTHING_REPLAYED);
  const vouched: number[] = [];
  const deadline = performance.now() + REPLAY_MS;
  const { redactor } = keeper.store.head;
  const run = async (one: StoredBuild, record: StoredRecord): Promise<Attempt> =>
    performance.now() < deadline ? attempt(keeper, one, record, { warm: true, signal }) : OUT_OF_TIME;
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
        // A crash that was mended before is news only if it is back.
        const isNews = fate.now === "crashes" || !mended.has(record.id);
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
    for (const one of [proposed, active]) if (one) keeper.sandbox.forget(one.id);
  }
  return { report: redactor.json(report), covered, against, vouched };
}
