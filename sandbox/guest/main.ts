import type { Json } from "../../base/json.ts";
import { describeJsonLoss } from "../../base/json-loss.ts";
import { MAX } from "../limits.ts";
import { type End, type Job, Kind, type Load, type Payload, type Run } from "../protocol.ts";
import { callChecks, cleanups, connect, deliver, flushes, retireIsolate, runPostponed, type Send } from "./bridge.ts";
import { createCall } from "./call.ts";
import { clockReadings, enterEnvironment } from "./environment.ts";
import { describeThrown } from "./failure.ts";
import { installLibraries, loadLibrary, loadNodeModule } from "./libraries.ts";
import { pluginModule } from "./plugin.ts";
import { prepareRealm } from "./realm.ts";
import { declare, type Handler, invalidPlugin, type Registrations, register } from "./registrations.ts";
import { loop, runCallback, stopTurning } from "./ticks.ts";
import { dropTimers, postponeTimers, stepLoop } from "./timers.ts";

// The guest's core: the first code in every isolate. The worker passes each frame from the host to `handleFrame`.

/** The function that a plugin's bundle stores in `__rhoPlugin` when it is evaluated. */
type Bundle = (rho: {
  require(specifier: string): unknown;
  loader(): unknown;
  define(module: unknown): void;
}) => Promise<void>;

type JobState = { abort?(): void };

const { parse, stringify } = JSON;
let send: Send;
let registrations: Registrations;
/** The running job. `start` compares against it, so that a promise left from an earlier job can't end this one. */
let current: JobState | undefined;

function runCleanups(): void {
  for (const cleanup of cleanups) runCallback(cleanup, undefined, [], undefined);
  cleanups.clear();
}

function end(outcome: End, output?: string): void {
  if (!current) return;
  current = undefined;
  stopTurning();
  if (cleanups.size > 0) runCleanups();
  const staleInMs = dropTimers();
  if (staleInMs === 0) retireIsolate();
  else if (staleInMs < Infinity) outcome.staleInMs = staleInMs;
  if (flushes.size > 0) flushes.clear();
  const clock = clockReadings();
  if (clock.length > 0) outcome.clock = clock;
  send(Kind.end, 0, stringify(outcome), output);
}

function succeed(value: unknown): void {
  const output = stringify(value) ?? "null";
  if (output.length <= MAX.outputBytes) end({ status: "ok" }, output);
  else end({ status: "crash", code: "too_large" });
}

const failWith = (error: unknown): void => end(describeThrown(error));

/** Node would have exited, so no module expects to be used again. That holds after the job's end too. */
function failUncaught(error: unknown): void {
  retireIsolate();
  if (current) failWith(error);
}

async function start(work: (job: JobState) => unknown): Promise<void> {
  const job = {};
  current = job;
  loop.isTurning = true;
  loop.context = undefined;
  if (cleanups.size > 0) runCleanups(); // The last job's promises may have added some after its end.
  try {
    const value = await work(job);
    if (current === job) succeed(value);
  } catch (error) {
    if (current === job) failWith(error);
  }
}

async function load(): Promise<void> {
  const scope = globalThis as { __rhoPlugin?: Bundle };
  const bundle = scope.__rhoPlugin;
  delete scope.__rhoPlugin;
  let exported: unknown;
  await bundle?.({
    require: (specifier) => (specifier === "rho:plugin" ? pluginModule : loadNodeModule(specifier)),
    loader: () => loadLibrary("loader"),
    define: (module) => {
      exported = (module as { default?: unknown }).default;
    },
  });
  registrations = await register(exported);
  postponeTimers();
}

function findHandler(job: Job): Handler | undefined {
  if (job.type === "gate") return registrations.gates[job.index]?.handler;
  if (job.type === "event") return registrations.subscriptions[job.index]?.handler;
  const tool = registrations.tools.find(({ tool }) => job.type === "tool" && tool.name === job.name)?.tool;
  return (tool?.run as Handler | undefined)?.bind(tool);
}

function validateInput(schema: object, input: Json): unknown {
  const { validate } = loadLibrary("validate") as typeof import("../../base/validate.ts");
  try {
    return validate(schema, input);
  } catch (error) {
    if ((error as { code?: string }).code !== "invalid_input") throw error;
    return end({ status: "error", code: "invalid_input", message: (error as Error).message });
  }
}

async function run(job: Job, inputJson: string, state: JobState): Promise<unknown> {
  if (job.type === "declare") return declare(registrations);
  const input = parse(inputJson);
  if (job.type === "validate") return validateInput(job.schema, input);
  const handler = findHandler(job);
  if (!handler)
    throw invalidPlugin("crashed", "This time, `setup` did not register what it declared when it was proposed.");
  const { call, abort } = createCall(job.type === "tool");
  state.abort = abort;
  runPostponed();
  const output = await handler(input, call);
  for (const flush of flushes) await flush();
  if (callChecks.size > 0) for (const check of callChecks) check();
  if (job.type !== "tool") return null;
  const loss = describeJsonLoss(output, "result");
  return loss && current === state ? end({ status: "crash", message: loss }) : output;
}

function handleFrame(kind: number, id: number, json: string, payload?: Payload): number | undefined {
  try {
    if (kind === Kind.step) {
      if (json) (loadLibrary("rejections") as typeof import("./lib/rejections.ts")).suspect(parse(json));
      return stepLoop(id === 1);
    }
    if (kind === Kind.reply) deliver(id, json, payload);
    else if (kind === Kind.abort) current?.abort?.();
    else if (kind === Kind.load) {
      const { cwd, memoryMb, environment }: Load = parse(json);
      connect(send, cwd, memoryMb);
      enterEnvironment(environment);
      void start(load);
    } else if (kind === Kind.run) {
      const { job, environment }: Run = parse(json);
      enterEnvironment(environment);
      void start((state) => run(job, payload as string, state));
    }
  } catch (error) {
    failWith(error);
  }
  return undefined;
}

/**
 * V8 compiles a function on its first call, and most isolates are created before they are needed. Running the common
 * path once here, with dummy data, takes that compilation out of the plugin's first call.
 */
function warmUp(): void {
  const Type = pluginModule.Type as typeof import("./lib/typebox-common.ts");
  const parameters = Type.Object({ text: Type.String(), number: Type.Optional(Type.Number()) });
  void register({ setup: (ctx: { tool(tool: object): void }) => ctx.tool({ parameters, run: createCall }) });
  createCall(true);
  describeJsonLoss({ list: [1] }, "result");
  postponeTimers();
  dropTimers();
  stopTurning();
  end({ status: "ok" });
  handleFrame(Kind.step, 0, "");
}

function boot(toWorker: Send, evaluateLibrary: (name: string) => void): typeof handleFrame {
  send = toWorker;
  installLibraries(evaluateLibrary);
  loop.onUncaught = failUncaught;
  prepareRealm();
  warmUp();
  return handleFrame;
}

// The worker takes this function off the global object and calls it, before any plugin code runs.
Object.assign(globalThis, { __rhoBoot: boot });
