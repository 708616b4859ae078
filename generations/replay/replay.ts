import { errorOf, type Failure, type Json, type Result } from "../../kernel/errors.ts";
import type { Declaration } from "../../sandbox/build.ts";
import type { Outcome } from "../../sandbox/host/outcome.ts";
import { MAX } from "../../sandbox/limits.ts";
import { findRegion } from "../../sandbox/region.ts";
import type { Keeper } from "../keeper.ts";
import type { StoredBuild } from "../store/builds.ts";
import type { StoredRecord } from "../store/records.ts";
import { clipped, type Difference, differences } from "./compare.ts";
import { readsHidden } from "./for-agent.ts";
import type { Deeds } from "./record.ts";
import { RecordedWorld } from "./recorded-world.ts";
import { Recorder } from "./recorder.ts";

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
  /** The records that this source gives the same result for, or no longer crashes on. */
  vouched: number[];
}

export const NOTHING_REPLAYED: ReplayReport = { same: 0, different: 0, calls: [], crashes: [] };

export const replaysSame = ({ different, crashes }: ReplayReport): boolean =>
  different === 0 && crashes.every(({ now }) => now !== "crashes");

/**
 * What the plugin does today is the baseline: calls that its active source made, or was shown to repeat. To those come
 * the crashes of any source, of which the `mended` are those that the active one gets through.
 */
function recordsFor(
  keeper: Keeper,
  { name: plugin, tools }: Declaration,
): { records: StoredRecord[]; mended: Set<number> } {
  const { records } = keeper.journal;
  const all = records.of(plugin);
  const baseline = keeper.store.head.slots.get(plugin)?.build?.sourceHash ?? all.at(-1)?.sourceHash ?? "";
  const vouched = new Set(records.replayOf(baseline)?.vouched);
  const isWanted = ({ id, tool, crashed, sourceHash }: StoredRecord): boolean =>
    crashed ? tools.some(({ name }) => name === tool) : sourceHash === baseline || vouched.has(id);
  return { records: all.filter(isWanted), mended: vouched };
}

interface Attempt {
  outcome?: Outcome;
  deeds: Deeds;
  /** Why the outcome says nothing of what the build would really do. */
  obstacle?: Difference;
}

async function attempt(
  keeper: Keeper,
  build: StoredBuild,
  record: StoredRecord,
  signal?: AbortSignal,
): Promise<Attempt> {
  const { sandbox, root } = keeper;
  const world = new RecordedWorld(record, build.declaration, sandbox.bounds);
  const recorder = new Recorder(world, root, MAX.sentBytes);
  const tool = build.declaration.tools.find(({ name }) => name === record.tool);
  if (!tool)
    return { deeds: recorder.noted.deeds, obstacle: { in: "output", text: `the tool ${record.tool} is gone` } };
  // A record that names no region was made in a worker with an empty environment.
  const region = record.world.region ?? findRegion({});
  const options = { approved: false, warm: true, world: { ...record.world, region }, signal };
  const valid = await sandbox.validate(build, tool.parameters, record.input, options);
  const outcome = valid.ok
    ? await sandbox.run(build, { type: "tool", name: tool.name }, valid.output, recorder, options)
    : valid;
  if (!outcome.ok && (signal?.aborted || outcome.error.code === "sandbox_unavailable")) throw errorOf(outcome.error);
  const text = `it needs what the recorded call didn't do: ${clipped(world.unrecorded ?? "")}`;
  return { outcome, deeds: recorder.noted.deeds, obstacle: world.unrecorded ? { in: "unrecorded", text } : undefined };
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

const OUT_OF_TIME: Attempt = {
  deeds: { files: [], requests: [], storage: [] },
  obstacle: {
    in: "unrecorded",
    text: `it was not replayed: the calls before it took over ${REPLAY_MS / 1000} seconds`,
  },
};

/** Runs a plugin's recorded calls against another build of it, with no real effect. */
export async function replay(keeper: Keeper, build: StoredBuild, signal?: AbortSignal): Promise<Replayed> {
  const { records, mended } = recordsFor(keeper, build.declaration);
  const covered = `${build.id} ${records.map(({ id }) => id)}`;
  const known = keeper.journal.records.replayOf(build.sourceHash);
  if (known?.covered === covered) return known;

  const report: ReplayReport = structuredClone(NOTHING_REPLAYED);
  const vouched: number[] = [];
  const deadline = performance.now() + REPLAY_MS;
  const { redactor } = keeper.store.head;
  try {
    for (const record of records.toSorted((a, b) => Number(a.crashed) - Number(b.crashed))) {
      const tried = performance.now() < deadline ? await attempt(keeper, build, record, signal) : OUT_OF_TIME;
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
      const found = obstacle
        ? [obstacle]
        : outcome
          ? [...differences(record, redactor.json({ result: resultOf(outcome), deeds }))]
          : [];
      if (found.length === 0) vouched.push(record.id);
      else {
        const more = found.length > MAX_DIFFERENCES ? found.length - MAX_DIFFERENCES : undefined;
        report.calls.push({ ...pastCall(record), differences: found.slice(0, MAX_DIFFERENCES), more });
      }
      report[found.length === 0 ? "same" : "different"]++;
    }
  } finally {
    keeper.sandbox.forget(build.id);
  }
  return { report: redactor.json(report), covered, vouched };
}
