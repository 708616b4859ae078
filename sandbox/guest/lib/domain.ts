import EventEmitter from "node:events";
import { loop } from "../timers.ts";
import { AsyncLocalStorage } from "./async-hooks.ts";

// node:domain, over AsyncLocalStorage. Node's own needs `async_hooks.createHook`.

type Fn = (this: unknown, ...args: unknown[]) => unknown;

const activeDomain = new AsyncLocalStorage<Domain>();
/** By the time that an error from `run` is uncaught, its domain is no longer active. */
let lastThrown: { error: unknown; domain: Domain } | undefined;

class Domain extends EventEmitter {
  readonly members: EventEmitter[] = [];
  readonly #forward = (error: unknown): boolean => this.emit("error", error);
  #outer: Domain | undefined;

  run(work: Fn, ...args: unknown[]): unknown {
    return this.bind(work).apply(this, args);
  }

  bind(work: Fn): Fn {
    const domain = this;
    return function (...args) {
      try {
        return activeDomain.run(domain, () => work.apply(this, args));
      } catch (error) {
        if (!lastThrown || lastThrown.error !== error) lastThrown = { error, domain };
        throw error;
      }
    };
  }

  intercept(work: Fn): Fn {
    const forward = this.#forward;
    return this.bind(function (error, ...args) {
      return error instanceof Error ? void forward(error) : work.apply(this, args);
    });
  }

  add(emitter: EventEmitter): void {
    if (this.members.includes(emitter)) return;
    this.members.push(emitter);
    emitter.on?.("error", this.#forward);
  }

  remove(emitter: EventEmitter): void {
    if (this.members.includes(emitter)) this.members.splice(this.members.indexOf(emitter), 1);
    emitter.off?.("error", this.#forward);
  }

  enter(): void {
    this.#outer = activeDomain.getStore();
    activeDomain.enterWith(this);
  }

  exit(): void {
    if (activeDomain.getStore() === this) activeDomain.enterWith(this.#outer);
  }
}

const getActive = (): Domain | null => activeDomain.getStore() ?? null;
// `process` is loaded first, so that a domain gets an error before its listeners do.
Object.defineProperty(process, "domain", {
  configurable: true,
  enumerable: true,
  get: getActive,
  set: () => undefined,
});
const { onUncaught } = loop;
loop.onUncaught = (error) => {
  const domain = lastThrown && lastThrown.error === error ? lastThrown.domain : getActive();
  lastThrown = undefined;
  try {
    if (domain) activeDomain.exit(() => domain.emit("error", error));
    else onUncaught(error);
  } catch (unhandled) {
    onUncaught(unhandled);
  }
};

const create = (): Domain => new Domain();

export default {
  Domain,
  create,
  createDomain: create,
  get active(): Domain | null {
    return getActive();
  },
};
