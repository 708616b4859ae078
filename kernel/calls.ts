import { denied, errorMessage, type Result, RhoError, toError, toFailure } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import { describeJsonLoss } from "../base/json-loss.ts";
import type { Action, Ask, Call, CallOptions, Context, ModelReply, ModelRequest, Tool } from "./capability.ts";
import type { Bus, CallHeader } from "./events.ts";
import { type Origin, requireAllowed } from "./origin.ts";
import type { Registry } from "./registry.ts";

export interface Host {
  /** Checks input against a trusted tool's schema. Returns it with its defaults, or throws `invalid_input`. */
  validate(schema: object, input: Json): Json | Promise<Json>;
  ask: Ask;
  /** Removes secrets from every event, result and progress message. */
  redact?: Context["redact"];
  unfinishedSecretAt?: Context["unfinishedSecretAt"];
}

function unknownTool(name: string): never {
  throw new RhoError("unknown_tool", {
    problem: `There is no tool named "${name}".`,
    remedy: "A plugin's tools appear once it is approved; `rho status` shows what is active.",
  });
}

/** Copies a value, so that the tool gets what the gates saw. Refuses a value that JSON would change. */
function toJson(value: unknown, name: "input" | "result"): Json {
  let problem: string | undefined;
  try {
    // Skips the number check for results: a plugin's isolate has done it, and rho's own tools may return any number.
    problem = describeJsonLoss(value, name, { trustsNumbers: name === "result" });
    if (problem === undefined) return JSON.parse(JSON.stringify(value) ?? "null");
  } catch (error) {
    if (error instanceof RhoError) throw error;
    problem = `This value can't be written as JSON: ${errorMessage(error)}`;
  }
  throw new RhoError(name === "input" ? "invalid_input" : "crashed", { problem });
}

/** What a call runs: a registered tool, or an action of an outside agent such as Claude Code. */
interface Callee {
  owner: string;
  tool: Omit<Tool<never>, "name" | "description">;
  isRemote?: boolean;
  ungated?: boolean;
}

/** Every tool call and every model call goes through this class. */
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

  /** Calls a tool. `caller` is the capability that makes the call, and the origin unless `options` give another. */
  tool(caller: Origin, name: string, input: unknown, options: CallOptions = {}): Promise<Result> {
    const find = (): Callee => this.#registry.findTool(name) ?? unknownTool(name);
    return this.#perform(caller, { tool: name, input }, options, find);
  }

  /** Treats an outside agent's action as a tool call. An `ungated` one emits its events but skips every check. */
  external(
    caller: Origin,
    action: Action<unknown>,
    run: (call: Call) => unknown,
    options: CallOptions,
    ungated: boolean,
  ): Promise<Result> {
    const tool: Callee["tool"] = { parameters: {}, validate: (input) => input, run: (_, call) => run(call) };
    return this.#perform(caller, action, options, () => ({ owner: caller.name, tool, ungated }));
  }

  /** Checks the origin, validates the input and passes the gates, in that order. Returns the validated input. */
  async #check(name: string, { tool }: Callee, given: unknown, call: Call): Promise<Json> {
    if (call.parent && tool.topLevelOnly) throw denied(`A tool may not call "${name}".`);
    requireAllowed(name, call);
    // The list is copied before the first await, so that only the gates that existed when the call was made apply.
    const gates = [...this.#registry.toolGates].filter(({ tools }) => tools === "*" || tools.includes(name));
    const copy = toJson(given, "input");
    const input = await (tool.validate ? tool.validate(copy, call) : this.#host.validate(tool.parameters, copy));
    for (const { gate } of gates) await gate({ tool: name, input }, call);
    if (call.signal.aborted) throw new RhoError("cancelled", { problem: "The call was cancelled." });
    return input;
  }

  /** Runs a call and emits its events. Anything thrown before the run refuses the call, so the checks fail closed. */
  async #perform(caller: Origin, action: Action<unknown>, options: CallOptions, find: () => Callee): Promise<Result> {
    const { tool } = action;
    const bus = this.#bus;
    const id = ++this.#lastId;
    const { parent } = options;
    const { origin = parent?.origin ?? caller, ask = parent?.ask ?? this.#host.ask } = options;
    const { kind, name } = origin;
    const header: CallHeader = { call: id, tool, caller: caller.name, origin: { kind, name } };
    if (parent?.id) header.parent = parent.id; // A plugin on trial calls with id 0, which no event has.
    const progress = (text: string): void => {
      const event = bus.redact({ call: id, tool, text });
      bus.emitRedacted("tool.progress", event);
      options.progress?.(event.text);
    };
    let callee: Callee;
    let call: Call;
    let input: Json;
    try {
      this.#registry.refresh();
      callee = find();
      const { owner, ungated } = callee;
      const signal = options.signal ?? parent?.signal ?? new AbortController().signal;
      call = { id, owner, hints: callee.tool.hints ?? {}, caller: caller.name, origin, parent, signal, ask, progress };
      options.onCreated?.(call);
      input = ungated ? toJson(action.input, "input") : await this.#check(tool, callee, action.input, call);
    } catch (thrown) {
      const event = bus.redact({ ...header, error: toFailure(thrown, "vetoed") });
      bus.emitRedacted("tool.refused", event);
      return { ok: false, error: event.error };
    }

    const { isRemote, ungated } = callee;
    const run = [...this.#registry.wrappers].reduceRight(
      (inner, { wrapper }) =>
        () =>
          wrapper({ tool, input }, call, inner),
      (): unknown => callee.tool.run(input as never, call),
    );
    const startedAt = performance.now();
    const running = isRemote ? Promise.try(run) : undefined;
    bus.emit("tool.start", { ...header, input, ...(ungated && { ungated }) });
    let result: Result;
    try {
      result = { ok: true, output: toJson(await (running ?? run()), "result") };
      // Not `bus.redact`, which would replace an unredactable output with a placeholder: the call must fail instead.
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
