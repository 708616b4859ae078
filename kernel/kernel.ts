import { Calls, type Host } from "./calls.ts";
import type { Capability, Context, Runtime, Tool } from "./capability.ts";
import { Bus, type Event, type EventType } from "./events.ts";
import type { Origin } from "./origin.ts";
import { Registry } from "./registry.ts";
import { Scope } from "./scope.ts";

/** An event stream and registries. It does nothing until a capability is loaded. */
export class Kernel implements AsyncDisposable {
  readonly #bus: Bus;
  readonly #registry = new Registry();
  readonly #root = new Scope();
  readonly #calls: Calls;
  readonly #secrets: Pick<Context, "redact" | "unfinishedSecretAt">;

  constructor(host: Host) {
    const { redact = (value) => value, unfinishedSecretAt = (text) => text.length } = host;
    this.#secrets = { redact, unfinishedSecretAt };
    this.#bus = new Bus(redact);
    this.#calls = new Calls(this.#registry, this.#bus, host);
  }

  /** The newest runtime, which receives the prompts. */
  get runtime(): Runtime | undefined {
    return [...this.#registry.runtimes.values()].at(-1);
  }

  /** Disposing the result unloads the capability. A `setup` that throws leaves nothing registered. */
  async load(capability: Capability): Promise<AsyncDisposable> {
    const ctx = this.context(capability.name);
    try {
      await capability.setup(ctx);
    } catch (error) {
      await ctx[Symbol.asyncDispose]();
      throw error;
    }
    return ctx;
  }

  /** A context for code that is not loaded as a capability. `kind` is the origin of the calls made through it. */
  context(owner: string, kind: Origin["kind"] = "capability"): Context & AsyncDisposable {
    return this.#createContext({ kind, name: owner }, this.#root);
  }

  #createContext(caller: Origin, parent: Scope): Context & AsyncDisposable {
    const owner = caller.name;
    const scope = parent.child();
    const registry = this.#registry;
    return {
      tool: (tool) => scope.own(registry.addTool({ owner, tool: tool as Tool<never> })),
      fallbackTool: (tool) => scope.own(registry.add(registry.fallbackTools, { owner, tool: tool as Tool<never> })),
      remoteTools: (source) => scope.own(registry.add(registry.remoteTools, { source })),
      gate: (tools, gate) => scope.own(registry.add(registry.toolGates, { tools, gate })),
      wrap: (wrapper) => scope.own(registry.add(registry.wrappers, { wrapper })),
      gateModel: (gate) => scope.own(registry.add(registry.modelGates, { gate })),
      on: (type: EventType | "*", listener: (event: never) => unknown) =>
        scope.own(this.#bus.subscribe({ owner, type, listener: listener as (event: Event) => unknown })),
      runtime: (runtime) => scope.own(registry.addRuntime(runtime)),
      refresh: (refresh) => scope.own(registry.add(registry.refreshers, { refresh })),
      defer: (cleanUp) => void scope.own(cleanUp),
      scope: (name) => this.#createContext({ kind: "capability", name }, scope),

      emit: (type, data) => this.#bus.emit(type, data),
      tools: () => {
        registry.refresh();
        return registry.listTools().map(({ owner, tool: { name, description, parameters, hints } }) => ({
          name,
          description,
          parameters,
          owner,
          ...(hints && { hints }),
        }));
      },
      runtimes: () => [...registry.runtimes.values()],
      call: (tool, input, options) => this.#calls.tool(caller, tool, input, options),
      external: {
        call: (action, run, options) => this.#calls.external(caller, action, run, options, false),
        record: (action, run, options) => this.#calls.external(caller, action, run, options, true),
      },
      callModel: (request, send) => this.#calls.model(request, send),
      ...this.#secrets,
      [Symbol.asyncDispose]: () => scope[Symbol.asyncDispose](),
    };
  }

  /** Unloads every capability, newest first. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.#root[Symbol.asyncDispose]();
  }
}
