import { cancelled } from "../../base/abort.ts";
import { denied, type Result, RhoError, toError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { Redactor } from "../../base/secrets/redactor.ts";
import type { Call } from "../../kernel/capability.ts";
import type { Effects } from "../../sandbox/effects/effects.ts";
import { withRecorder } from "../../sandbox/effects/effects.ts";
import { Recorder } from "../../sandbox/effects/recording.ts";
import type { Outcome } from "../../sandbox/pool/outcome.ts";
import type { Environment, Job } from "../../sandbox/protocol.ts";
import { newSeed } from "../../sandbox/sandbox.ts";
import type { Rechecker } from "../active/recheck.ts";
import type { SubjectCall } from "../checkpointer.ts";
import { getSlot } from "../lifecycle/state.ts";
import type { CallRecord } from "../replay/record.ts";
import type { Subject } from "../replay/report.ts";
import { toStoredName } from "../replay/subjects.ts";
import type { StoredBuild } from "../store/builds.ts";
import { runAllOrNothing } from "./attempts.ts";
import { createRecord } from "./create-record.ts";
import { type FinishedRun, type JudgeContext, judgeRun } from "./judge.ts";
import { type LiveContext, LiveEffects, type RetryState, type RunInfo } from "./live.ts";

type GatedCall = { tool: string; input: Json };

interface RunnerOptions extends JudgeContext {
  live: LiveContext;
  rechecker: Rechecker;
}

interface RecordedRun extends Pick<FinishedRun, "success"> {
  subject: Subject;
  about: Pick<RunInfo, "call" | "subject"> & { signal: AbortSignal };
  /** The input before defaults were applied. */
  given?: Json;
  /** The recorder of the plugin's gates that have already allowed this call, or its subscribers that had this event. */
  earlier?: Recorder;
  /** If the run succeeds, this takes the recorder for the next one, and nothing is stored yet. */
  keep?(recorder: Recorder | undefined): void;
}

/** Runs approved builds with real effects, and has each outcome counted, recorded and judged. */
export class Runner {
  readonly #options: RunnerOptions;
  readonly #running = new WeakMap<Call, LiveEffects>();
  /** Each call's input before defaults were applied, so that a replay applies the new build's defaults. */
  readonly #given = new WeakMap<Call, Json>();
  /** See `RecordedRun.earlier`. The keys are build ids. */
  readonly #gating = new WeakMap<Call, Map<string, Recorder | undefined>>();
  /** The same for subscribers, by plugin. A plugin's events are delivered one at a time, in order. */
  readonly #delivering = new Map<string, Recorder | undefined>();

  constructor(options: RunnerOptions) {
    this.#options = options;
  }

  #findCallers(call: Call | undefined): LiveEffects[] {
    const callers: LiveEffects[] = [];
    for (let parent = call?.parent; parent; parent = parent.parent) {
      const effects = this.#running.get(parent);
      if (effects) callers.push(effects);
    }
    return callers;
  }

  /** Checks a call before the gates see it, and returns its input with the schema's defaults applied. */
  async admit(build: StoredBuild, schema: object, input: Json, call: Call): Promise<Json> {
    const { name } = build.declaration;
    if (this.#findCallers(call).some(({ plugin }) => plugin.name === name)) {
      throw denied(
        `A call may not re-enter "${name}", which is waiting for it.`,
        "Call the function directly instead.",
      );
    }
    this.#given.set(call, input);
    const options = { approved: true, nested: call.parent !== undefined, signal: call.signal };
    const outcome = await this.#options.rechecker.runOrRebuild(build, call.signal, (current) =>
      this.#options.sandbox.validate(current, schema, input, options),
    );
    const run = { in: "its schema", input, success: undefined };
    const result = outcome.ok ? outcome : await judgeRun(this.#options, build, outcome, run);
    if (!result.ok) throw toError(result.error);
    return result.output;
  }

  /** Runs a job until its writes can be committed. `prepare` is called before each attempt, and may wrap its effects. */
  #run(
    build: StoredBuild,
    job: Job,
    input: Json,
    { signal, environment, ...about }: Omit<RunInfo, "callers"> & { signal: AbortSignal; environment?: Environment },
    prepare: (live: LiveEffects) => Effects = (live) => live,
  ): Promise<Outcome> {
    const { sandbox, rechecker, live: context } = this.#options;
    const info = { ...about, callers: this.#findCallers(about.call) };
    const begin = (retry: RetryState): LiveEffects => new LiveEffects(context, build.declaration, info, retry);
    return runAllOrNothing(signal, begin, (live, holdsLocks) => {
      const effects = prepare(live);
      const options = { approved: true, nested: holdsLocks || about.call?.parent !== undefined, signal, environment };
      return rechecker.runOrRebuild(build, signal, (current) => sandbox.run(current, job, input, effects, options));
    });
  }

  /** Runs a job, and has it counted, recorded and judged. */
  async #runRecorded(
    build: StoredBuild,
    job: Job,
    input: Json,
    { subject, about, given = input, success, earlier, keep }: RecordedRun,
  ): Promise<Result> {
    const { store, sandbox } = this.#options;
    const { name: plugin } = build.declaration;
    const { call, signal } = about;
    const startedAt = performance.now();
    let time = Date.now();
    let recorder: Recorder | undefined;
    const { recording } = store.lastHead;
    const slot = getSlot(store.lastHead, plugin);
    const mayBeReverted = slot.health.state === "probation" && slot.earlier.length > 0;
    const environment: Environment = { seed: newSeed(), region: sandbox.region };
    const isTool = subject.kind === "tool";
    const by = isTool ? subject.tool : `a ${subject.kind} of ${plugin}`;
    const outcome = await this.#run(build, job, input, { ...about, by, isTool, environment }, (live) => {
      if (isTool && call) {
        this.#running.set(call, live);
        live.transaction.register(call);
      }
      time = Date.now();
      // An attempt that restarts gets a new recorder.
      if (recording || mayBeReverted) recorder = (!recorder && earlier) || new Recorder(sandbox.bounds.root);
      return recorder ? withRecorder(live, recorder) : live;
    });

    const tool = toStoredName(subject);
    let record: CallRecord | undefined;
    if (outcome.ok && keep) keep(recorder);
    else {
      record = recorder && createRecord(recorder, build, outcome, { tool, input: given, time, environment });
      await store.journal.count(plugin, tool, {
        ok: outcome.ok,
        crashed: !outcome.ok && outcome.blame !== "none",
        durationMs: performance.now() - startedAt,
        record: recording ? record : undefined,
      });
    }
    const run = { in: isTool ? tool : subject.kind, input: given, success, job, record, signal };
    return judgeRun(this.#options, build, outcome, run);
  }

  async tool(build: StoredBuild, name: string, input: Json, call: Call): Promise<Json> {
    const result = await this.#runRecorded(build, { type: "tool", name }, input, {
      subject: { kind: "tool", tool: name },
      about: { call, signal: call.signal },
      given: this.#given.get(call),
      success: "success",
    });
    if (result.ok) return result.output;
    const { error } = result;
    // The warning names files that were put back. An agent or an MCP client may have saved one, and sees only this
    // error.
    const warning =
      call.parent || call.origin.kind === "user" ? undefined : this.#running.get(call)?.transaction.warning;
    throw toError(warning ? { ...error, message: `${error.message}\n${warning}` } : error);
  }

  /** Runs a gate. Any failure of the gate refuses the call. */
  async gate(build: StoredBuild, index: number, action: GatedCall, call: Call): Promise<void> {
    const { name, tools, gates } = build.declaration;
    // A gate that looks for leaked keys must see those from the project's files, so only stored secrets are redacted.
    const input = new Redactor(this.#options.store.lastHead.secrets).json(action);
    const subject = { call: call.id, ...action, time: Date.now() };
    // A gate's success counts towards probation only if the plugin has no tools. If it has, allowing another tool only
    // resets the count of consecutive crashes. Allowing its own resets nothing, or that tool could never be paused.
    const success =
      tools.length === 0 ? "success" : tools.some((tool) => tool.name === action.tool) ? undefined : "toolError";
    // The plugin's gates on one tool reach one decision, so they share one record.
    const gating = this.#gating.get(call) ?? new Map<string, Recorder | undefined>();
    const isLast = index === gates.findLastIndex((gate) => gate.tools.includes(action.tool));
    const result = await this.#runRecorded(build, { type: "gate", index }, input, {
      subject: { kind: "gate", tool: action.tool },
      about: { call, subject, signal: call.signal },
      success,
      earlier: gating.get(build.id),
      keep: isLast ? undefined : (recorder) => this.#gating.set(call, gating.set(build.id, recorder)),
    });
    if (result.ok) return;
    if (call.signal.aborted) throw cancelled();
    const { code, message } = result.error;
    const problem =
      code === "tool_error"
        ? `"${name}" vetoed this call: ${message}`
        : `The gate of "${name}" failed (${code}), so the call is refused. ${message}`;
    throw new RhoError("vetoed", { problem });
  }

  async event(
    build: StoredBuild,
    index: number,
    event: Json,
    signal: AbortSignal,
    subject?: SubjectCall,
  ): Promise<void> {
    const { name, version, tools, gates, subscriptions } = build.declaration;
    const success = tools.length + gates.length === 0 ? "success" : undefined;
    // The plugin's subscribers to one event share one record, as its gates do.
    const types = subscriptions.map(({ type }) => type as string);
    const type = types[index] ?? "";
    const earlier = index > types.indexOf(type) ? this.#delivering.get(name) : undefined;
    this.#delivering.delete(name);
    const result = await this.#runRecorded(build, { type: "event", index }, event, {
      subject: { kind: "subscriber", tool: type },
      about: { subject, signal },
      success,
      earlier,
      keep: index < types.lastIndexOf(type) ? (recorder) => this.#delivering.set(name, recorder) : undefined,
    });
    if (result.ok) return;
    const text = `A subscriber failed: ${result.error.message}`; // No caller would see it, so it is logged.
    this.#options.store.journal.log(name, { time: Date.now(), version, level: "error", text });
  }
}
