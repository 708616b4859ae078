import { cancelled } from "../base/abort.ts";
import { errorMessage, RhoError, toFailure } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import { findProgram } from "../base/paths.ts";
import { validate } from "../base/validate.ts";
import type { Runnable } from "./build.ts";
import { type Effects, NO_EFFECTS } from "./effects/effects.ts";
import type { Bounds } from "./effects/files/rules.ts";
import { inputText } from "./json.ts";
import { MAX } from "./limits.ts";
import { declaresTrait } from "./permissions.ts";
import { CallLimiter } from "./pool/call-limiter.ts";
import { addonPath } from "./pool/launch.ts";
import { blameless, checkedIfScreen, type Outcome, outcomeOf } from "./pool/outcome.ts";
import { hostCanValidate } from "./pool/plain-schema.ts";
import { closed, type Need, Pool } from "./pool/pool.ts";
import { type Assignment, type Copy, type Ending, Supervisor } from "./pool/supervisor.ts";
import { Worker } from "./pool/worker.ts";
import { type Environment, type Frame, type Job, Kind, type Load, type Region, type Run } from "./protocol.ts";
import { findRegion, regionKey } from "./region.ts";

export interface RunOptions {
  /** Unapproved code gets workers of its own, and a fresh isolate for each job. */
  approved: boolean;
  /** Made on behalf of a call that already holds a place in the pool. */
  nested?: boolean;
  /** Keeps the isolate of unapproved code for its next job, as an approved build's is. */
  warm?: boolean;
  signal?: AbortSignal;
  environment?: Environment;
}

export const newSeed = (): number => Math.floor(Math.random() * 2 ** 53);

/** Workers of different lanes never mix: a plugin that has secrets or runs programs has a lane to itself. */
function laneOf({ declaration: { name, permissions } }: Runnable, approved: boolean, region: Region): string {
  const alone = declaresTrait(permissions, "isolated");
  return `${approved ? "approved" : "unapproved"} ${regionKey(region)} ${alone ? name : ""}`;
}

