// Runs a plugin's recorded calls against its proposed build and its active one, with no real effect.
import { getSlot } from "../lifecycle/state.ts";
import type { StoredBuild } from "../store/builds.ts";
import type { RecordSummary } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { summarizeMismatches, toPastCall } from "./findings.ts";
import { type Judgement, judgeCall } from "./judge-call.ts";
import { Pair, type ReplayDependencies } from "./pair.ts";
import { findFate } from "./past-crash.ts";
import { type CallRecord, withReadsOf } from "./record.ts";
import type { Difference, Finding, PastCall, PastCrash, StoredReplay } from "./report.ts";
import { type Suspect, timeSuspects } from "./slowness.ts";
import { listJobs, parseStoredName } from "./subjects.ts";
import { saying } from "./values.ts";

/** No further call of a tool is replayed once its calls have taken this long, since each might take its time limit. */
const TOOL_MS = 30_000;
/** A second run of a call can show what the first left in a module variable. Further identical calls share its verdict. */
const RUNS_OF_ONE_CALL = 2;

export interface ReplayOptions {
  /** An earlier replay of this source. What still holds of it is kept. */
  known?: StoredReplay;
  /** Also replays again the calls whose verdict may have changed with the project, or with a second try. */
  retry?: boolean;
  signal?: AbortSignal;
}

/** The state of one tool's, gate's or subscriber's replay. */
interface Progress {
  spentMs: number;
  /** See `discountNoise`. */
  steady: Map<string, number>;
  /** The judgements of each distinct call, by its fingerprint. */
  judged: Map<string, Judgement[]>;
  suspects: Map<Judgement, Suspect>;
  /** For a gate, the last call that it allowed. */
  allowed?: CallRecord;
}

const OUT_OF_TIME = `it was not replayed, since the calls before it took over ${TOOL_MS / 1000} seconds`;

/** A plugin that was removed or reverted to nothing is compared with the last build that it had. */
function findBaseline({ builds, history }: Store, plugin: string, active: string | null): StoredBuild | undefined {
  const ids = [active, ...history.changesTo(plugin).map(({ id }) => id)];
  return ids
    .values()
    .map((id) => builds.find(id ?? undefined))
    .find(Boolean);
}

class Replayer {
  readonly findings: Finding[] = [];
  readonly crashes: PastCrash[] = [];
  readonly #store: Store;
  readonly #pair: Pair;
  /** The tools that the active build has recorded calls of. */
  readonly #calledSince: Set<string>;
  readonly #progress = new Map<string, Progress>();

  constructor(store: Store, pair: Pair, all: RecordSummary[]) {
    this.#store = store;
    this.#pair = pair;
    const own = all.filter(({ sourceHash, crashed }) => !crashed && sourceHash === pair.builds.active.sourceHash);
    this.#calledSince = new Set(own.map(({ tool }) => tool));
  }

  async add(summary: RecordSummary): Promise<void> {
    const progress: Progress = this.#progress.get(summary.tool) ?? {
      spentMs: 0,
      steady: new Map(),
      judged: new Map(),
      suspects: new Map(),
    };
    this.#progress.set(summary.tool, progress);
    const startedAt = performance.now();
    await (summary.crashed ? this.#addCrash(summary, progress) : this.#addCall(summary, progress));
    progress.spentMs += performance.now() - startedAt;
  }

  #has(side: "active" | "proposed", { tool }: RecordSummary): boolean {
    return listJobs(this.#pair.builds[side].declaration, parseStoredName(tool)).length > 0;
  }

