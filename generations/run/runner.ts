import { MB } from "../../base/bytes.ts";
import { denied, type Failure, type Result, RhoError, toError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { Redactor } from "../../base/secrets/redactor.ts";
import type { Call } from "../../kernel/capability.ts";
import { withRecorder } from "../../sandbox/effects/effects.ts";
import { emptyRecording, Recorder } from "../../sandbox/effects/recording.ts";
import type { Outcome } from "../../sandbox/pool/outcome.ts";
import type { Environment, Job } from "../../sandbox/protocol.ts";
import { newSeed, type Sandbox } from "../../sandbox/sandbox.ts";
import type { Rechecker } from "../active/recheck.ts";
import type { Subject } from "../checkpointer.ts";
import { getSlot } from "../lifecycle/state.ts";
import type { CallRecord } from "../replay/record.ts";
import type { StoredBuild } from "../store/builds.ts";
import { RECORDS } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { runAllOrNothing } from "./attempts.ts";
import type { Run } from "./judge.ts";
import { type Carried, type LiveContext, LiveEffects, type Occasion } from "./live.ts";

type Gated = { tool: string; input: Json };

/** How much of a call is held in memory while a crash of it could revert its build. */
const EVIDENCE_BYTES = 16 * MB;

interface RunnerOptions {
  store: Pick<Store, "lastHead" | "journal">;
  sandbox: Sandbox;
  live: LiveContext;
  rechecker: Rechecker;
  /** Counts a run towards its build's health. For a crash, it returns the failure to give the caller. */
  settle(build: StoredBuild, outcome: Outcome, run: Run): Promise<Failure | undefined>;
}

/** Runs approved builds with real effects, and has each outcome counted, recorded and judged. */
export class Runner {
  readonly #options: RunnerOptions;
  readonly #running = new WeakMap<Call, LiveEffects>();
  /** Each call's input before defaults, so that a replay meets the new build's. */
  readonly #given = new WeakMap<Call, Json>();

  constructor(options: RunnerOptions) {
    this.#options = options;
  }

  #callersOf(call: Call | undefined): LiveEffects[] {
    const callers: LiveEffects[] = [];
    for (let parent = call?.parent; parent; parent = parent.parent) {
      const effects = this.#running.get(parent);
      if (effects) callers.push(effects);
    }
    return callers;
  }

  /** Everything that can refuse a call before the gates see it. */
  async admit(build: StoredBuild, schema: object, input: Json, call: Call): Promise<Json> {
    const { name } = build.declaration;
    if (this.#callersOf(call).some(({ plugin }) => plugin.name === name)) {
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
    if (outcome.ok) return outcome.output;
    if (outcome.blame === "none") throw toError(outcome.error);
    throw toError(
      (await this.#options.settle(build, outcome, { in: "its schema", input, success: undefined })) ?? outcome.error,
    );
  }

  async tool(build: StoredBuild, name: string, input: Json, call: Call): Promise<Json> {
    const { store, sandbox, rechecker, settle } = this.#options;
    const occasion = { by: name, call, isTool: true, callers: this.#callersOf(call) };
    const startedAt = performance.now();
    let time = Date.now();
    let recorder: Recorder | undefined;
    const { recording } = store.lastHead;
    const { health, earlier } = getSlot(store.lastHead, build.declaration.name);
    const mayBeReverted = health.state === "probation" && earlier.length > 0;
    const roomBytes = mayBeReverted ? EVIDENCE_BYTES : RECORDS.callBytes;
    const environment: Environment = { seed: newSeed(), region: sandbox.region };
    const begin = (carried: Carried): LiveEffects =>
      new LiveEffects(this.#options.live, build.declaration, occasion, carried);
    const outcome = await runAllOrNothing(call.signal, begin, (live, holdsTurns) => {
      this.#running.set(call, live);
      live.transaction.standFor(call);
      time = Date.now();
      recorder = recording || mayBeReverted ? new Recorder(sandbox.bounds.root, roomBytes) : undefined;
      const options = {
        approved: true,
        nested: holdsTurns || call.parent !== undefined,
        signal: call.signal,
        environment,
      };
      return rechecker.runOrRebuild(build, call.signal, (current) =>
        sandbox.run(current, { type: "tool", name }, input, recorder ? withRecorder(live, recorder) : live, options),
      );
    });

    const crashed = !outcome.ok && outcome.blame !== "none";
    const given = this.#given.get(call) ?? input;
    const record = recorder && recordOf(recorder, { build, tool: name, input: given, time, environment, outcome });
    store.journal.count(build.declaration.name, name, {
      ok: outcome.ok,
      crashed,
      durationMs: performance.now() - startedAt,
      record: recording ? record && recordToKeep(record, recorder?.usedBytes ?? 0) : undefined,
    });
    const run: Run = {
      in: name,
      input: given,
      success: "success",
      job: { type: "tool", name },
      record,
      signal: call.signal,
    };
    const failure = await settle(build, outcome, run);
    if (outcome.ok) return outcome.output;
    const error = failure ?? outcome.error;
    // An agent or an MCP client doesn't see rho's warnings, and may have saved one of those files itself.
    const warning =
      call.parent || call.origin.kind === "user" ? undefined : this.#running.get(call)?.transaction.warning;
    throw toError(warning ? { ...error, message: `${error.message}\n${warning}` } : error);
  }

  async #aside(
    build: StoredBuild,
    job: Job,
    input: Json,
    { call, subject }: Pick<Occasion, "call" | "subject">,
    signal: AbortSignal,
  ): Promise<Outcome> {
    const { sandbox, rechecker } = this.#options;
    const by = `a ${job.type === "gate" ? "gate" : "subscriber"} of ${build.declaration.name}`;
    const occasion = { by, call, subject, isTool: false, callers: this.#callersOf(call) };
    const begin = (carried: Carried): LiveEffects =>
      new LiveEffects(this.#options.live, build.declaration, occasion, carried);
    return runAllOrNothing(signal, begin, (live, holdsTurns) => {
      const options = { approved: true, nested: holdsTurns || call?.parent !== undefined, signal };
      return rechecker.runOrRebuild(build, signal, (current) => sandbox.run(current, job, input, live, options));
    });
  }

  /** Whatever keeps a gate from saying yes refuses the call. */
  async gate(build: StoredBuild, index: number, action: Gated, call: Call): Promise<void> {
    const { name, tools } = build.declaration;
    // A gate that watches for keys has to see those from the project's files, so only `rho secret`'s are taken out.
    const input = new Redactor(this.#options.store.lastHead.secrets).json(action);
    const subject = { call: call.id, ...action, time: Date.now() };
    const outcome = await this.#aside(build, { type: "gate", index }, input, { call, subject }, call.signal);
    // A plugin that has tools is proven by them, and its gate's yes says nothing of how its own tool goes on to fare.
    const success =
      tools.length === 0 ? "success" : tools.some((tool) => tool.name === action.tool) ? undefined : "toolError";
    const crash = await this.#options.settle(build, outcome, {
      in: "gate",
      input,
      success,
      job: { type: "gate", index },
      signal: call.signal,
    });
    if (outcome.ok) return;
    const { code, message } = crash ?? outcome.error;
    if (call.signal.aborted) throw toError({ code: "cancelled", message: "The call was cancelled." });
    const problem =
      code === "tool_error"
        ? `"${name}" vetoed this call: ${message}`
        : `The gate of "${name}" failed (${code}), so the call is refused. ${message}`;
    throw new RhoError("vetoed", { problem });
  }

  async event(build: StoredBuild, index: number, event: Json, signal: AbortSignal, subject?: Subject): Promise<void> {
    const { name, version, tools, gates } = build.declaration;
    const outcome = await this.#aside(build, { type: "event", index }, event, { subject }, signal);
    const success = tools.length + gates.length === 0 ? "success" : undefined;
    const crash = await this.#options.settle(build, outcome, {
      in: "subscriber",
      input: event,
      success,
      job: { type: "event", index },
      signal,
    });
    if (outcome.ok) return;
    const text = `A subscriber failed: ${(crash ?? outcome.error).message}`; // Nobody else would hear of it.
    this.#options.store.journal.log(name, { time: Date.now(), version, level: "error", text });
  }
}

/** Endings that came from outside the plugin, which another build can't be held to. */
const CIRCUMSTANCES = new Set([
  "cancelled",
  "timeout",
  "busy",
  "stale",
  "paused",
  "needs_rebuild",
  "too_large",
  "secret_missing",
  "sandbox_unavailable",
  "state_unwritable",
]);

interface Finished {
  build: StoredBuild;
  tool: string;
  input: Json;
  time: number;
  environment: Environment;
  outcome: Outcome;
}

const ownBytes = ({ input, result }: Pick<CallRecord, "input" | "result">): number =>
  JSON.stringify([input, result]).length;

/** Null if the call is too large to store. A crash is worth keeping for its input alone. */
function recordToKeep(record: CallRecord, usedBytes: number): CallRecord | null {
  if (usedBytes <= RECORDS.callBytes) return record;
  return record.crashed && ownBytes(record) <= RECORDS.callBytes ? { ...record, ...emptyRecording() } : null;
}

/** It has no effects if the recorder ran out of room. */
function recordOf(
  recorder: Recorder,
  { build, tool, input, time, environment, outcome }: Finished,
): CallRecord | undefined {
  if (!outcome.ok && (outcome.blame === "load" || (outcome.blame === "none" && CIRCUMSTANCES.has(outcome.error.code))))
    return undefined;
  const result: Result = outcome.ok ? { ok: true, output: outcome.output } : { ok: false, error: outcome.error };
  const crashed = !outcome.ok && outcome.blame === "crash";
  recorder.fits(ownBytes({ input, result }));
  const { sourceHash, declaration } = build;
  const seen = { ...environment, now: time, clock: outcome.clock };
  return {
    tool,
    time,
    version: declaration.version,
    sourceHash,
    globs: { read: declaration.permissions.read, write: declaration.permissions.write },
    input,
    world: seen,
    ...recorder.recording,
    result,
    crashed,
  };
}
