import { errorMessage, type Result, RhoError, toError, toFailure } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import { describeJsonLoss } from "../base/json-loss.ts";
import type { Action, Ask, Call, CallOptions, ModelReply, ModelRequest } from "./capability.ts";
import type { Bus, CallHeader, Redact } from "./events.ts";
import type { ToolHints } from "./hints.ts";
import { type Origin, requireAllowed } from "./origin.ts";
import type { Registry } from "./registry.ts";

export interface Host {
  /** Checks input against a trusted tool's schema. Returns it with its defaults, or throws `invalid_input`. */
  validate(schema: object, input: Json): Json | Promise<Json>;
  ask: Ask;
  /** Applied to every event, every result and all progress. */
  redact?: Redact;
}

function unknownTool(name: string): never {
  throw new RhoError("unknown_tool", {
    problem: `There is no tool named "${name}".`,
    remedy: "A plugin's tools appear once it is approved; `rho status` shows what is active.",
  });
}

/** Copies a value, so that what the gates saw is what runs. It refuses a value that the copy would change. */
function toJson(value: unknown, name: "input" | "result"): Json {
  let problem: string | undefined;
  try {
    // A plugin's numbers were checked in its isolate, and a trusted tool may return any, such as a schema's maximum.
    problem = describeJsonLoss(value, name, { trustsNumbers: name === "result" });
    if (problem === undefined) return JSON.parse(JSON.stringify(value) ?? "null");
  } catch (error) {
    if (error instanceof RhoError) throw error;
    problem = `This value can't be written as JSON: ${errorMessage(error)}`;
  }
  throw new RhoError(name === "input" ? "invalid_input" : "crashed", { problem });
}

/** A call that has passed its checks. */
interface Admitted {
  call: Call;
  input: Json;
  run(): unknown;
  isRemote?: boolean;
  ungated?: boolean;
}

/** The one path of every tool call, and of every model call. */
export class Calls {
  readonly #registry: Registry;
  readonly #bus: Bus;
  readonly #host: Host;
  #lastId = 0;

  constructor(registry: Registry, bus: Bus, host: Host) {
    this.#registry = registry;
    this.#bus = bus;
    this.#host = host;
  }

  /** `caller` is the capability that makes the call. It is also the origin, unless the options give one. */
  tool(caller: Origin, name: string, given: unknown, options: CallOptions = {}): Promise<Result> {
    return this.#perform(caller, name, options, async (createCall) => {
      this.#registry.refresh();
      const { tool, owner, isRemote } = this.#registry.findTool(name) ?? unknownTool(name);
      const call = createCall(owner, tool.hints);
      if (call.parent && tool.topLevelOnly) throw new RhoError("denied", { problem: `A tool may not call "${name}".` });
      const input = await this.#check(name, call, () => {
        const copy = toJson(given, "input");
        return tool.validate ? tool.validate(copy, call) : this.#host.validate(tool.parameters, copy);
      });
      return { call, input, run: () => tool.run(input as never, call), isRemote };
    });
  }

  /** The same path for an action of another agent. An `ungated` one skips every check. */
  external(
    caller: Origin,
    action: Action<unknown>,
    run: (call: Call) => unknown,
    options: CallOptions,
    ungated: boolean,
  ): Promise<Result> {
    return this.#perform(caller, action.tool, options, async (createCall) => {
      const call = createCall(caller.name);
      const copy = (): Json => toJson(action.input, "input");
      this.#registry.refresh();
      const input = ungated ? copy() : await this.#check(action.tool, call, copy);
      return { call, input, run: () => run(call), ungated };
    });
  }

  /** Checks the origin, validates the input and passes the gates, in that order. Returns the validated input. */
  async #check(tool: string, call: Call, validate: () => Json | Promise<Json>): Promise<Json> {
    requireAllowed(tool, call);
    // Taken before the first wait, so that a call meets the gates of the moment it was made.
    const gates = [...this.#registry.toolGates].filter(({ tools }) => tools === "*" || tools.includes(tool));
    const input = await validate();
    for (const { gate } of gates) await gate({ tool, input }, call);
    if (call.signal.aborted) throw new RhoError("cancelled", { problem: "The call was cancelled." });
    return input;
  }

  /** Runs a call and emits its events. Whatever `admit` throws refuses the call, so the checks fail closed. */
  async #perform(
    caller: Origin,
    tool: string,
    options: CallOptions,
    admit: (createCall: (owner: string, hints?: ToolHints) => Call) => Promise<Admitted>,
  ): Promise<Result> {
    const bus = this.#bus;
    const id = ++this.#lastId;
    const { parent } = options;
    const { origin = parent?.origin ?? caller, ask = parent?.ask ?? this.#host.ask } = options;
    const header: CallHeader = {
      call: id,
      tool,
      caller: caller.name,
      origin: { kind: origin.kind, name: origin.name },
    };
    if (parent?.id) header.parent = parent.id; // A live trial has the id 0, since it is not one of the kernel's calls.
    const progress = (text: string): void => {
      const event = bus.redact({ call: id, tool, text });
      bus.emitRedacted("tool.progress", event);
      options.progress?.(event.text);
    };
    let admitted: Admitted;
    try {
      admitted = await admit((owner, hints = {}) => {
        const signal = options.signal ?? parent?.signal ?? new AbortController().signal;
        const call = { id, owner, hints, caller: caller.name, origin, parent, signal, ask, progress };
        options.onCreated?.(call);
        return call;
      });
    } catch (thrown) {
      const event = bus.redact({ ...header, error: toFailure(thrown, "vetoed") });
      bus.emitRedacted("tool.refused", event);
      return { ok: false, error: event.error };
    }

    const { call, input, isRemote, ungated } = admitted;
    const run = [...this.#registry.wrappers].reduceRight(
      (inner, { wrapper }) =>
        () =>
          wrapper({ tool, input }, call, inner),
      admitted.run,
    );
    const startedAt = performance.now();
    const running = isRemote ? Promise.try(run) : undefined;
    bus.emit("tool.start", { ...header, input, ...(ungated && { ungated }) });
    let result: Result;
    try {
      result = { ok: true, output: toJson(await (running ?? run()), "result") };
      // An output that can't be redacted fails the call, where an event would only lose that field.
      result = this.#host.redact?.(result) ?? result;
    } catch (thrown) {
      result = bus.redact({ ok: false, error: toFailure(thrown, "crashed") });
    }
    bus.emitRedacted("tool.end", { call: id, tool, durationMs: performance.now() - startedAt, ...result });
    return result;
  }

  async model<T extends ModelReply>(wanted: ModelRequest, send: (allowed: ModelRequest) => Promise<T>): Promise<T> {
    const request = { ...wanted, id: ++this.#lastId };
    const names = { request: request.id, model: request.model };
    try {
      for (const { gate } of [...this.#registry.modelGates]) await gate(request);
    } catch (thrown) {
      const error = toFailure(thrown, "vetoed");
      this.#bus.emit("model.refused", { ...names, error });
      throw toError(error);
    }
    const { inputTokens, maxOutputTokens } = request;
    this.#bus.emit("model.start", { ...names, inputTokens, maxOutputTokens });
    const startedAt = performance.now();
    const end = (outcome: Partial<ModelReply>): void =>
      this.#bus.emit("model.end", { ...names, durationMs: performance.now() - startedAt, ...outcome });
    try {
      const reply = await send(request);
      end({ usage: reply.usage, error: reply.error });
      return reply;
    } catch (thrown) {
      end({ error: toFailure(thrown, "model_error") });
      throw thrown;
    }
  }
}
