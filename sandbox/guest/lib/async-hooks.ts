import { loop } from "../timers.ts";
import { trackPromises } from "./async-hooks/promises.ts";

// node:async_hooks. `loop.context` maps each AsyncLocalStorage to its store. Entering a store makes a new map.

type Fn = (this: unknown, ...args: unknown[]) => unknown;
type Context = ReadonlyMap<AsyncLocalStorage, unknown> | undefined;

const loadErrors = (): typeof import("./unavailable.ts") => require("./unavailable.ts");
const validators = (): Record<"validateString" | "validateFunction", (value: unknown, name: string) => void> =>
  require("node/internal/validators");

function runIn(context: unknown, work: Fn, self: unknown, args: unknown[]): unknown {
  const outer = loop.context;
  loop.context = context;
  try {
    return Reflect.apply(work, self, args);
  } finally {
    loop.context = outer;
  }
}

const TOP_LEVEL = {};
let lastAsyncId = 1;
/** The resource whose `runInAsyncScope` is running. No other callback has an async id. */
let running: AsyncResource | undefined;

export class AsyncResource {
  readonly #context = loop.context;
  readonly #id = ++lastAsyncId;
  readonly #triggerId: number;

  constructor(type: string, options?: number | { triggerAsyncId?: number }) {
    if (typeof type !== "string") validators().validateString(type, "type");
    this.#triggerId = (typeof options === "number" ? options : options?.triggerAsyncId) ?? executionAsyncId();
  }

  runInAsyncScope(work: Fn, self?: unknown, ...args: unknown[]): unknown {
    const outer = running;
    running = this;
    try {
      return runIn(this.#context, work, self, args);
    } finally {
      running = outer;
    }
  }

  bind(work: Fn, self?: unknown): Fn {
    if (typeof work !== "function") validators().validateFunction(work, "fn");
    const resource = this;
    function bound(this: unknown, ...args: unknown[]): unknown {
      return resource.runInAsyncScope(work, self ?? this, ...args);
    }
    return Object.defineProperty(bound, "length", { value: work.length });
  }

  static bind(work: Fn, type?: string, self?: unknown): Fn {
    return new AsyncResource(type ?? "bound-anonymous-fn").bind(work, self);
  }

  emitDestroy(): this {
    return this;
  }

  asyncId(): number {
    return this.#id;
  }

  triggerAsyncId(): number {
    return this.#triggerId;
  }
}

export class AsyncLocalStorage<Store = unknown> {
  readonly #defaultValue: Store | undefined;
  readonly #name: string;

  constructor({ defaultValue, name = "" }: { defaultValue?: Store; name?: string } = {}) {
    this.#defaultValue = defaultValue;
    this.#name = `${name}`;
  }

  get name(): string {
    return this.#name;
  }

  static bind(work: Fn): Fn {
    return AsyncResource.bind(work);
  }

  static snapshot(): Fn {
    return AsyncResource.bind((work, ...args) => (work as Fn)(...args));
  }

  #with(store: Store | undefined): Context {
    trackPromises();
    return new Map(loop.context as Context).set(this, store);
  }

  getStore(): Store | undefined {
    const context = loop.context as Context;
    return context?.has(this) ? (context.get(this) as Store) : this.#defaultValue;
  }

  run(store: Store | undefined, work: Fn, ...args: unknown[]): unknown {
    return runIn(this.#with(store), work, null, args);
  }

  exit(work: Fn, ...args: unknown[]): unknown {
    return this.run(undefined, work, ...args);
  }

  enterWith(store: Store | undefined): void {
    loop.context = this.#with(store);
  }

  disable(): void {
    (loop.context as Map<AsyncLocalStorage, unknown> | undefined)?.delete(this);
  }
}

export const executionAsyncId = (): number => running?.asyncId() ?? 0;
export const triggerAsyncId = (): number => running?.triggerAsyncId() ?? 0;
export const executionAsyncResource = (): object => running ?? TOP_LEVEL;
export const asyncWrapProviders: object = Object.freeze({ NONE: 0 });

/** Packages create hooks as they load, so only enabling one throws. */
export const createHook = (): object => ({
  enable: loadErrors().refuse("async_hooks", "createHook"),
  disable(): object {
    return this;
  },
});
