import { formatBytes } from "../../base/bytes.ts";
import type { Json } from "../../base/json.ts";
import { describeJsonLoss } from "../../base/json-loss.ts";
import { MAX } from "../limits.ts";
import { type End, type Job, Kind, type Load, type Payload, type Run } from "../protocol.ts";
import { connect, deliver, flushes, type Port } from "./bridge.ts";
import { createCall } from "./call.ts";
import { clockReadings, enterEnvironment } from "./environment.ts";
import { describe } from "./failure.ts";
import { installLibraries, library, nodeModule } from "./libraries.ts";
import { pluginModule } from "./plugin.ts";
import { prepareRealm } from "./realm.ts";
import { declare, type Handler, invalid, type Registrations, register } from "./registrations.ts";
import { dropTimers, fireTimer, nextTimerMs } from "./timers.ts";

// The guest's core: the first code in every isolate. The worker calls `turn` with each frame that the host sends.

/** What a bundle leaves in `__rhoPlugin`. */
type Bundle = (rho: { require(specifier: string): unknown; define(module: unknown): void }) => Promise<void>;

const { parse, stringify } = JSON;
let port: Port;
let registrations: Registrations;
/** The job that is running. A promise left over from an earlier one can't end it. */
let current: { abort?(): void } | undefined;

function end(outcome: End, output?: string): void {
  if (!current) return;
  current = undefined;
  dropTimers();
  if (flushes.size > 0) flushes.clear();
  const clock = clockReadings();
  if (clock.length > 0) outcome.clock = clock;
  port.send(Kind.end, 0, stringify(outcome), output);
}

function succeed(value: unknown): void {
  const output = stringify(value) ?? "null";
  if (output.length <= MAX.outputBytes) end({ status: "ok" }, output);
  else {
    const message = `The result is over the limit of ${formatBytes(MAX.outputBytes)}. Return less, or write it to a file.`;
    end({ status: "crash", code: "too_large", message });
  }
}

const uncaught = (error: unknown): void => end(describe(error));

async function start(work: (job: { abort?(): void }) => unknown): Promise<void> {
  const job = {};
  current = job;
  try {
    const value = await work(job);
    if (current === job) succeed(value);
  } catch (error) {
    if (current === job) uncaught(error);
  }
}

async function load(): Promise<void> {
  const scope = globalThis as { __rhoPlugin?: Bundle };
  const bundle = scope.__rhoPlugin;
  delete scope.__rhoPlugin;
  let exported: unknown;
  await bundle?.({
    require: (specifier) => (specifier === "rho:plugin" ? pluginModule : nodeModule(specifier)),
    define: (module) => {
      exported = (module as { default?: unknown }).default;
    },
  });
  registrations = await register(exported);
}

function handlerFor(job: Job): Handler | undefined {
  if (job.type === "gate") return registrations.gates[job.index]?.handler;
  if (job.type === "event") return registrations.subscriptions[job.index]?.handler;
  const tool = registrations.tools.find(({ tool }) => job.type === "tool" && tool.name === job.name)?.tool;
  return (tool?.run as Handler | undefined)?.bind(tool);
}

function validateInput(schema: object, input: Json): unknown {
  const { validate } = library("validate") as typeof import("../../base/validate.ts");
  try {
    return validate(schema, input);
  } catch (error) {
    if ((error as { code?: string }).code !== "invalid_input") throw error;
    return end({ status: "error", code: "invalid_input", message: (error as Error).message });
  }
}

async function run(job: Job, inputJson: string, state: { abort?(): void }): Promise<unknown> {
  if (job.type === "declare") return declare(registrations);
  const input = parse(inputJson);
  if (job.type === "validate") return validateInput(job.schema, input);
  const handler = handlerFor(job);
  if (!handler) throw invalid("crashed", "This time, `setup` did not register what it declared when it was proposed.");
  const { call, abort } = createCall(job.type === "tool");
  state.abort = abort;
  const output = await handler(input, call);
  for (const flush of flushes) await flush();
  if (job.type !== "tool") return null;
  const loss = describeJsonLoss(output, "result");
  return loss && current === state ? end({ status: "crash", message: loss }) : output;
}

function turn(kind: number, id: number, json: string, payload?: Payload): number | undefined {
  try {
    if (kind === Kind.idle) return nextTimerMs();
    if (kind === Kind.reply) deliver(id, json, payload);
    else if (kind === Kind.wake) fireTimer();
    else if (kind === Kind.abort) current?.abort?.();
    else if (kind === Kind.load) {
      const { cwd, environment }: Load = parse(json);
      connect(port, cwd);
      enterEnvironment(environment);
      void start(load);
    } else if (kind === Kind.run) {
      const { job, environment }: Run = parse(json);
      enterEnvironment(environment);
      void start((state) => run(job, payload as string, state));
    }
  } catch (error) {
    uncaught(error);
  }
  return undefined;
}

/**
 * V8 compiles a function when it is first called, and an isolate is mostly made ahead of its need. So what nearly every
 * first call runs is run here once, on nothing.
 */
function rehearse(): void {
  const Type = pluginModule.Type as typeof import("./lib/typebox-common.ts");
  const parameters = Type.Object({ text: Type.String(), number: Type.Optional(Type.Number()) });
  void register({ setup: (ctx: { tool(tool: object): void }) => ctx.tool({ parameters, run: createCall }) });
  createCall(true);
  describeJsonLoss({ list: [1] }, "result");
}

export function boot(send: Port["send"], loadLibrary: Port["load"]): typeof turn {
  port = { send, load: loadLibrary };
  installLibraries(loadLibrary);
  prepareRealm(uncaught);
  rehearse();
  return turn;
}