/** Runs a build against the effects that it is handed, and returns an outcome. It keeps no records. */
export class Sandbox implements AsyncDisposable {
  readonly bounds: Bounds;
  readonly env: NodeJS.ProcessEnv;
  /** Why a worker last failed to start, if one has. */
  startFailure: RhoError | undefined;
  readonly #pool = new Pool((region) =>
    this.#startWorker(region).catch((error) => {
      if (error instanceof RhoError) this.startFailure = error;
      throw error;
    }),
  );
  readonly #places = new CallLimiter();
  #addon: string | undefined;
  #bubblewrap: { path?: string; works?: boolean; fault?: string } | undefined;
  #region: Region | undefined;
  #isRetracing = false;
  #closed = false;

  constructor(bounds: Bounds, env: NodeJS.ProcessEnv) {
    this.bounds = bounds;
    this.env = env;
  }

  /** Known once a worker has started. */
  get bubblewrap(): { works: boolean; fault?: string } {
    return { works: this.#bubblewrap?.works ?? false, fault: this.#bubblewrap?.fault };
  }

  /** The user's time zone and locale. */
  get region(): Region {
    this.#region ??= findRegion(this.env);
    return this.#region;
  }

  async #startWorker(region: Region): Promise<Worker> {
    this.#addon ??= addonPath(this.env);
    this.#bubblewrap ??= { path: findProgram("bwrap", this.env, this.bounds.root) };
    const bubblewrap = this.#bubblewrap;
    if (!bubblewrap.path || (bubblewrap.fault && !bubblewrap.works))
      return Worker.start(this.#addon, undefined, region);
    try {
      const worker = await Worker.start(this.#addon, bubblewrap.path, region);
      Object.assign(bubblewrap, { works: true, fault: undefined });
      return worker;
    } catch (error) {
      if (bubblewrap.works) throw error; // A layer that has worked is never dropped.
      const worker = await Worker.start(this.#addon, undefined, region);
      // Only now is it known to be bubblewrap's fault, and not a passing lack of memory or descriptors.
      bubblewrap.fault = errorMessage(error);
      return worker;
    }
  }

  /** Its output is the input with the schema's defaults applied. */
  async validate(build: Runnable, schema: object, input: Json, options: RunOptions): Promise<Outcome> {
    try {
      if (hostCanValidate(schema, inputText(input).length)) return { ok: true, output: validate(schema, input) };
    } catch (error) {
      return { ok: false, error: toFailure(error, "invalid_input"), blame: "none" };
    }
    return this.run(build, { type: "validate", schema }, input, NO_EFFECTS, options);
  }

  /** Validates the input against the declared tool's schema, and then runs the tool. */
  async runTool(build: Runnable, name: string, input: Json, effects: Effects, options: RunOptions): Promise<Outcome> {
    const schema = build.declaration.tools?.find((tool) => tool.name === name)?.parameters ?? {};
    const valid = await this.validate(build, schema, input, options);
    return valid.ok ? this.run(build, { type: "tool", name }, valid.output, effects, options) : valid;
  }

  async run(build: Runnable, job: Job, input: Json, effects: Effects, options: RunOptions): Promise<Outcome> {
    const { name } = build.declaration;
    let hasPlace = false;
    try {
      const text = inputText(input);
      if (options.signal?.aborted) throw cancelled();
      if (!options.nested) {
        const queued = this.#places.take(name, options.signal);
        if (queued) await queued;
        hasPlace = true;
      }
      const outcome = await this.#inWorker(build, job, text, effects, options);
      return this.#closed && !outcome.ok ? blameless(closed()) : outcome;
    } catch (error) {
      if (error instanceof RhoError && error.code === "corrupt") return { ...blameless(error), blame: "load" };
      return blameless(error);
    } finally {
      if (hasPlace) this.#places.leave(name);
    }
  }

  async #inWorker(build: Runnable, job: Job, input: string, effects: Effects, options: RunOptions): Promise<Outcome> {
    const { approved, warm = approved, signal, environment = { seed: newSeed() } } = options;
    const { id: key, declaration: plugin } = build;
    const region = environment.region ?? this.region;
    const need = {
      lane: laneOf(build, approved, region),
      region,
      key,
      user: `${plugin.name} ${job.type === "tool" ? job.name : ""}`,
    };
    const loadAs = (isolate: string): Frame => {
      const load: Load = { key: isolate, memoryMb: plugin.limits.memoryMb, cwd: this.bounds.root, environment };
      return { kind: Kind.load, id: 0, json: JSON.stringify(load), payload: build.bundle().code };
    };
    const runIn = (isolate: string): Frame => ({
      kind: Kind.run,
      id: 0,
      json: JSON.stringify({ key: isolate, job, environment } satisfies Run),
      payload: input,
    });
    const worker = this.#pool.idle(need) ?? (await this.#pool.next(need, signal));
    try {
      if (!warm || !worker.warm.has(key)) {
        const quiet = { ...NO_EFFECTS, note: effects.note.bind(effects) };
        const retrace: Assignment["retrace"] = (copy, stop) => this.#retrace(need, plugin, [loadAs], copy, stop);
        const assignment = { plugin, effects: quiet, timeoutMs: MAX.loadMs, signal, retrace };
        const ending = await new Supervisor(worker, assignment).run(loadAs(key));
        worker.ran(key, ending.kept === true && ending.status === "ok");
        if (ending.status !== "ok") return outcomeOf(ending, build, true);
        if (!ending.kept) return outcomeOf(LEFT_WAITING, build, true);
      }
      if (signal?.aborted) throw cancelled();
      const { timeoutMs } = plugin.limits;
      const retrace: Assignment["retrace"] = (copy, stop) => this.#retrace(need, plugin, [loadAs, runIn], copy, stop);
      const ending = await new Supervisor(worker, { plugin, effects, timeoutMs, signal, retrace }).run(runIn(key));
      worker.ran(key, ending.kept === true && warm && ending.status !== "crash");
      return checkedIfScreen(outcomeOf(ending, build, false), build, job);
    } finally {
      this.#pool.release(need, worker);
    }
  }

  /** Takes a copy of a job through its steps, in an isolate of its own, and interrupts the last. One runs at a time. */
  async #retrace(
    original: Need,
    plugin: Runnable["declaration"],
    steps: ((isolate: string) => Frame)[],
    copy: Copy,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    if (this.#isRetracing) return undefined;
    this.#isRetracing = true;
    const need = { ...original, key: "a copy", user: "a copy" };
    let worker: Worker | undefined;
    try {
      worker = this.#pool.idle(need) ?? (await this.#pool.next(need, signal));
      const assignment = { plugin, effects: NO_EFFECTS, timeoutMs: MAX.loadMs, signal };
      for (const step of steps) {
        const isLast = step === steps.at(-1);
        const supervisor = new Supervisor(worker, { ...assignment, copy: isLast ? copy : { ...copy, interruptMs: 0 } });
        const { status, code, stack, kept } = await supervisor.run(step(need.key));
        if (status !== "ok" || !kept) return isLast && code === "timeout" ? stack : undefined;
      }
      return undefined;
    } catch {
      return undefined; // The job's crash is then told without its line.
    } finally {
      this.#isRetracing = false;
      worker?.ran(need.key, false);
      if (worker) this.#pool.release(need, worker);
    }
  }

  /** Frees the isolates of a build that is no longer active. */
  forget(buildId: string): void {
    this.#pool.forget(buildId);
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#closed = true;
    return this.#pool[Symbol.asyncDispose]();
  }
}

const LEFT_WAITING: Ending = {
  status: "crash",
  message: "It asked for a file or a request while loading. Move that into a tool's run: setup only registers.",
};
