import { errorMessage, type Result, RhoError, toError, toFailure } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import { describeJsonLoss } from "../base/json-loss.ts";
import type { Ask, Call, CallOptions, ModelReply, ModelRequest } from "./capability.ts";
import type { Bus } from "./events.ts";
import type { Registry } from "./registry.ts";

export interface Host {
  /** Checks input against a trusted tool's schema. Returns it with its defaults, or throws `invalid_input`. */
  validate(schema: object, input: Json): Json | Promise<Json>;
  ask: Ask;
  /** Takes secrets out of whatever a tool hands back. */
  redact?(result: Result): Result;
}

const cancelled = (): RhoError => new RhoError("cancelled", { problem: "The call was cancelled." });

/** A private copy, so that what the gates saw is what runs. A value that the copy would change is refused. */
function toJson(value: unknown, name: "input" | "result"): Json {
  let problem: string | undefined;
  try {
    // A plugin's numbers were judged in its isolate, and a trusted tool may quote any, such as a schema's maximum.
    problem = describeJsonLoss(value, name, { trustsNumbers: name === "result" });
    if (problem === undefined) return JSON.parse(JSON.stringify(value) ?? "null");
  } catch (error) {
    if (error instanceof RhoError) throw error;
    problem = `This value can't be written as JSON: ${errorMessage(error)}`;
  }
  throw new RhoError(name === "input" ? "invalid_input" : "crashed", { problem });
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

  async tool(caller: string, name: string, untrusted: unknown, options: CallOptions = {}): Promise<Result> {
    const id = ++this.#lastId;
    let run: () => unknown;
    try {
      run = await this.#admit(id, caller, name, untrusted, options);
    } catch (thrown) {
      const refusal = this.#redact({ ok: false, error: toFailure(thrown, "vetoed") });
      if (!refusal.ok) this.#bus.emit("tool.refused", { call: id, tool: name, caller, error: refusal.error });
      return refusal;
    }
    const startedAt = performance.now();
    let result: Result;
    try {
      result = { ok: true, output: toJson(await run(), "result") };
    } catch (thrown) {
      result = { ok: false, error: toFailure(thrown, "crashed") };
    }
    result = this.#redact(result);
    this.#bus.emit("tool.end", { call: id, tool: name, durationMs: performance.now() - startedAt, ...result });
    return result;
  }

  #redact(result: Result): Result {
    return this.#host.redact?.(result) ?? result;
  }

  /** Validates and passes the gates. Whatever throws in here refuses the call: the chain fails closed. */
  async #admit(id: number, caller: string, name: string, given: unknown, options: CallOptions): Promise<() => unknown> {
    this.#registry.refresh(name);
    const found = options.standIn ? { tool: options.standIn, owner: caller } : this.#registry.tool(name);
    if (!found) {
      throw new RhoError("unknown_tool", {
        problem: `There is no tool named "${name}".`,
        remedy: "A plugin's tools appear once it is approved; `rho status` shows what is active.",
      });
    }
    const { tool, owner } = found;
    const { parent, signal = new AbortController().signal, ask = this.#host.ask } = options;
    if (parent && tool.topLevelOnly) throw new RhoError("denied", { problem: `A tool may not call "${name}".` });
    const progress = (text: string): void => {
      this.#bus.emit("tool.progress", { call: id, tool: name, text });
      options.progress?.(text);
    };
    const call: Call = { id, owner, caller, parent, signal, ask, progress };
    // Taken with the tool, so that a call meets the gates of the moment it was made.
    const gates = [...this.#registry.toolGates].filter(({ tools }) => tools === "*" || tools.includes(name));

    const copy = toJson(given, "input");
    const input = await (tool.validate ? tool.validate(copy, call) : this.#host.validate(tool.parameters, copy));
    const ungated = options.standIn && options.ungated;
    for (const { gate } of ungated ? [] : gates) await gate({ tool: name, input }, call);
    if (signal.aborted) throw cancelled();
    const run = [...this.#registry.wrappers].reduceRight(
      (inner, { wrapper }) =>
        () =>
          wrapper({ tool: name, input }, call, inner),
      (): unknown => tool.run(input as never, call),
    );
    return () => {
      const running = tool.remote ? Promise.try(run) : undefined;
      this.#bus.emit("tool.start", { call: id, tool: name, caller, input, ...(ungated && { ungated }) });
      return running ?? run();
    };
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