  async #addCall(summary: RecordSummary, progress: Progress): Promise<void> {
    const call = toPastCall(summary);
    const add = (difference: Difference): void =>
      void this.findings.push({ ...call, ...summarizeMismatches([difference]) });
    if (!this.#has("active", summary)) return;
    if (call.kind === "tool" && !this.#has("proposed", summary))
      return add(saying("different", "output", `the tool ${call.tool} is gone`));

    const fingerprint = `${summary.sourceHash} ${summary.fingerprint}`;
    const earlier = progress.judged.get(fingerprint) ?? [];
    if (earlier.length < RUNS_OF_ONE_CALL && progress.spentMs < TOOL_MS) {
      const record = await this.#store.records.load(summary.id);
      if (!record) return;
      progress.judged.set(fingerprint, earlier);
      if (call.kind === "gate" && record.result.ok) progress.allowed = record;
      earlier.push(await judgeCall(this.#pair, withReadsOf(progress.allowed, record), progress.steady));
    }
    const judgement = earlier.at(-1);
    if (!judgement) return add(saying("unknown", "unrecorded", OUT_OF_TIME));

    const { isUnusable, slowness, ...found } = judgement;
    // An older build's call that the active one can't run is out of date, once the tool has newer calls in its place.
    const isOlder = summary.sourceHash !== this.#pair.builds.active.sourceHash;
    if (isUnusable && isOlder && this.#calledSince.has(summary.tool)) return;
    const finding = { ...call, ...found };
    this.findings.push(finding);
    if (slowness.excessMs > 0 && finding.verdict !== "different")
      progress.suspects.set(judgement, {
        ...slowness,
        findings: [...(progress.suspects.get(judgement)?.findings ?? []), finding],
      });
  }

  async #addCrash(summary: RecordSummary, progress: Progress): Promise<void> {
    const record: CallRecord | undefined = this.#has("proposed", summary)
      ? await this.#store.records.load(summary.id)
      : undefined;
    if (!record || record.result.ok) return;
    const crash = { ...toPastCall(summary), version: record.version, was: record.result.error };
    if (progress.spentMs >= TOOL_MS) return void this.crashes.push({ ...crash, now: "unknown", detail: OUT_OF_TIME });
    const { redactor } = this.#store.head;
    const fate = await findFate(this.#pair, "proposed", record, redactor);
    const isOlder = record.sourceHash !== this.#pair.builds.active.sourceHash && this.#has("active", summary);
    const wasFixed = isOlder && (await findFate(this.#pair, "active", record, redactor)).now === "fixed";
    // A crash that an earlier build fixed is a call like any other, and is listed as a crash only if it is back.
    if (!wasFixed || fate.now === "crashes") this.crashes.push({ ...crash, ...fate });
    if (wasFixed) await this.#addCall(summary, progress);
  }

  /** Times the calls that may have become slower. That comes last, when nothing else of the replay is running. */
  async timeSuspects(): Promise<void> {
    const load = (id: number): Promise<CallRecord | undefined> => this.#store.records.load(id);
    for (const { suspects } of this.#progress.values())
      await timeSuspects(this.#pair, [...suspects.values()], load, TOOL_MS);
  }
}

/** Lists the records that an earlier replay's verdict still holds for. */
function listSettled({ covered, findings, crashes }: StoredReplay, all: RecordSummary[], retry = false): Set<number> {
  const settled = new Set(covered).intersection(new Set(all.map(({ id }) => id)));
  if (retry) {
    for (const { id, usedToday, verdict } of findings) if (usedToday || verdict === "unknown") settled.delete(id);
    for (const { id, now } of crashes) if (now !== "fixed") settled.delete(id);
  }
  // A call that was cleared runs again before a tool's new ones, or they would miss what it leaves in a cache.
  const cleared = new Set(
    findings.flatMap(({ id, verdict }) => (verdict === "same" || verdict === "extended" ? id : [])),
  );
  for (const calls of Map.groupBy(all, ({ tool }) => tool).values()) {
    const firstOpen = calls.findIndex(({ id }) => !settled.has(id));
    const before = calls.slice(0, Math.max(0, firstOpen)).findLast(({ id }) => cleared.has(id));
    if (before) settled.delete(before.id);
  }
  return settled;
}

/** Returns `known` itself if nothing needed replaying. Any other result is not redacted yet. */
export async function replay(
  deps: ReplayDependencies,
  proposed: StoredBuild,
  { known, retry, signal }: ReplayOptions,
): Promise<StoredReplay> {
  const { store } = deps;
  const plugin = proposed.declaration.name;
  const against = getSlot(store.head, plugin).build?.id ?? null;
  const all = store.records.list(plugin);
  const covered = all.map(({ id }) => id);

  const usable = known?.build === proposed.id && known.against === against ? known : undefined;
  const done = usable ? listSettled(usable, all, retry) : new Set<number>();
  if (usable && done.size === covered.length && done.size === usable.covered.length) return usable;
  const keep = <Call extends PastCall>(calls: Call[] = [], added: Call[] = []): Call[] =>
    [...calls.filter(({ id }) => done.has(id)), ...added].sort((a, b) => a.id - b.id);

  const active = all.length > 0 ? findBaseline(store, plugin, against) : undefined;
  const programs = active?.id === against ? active.declaration.permissions.exec : [];
  using pair = active && new Pair(deps, { active, proposed, programs }, signal);
  const replayer = pair && new Replayer(store, pair, all);
  // Crashes come last, since each may take its whole time limit.
  for (const summary of all.toSorted((a, b) => Number(a.crashed) - Number(b.crashed)))
    if (!done.has(summary.id)) await replayer?.add(summary);
  await replayer?.timeSuspects();
  const [findings, crashes] = [keep(usable?.findings, replayer?.findings), keep(usable?.crashes, replayer?.crashes)];
  return { build: proposed.id, against, time: Date.now(), covered, findings, crashes };
}
