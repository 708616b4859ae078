import { cancelled } from "../base/abort.ts";
import { errorMessage, RhoError, toFailure } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import { findProgram } from "../base/paths.ts";
import { Redactor } from "../base/secrets/redactor.ts";
import { validate } from "../base/validate.ts";
import { type Bundle, findLoadLimitMs, type Runnable, toScript } from "./build.ts";
import { type Effects, NO_EFFECTS } from "./effects/effects.ts";
import type { Bounds } from "./effects/files/rules.ts";
import { serializeInput } from "./json.ts";
import { MAX } from "./limits.ts";
import { declaresTrait } from "./permissions.ts";
import { CallLimiter } from "./pool/call-limiter.ts";
import { findAddon } from "./pool/launch.ts";
import { blamelessFailure, checkScreenOutput, type Outcome, toOutcome } from "./pool/outcome.ts";
import { hostCanValidate } from "./pool/plain-schema.ts";
import { closingError, Pool, type WorkerRequest } from "./pool/pool.ts";
import { type JobOptions, type JobResult, type Retrace, Supervisor } from "./pool/supervisor.ts";
import { Worker } from "./pool/worker.ts";
import { type Environment, type Frame, type Job, Kind, type Load, type Region, type Run } from "./protocol.ts";
import { findRegion, regionKey } from "./region.ts";

export interface RunOptions {
  /** Unapproved code gets workers of its own, and a fresh isolate for each job. */
  approved: boolean;
  /** The job is part of another call, so it skips the `CallLimiter`, where it could wait for its own caller. */
  nested?: boolean;
  /** Keeps the isolate of unapproved code for its next job, as an approved build's is. */
  warm?: boolean;
  signal?: AbortSignal;
  environment?: Environment;
}

const EFFECT_WHILE_LOADING: JobResult = {
  status: "crash",
  message: "It asked for a file or a request while loading. Move that into a tool's run: setup only registers.",
};

export const newSeed = (): number => Math.floor(Math.random() * 2 ** 53);

/** Names the group of workers that may run a build. A plugin with `secrets` or `exec` shares a worker with no other. */
function chooseLane({ declaration: { name, permissions } }: Runnable, approved: boolean, region: Region): string {
  const alone = declaresTrait(permissions, "isolated");
  return `${approved ? "approved" : "unapproved"} ${regionKey(region)} ${alone ? name : ""}`;
}

