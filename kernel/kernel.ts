import { Calls, type Host } from "./calls.ts";
import type { Capability, Context, Runtime, Tool } from "./capability.ts";
import { Bus, type Event, type EventType } from "./events.ts";
import { Registry } from "./registry.ts";
import { Scope } from "./scope.ts";

/** An event stream and registries. It does nothing until a capability is loaded. */
export class Kernel implements AsyncDisposable {
  readonly #bus = new Bus();
  readonly #registry = new Registry();
  readonly #root = new Scope();
  readonly #calls: Calls;

  constructor(host: Host) {
    this.#calls = new Calls(this.#registry, this.#bus, host);
  }

  /** The one that prompts go to. */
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

  context(owner: string, parent: Scope = this.#root): Context & AsyncDisposable {
    const scope = parent.child();
    const registry = this.#registry;
    return {
      tool: (tool) => scope.own(registry.addTool({ owner, tool: tool as Tool<never> })),
      gate: (tools, gate) => scope.own(registry.add(registry.toolGates, { tools, gate })),
      wrap: (wrapper) => scope.own(registry.add(registry.wrappers, { wrapper })),
      gateModel: (gate) => scope.own(registry.add(registry.modelGates, { gate })),
      on: (type: EventType | "*", listener: (event: never) => unknown) =>
        scope.own(this.#bus.subscribe({ owner, type, listener: listener as (event: Event) => unknown })),
      runtime: (runtime) => scope.own(registry.addRuntime(runtime)),
      refresh: (refresh) => scope.own(registry.add(registry.refreshers, { refresh })),
      defer: (cleanUp) => void scope.own(cleanUp),
      scope: (name) => this.context(name, scope),

      emit: (type, data) => this.#bus.emit(type, data),
      tools: () => {
        registry.refresh();
        return registry.tools().map(({ owner, tool: { name, description, parameters, hints } }) => ({
          name,
          description,
          parameters,
          owner,
          ...(hints && { hints }),
        }));
      },
      runtimes: () => [...registry.runtimes.values()],
      call: (tool, input, options) => this.#calls.tool(owner, tool, input, options),
      callModel: (request, send) => this.#calls.model(request, send),
      [Symbol.asyncDispose]: () => scope[Symbol.asyncDispose](),
    };
  }

  /** Unloads every capability, newest first. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.#root[Symbol.asyncDispose]();
  }
}