/** Runs builds in isolates, and passes their effects to the caller's `Effects`. It stores nothing about a call. */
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
  readonly #getRedactor: () => Redactor;
  readonly #limiter = new CallLimiter();
  #addon: string | undefined;
  #bubblewrap: { path?: string; works?: boolean; fault?: string } | undefined;
  #region: Region | undefined;
  #isRetracing = false;
  #closed = false;

  constructor(bounds: Bounds, env: NodeJS.ProcessEnv, getRedactor = (): Redactor => new Redactor([])) {
    this.#getRedactor = getRedactor;
    this.bounds = bounds;
    this.env = env;
  }

  /** `works` is false until a worker has started inside bubblewrap. `fault` says why one couldn't. */
  get bubblewrap(): { works: boolean; fault?: string } {
    return { works: this.#bubblewrap?.works ?? false, fault: this.#bubblewrap?.fault };
  }

  /** The user's time zone and locale. */
  get region(): Region {
    this.#region ??= findRegion(this.env);
    return this.#region;
  }

  async #startWorker(region: Region): Promise<Worker> {
    this.#addon ??= findAddon(this.env);
    this.#bubblewrap ??= { path: findProgram("bwrap", this.env, this.bounds.root) };
    const bubblewrap = this.#bubblewrap;
    if (!bubblewrap.path || (bubblewrap.fault && !bubblewrap.works))
      return Worker.start(this.#addon, undefined, region);
    try {
      const worker = await Worker.start(this.#addon, bubblewrap.path, region);
      Object.assign(bubblewrap, { works: true, fault: undefined });
      return worker;
    } catch (error) {
      if (bubblewrap.works) throw error; // Once bubblewrap has worked, no worker starts without it.
      const worker = await Worker.start(this.#addon, undefined, region);
      // A start without bubblewrap worked, so the cause was bubblewrap, and not a brief lack of memory or descriptors.
      bubblewrap.fault = errorMessage(error);
      return worker;
    }
  }

  /** Validates `input`. On success, the outcome's output is the input with the schema's defaults applied. */
  async validate(build: Runnable, schema: object, input: Json, options: RunOptions): Promise<Outcome> {
    try {
      if (hostCanValidate(schema, serializeInput(input).length)) return { ok: true, output: validate(schema, input) };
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
    let hasSlot = false;
    try {
      const text = serializeInput(input);
      if (options.signal?.aborted) throw cancelled();
      if (!options.nested) {
        const queued = this.#limiter.take(name, options.signal);
        if (queued) await queued;
        hasSlot = true;
      }
      const outcome = await this.#runInWorker(build, job, text, effects, options);
      return this.#closed && !outcome.ok ? blamelessFailure(closingError()) : outcome;
    } catch (error) {
      if (error instanceof RhoError && error.code === "corrupt") return { ...blamelessFailure(error), blame: "load" };
      return blamelessFailure(error);
    } finally {
      if (hasSlot) this.#limiter.release(name);
    }
  }

  async #runInWorker(
    build: Runnable,
    job: Job,
    input: string,
    effects: Effects,
    options: RunOptions,
  ): Promise<Outcome> {
    const { approved, warm = approved, signal, environment = { seed: newSeed() } } = options;
    const { id: key, declaration: plugin, readChunk } = build;
    const getRedactor = this.#getRedactor;
    const region = environment.region ?? this.region;
    const client = `${plugin.name} ${job.type === "tool" ? job.name : ""}`;
    const request = { lane: chooseLane(build, approved, region), region, key, client };
    let bundle: Bundle | undefined;
    const readBundle = (): Bundle => (bundle ??= build.bundle());
    const loadFrame = (isolate: string): Frame => {
      const { files } = readBundle();
      const load: Load = {
        files,
        key: isolate,
        memoryMb: plugin.limits.memoryMb,
        cwd: this.bounds.root,
        environment,
      };
      return { kind: Kind.load, id: 0, json: JSON.stringify(load), payload: toScript(readBundle(), plugin) };
    };
    const runFrame = (isolate: string): Frame => {
      const run: Run = { key: isolate, job, environment };
      return { kind: Kind.run, id: 0, json: JSON.stringify(run), payload: input };
    };
    const worker = this.#pool.takeIdle(request) ?? (await this.#pool.waitForWorker(request, signal));
    try {
      if (!warm || !worker.warm.has(key)) {
        const logsOnly = { ...NO_EFFECTS, note: effects.note.bind(effects) };
        const retrace: JobOptions["retrace"] = (copy, stop) => this.#retrace(request, build, [loadFrame], copy, stop);
        const timeoutMs = findLoadLimitMs(readBundle());
        const jobOptions = { plugin, readChunk, effects: logsOnly, getRedactor, timeoutMs, signal, retrace };
        const result = await new Supervisor(worker, jobOptions).run(loadFrame(key));
        worker.afterJob(key, result.isolateKept === true && result.status === "ok");
        if (result.status !== "ok") return toOutcome(result, build, true);
        if (!result.isolateKept) return toOutcome(EFFECT_WHILE_LOADING, build, true);
      }
      if (signal?.aborted) throw cancelled();
      const { timeoutMs } = plugin.limits;
      const retrace: JobOptions["retrace"] = (copy, stop) =>
        this.#retrace(request, build, [loadFrame, runFrame], copy, stop);
      const jobOptions = { plugin, readChunk, bundle: readBundle, effects, getRedactor, timeoutMs, signal, retrace };
      const result = await new Supervisor(worker, jobOptions).run(runFrame(key));
      worker.afterJob(key, result.isolateKept === true && warm && result.status !== "crash", result.staleInMs);
      return checkScreenOutput(toOutcome(result, build, false), build, job);
    } finally {
      this.#pool.release(request, worker);
    }
  }

  /** Finds where a job is stuck: runs `steps` in a new isolate, and interrupts the last for a stack. See `Retrace`. */
  async #retrace(
    original: WorkerRequest,
    { declaration: plugin, readChunk }: Runnable,
    steps: ((isolate: string) => Frame)[],
    copy: Retrace,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    if (this.#isRetracing) return undefined;
    this.#isRetracing = true;
    const request = { ...original, key: "a copy", client: "a copy" };
    let worker: Worker | undefined;
    try {
      worker = this.#pool.takeIdle(request) ?? (await this.#pool.waitForWorker(request, signal));
      const getRedactor = this.#getRedactor;
      const jobOptions = { plugin, readChunk, effects: NO_EFFECTS, getRedactor, timeoutMs: MAX.loadMs, signal };
      for (const step of steps) {
        const isLast = step === steps.at(-1);
        const supervisor = new Supervisor(worker, { ...jobOptions, copy: isLast ? copy : { ...copy, interruptMs: 0 } });
        const { status, code, stack, isolateKept } = await supervisor.run(step(request.key));
        if (status !== "ok" || !isolateKept) return isLast && code === "timeout" ? stack : undefined;
      }
      return undefined;
    } catch {
      return undefined; // The crash is then reported without a line.
    } finally {
      this.#isRetracing = false;
      worker?.afterJob(request.key, false);
      if (worker) this.#pool.release(request, worker);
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
