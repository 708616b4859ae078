import { markExpected } from "../../bridge.ts";
import { setTimeout } from "../../timers.ts";
import { codedError, invalidType, requireInteger } from "../shared/errors.ts";
import { labelClass, pick } from "../shared/inspectable.ts";
import { Event, EventTarget } from "./events.ts";
import { DOMException } from "./exception.ts";

const INTERNAL = Symbol();
let abort: (signal: AbortSignal, reason: unknown) => void;

export class AbortSignal extends EventTarget {
  #reason: unknown;
  #onabort: ((event: Event) => void) | null = null;
  /** The signals that `AbortSignal.any` derived from this one. They abort even if a listener stops the event. */
  #dependents: AbortSignal[] = [];
  readonly #callOnabort = (event: Event): void => this.#onabort?.call(this, event);

  static {
    abort = (signal, reason) => {
      if (signal.aborted) return;
      signal.#reason =
        reason === undefined ? markExpected(new DOMException("This operation was aborted", "AbortError")) : reason;
      signal.dispatchEvent(new Event("abort"));
      for (const dependent of signal.#dependents.splice(0)) abort(dependent, signal.#reason);
    };
  }

  constructor(key?: symbol) {
    if (key !== INTERNAL) throw codedError(TypeError, "ERR_ILLEGAL_CONSTRUCTOR", "Illegal constructor");
    super();
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal(INTERNAL);
    abort(signal, reason);
    return signal;
  }

  static timeout(delayMs: number): AbortSignal {
    const signal = new AbortSignal(INTERNAL);
    // The error is created now, so that its stack leads to the plugin's line.
    const reason = markExpected(new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    setTimeout(() => abort(signal, reason), requireInteger("delay", delayMs, 0, 2 ** 32 - 1));
    return signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const sources = [...signals];
    for (const [index, source] of sources.entries()) {
      if (!(source instanceof AbortSignal))
        throw invalidType(`signals[${index}]`, "an instance of AbortSignal", source);
    }
    const aborted = sources.find((source) => source.aborted);
    if (aborted) return AbortSignal.abort(aborted.reason);
    const signal = new AbortSignal(INTERNAL);
    for (const source of sources) source.#dependents.push(signal);
    return signal;
  }

  get aborted(): boolean {
    return this.#reason !== undefined;
  }

  get reason(): unknown {
    return this.#reason;
  }

  get onabort(): ((event: Event) => void) | null {
    return this.#onabort;
  }

  set onabort(handler: ((event: Event) => void) | null) {
    this.#onabort = handler;
    this.addEventListener("abort", this.#callOnabort);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.#reason;
  }
}

export class AbortController {
  readonly #signal = new AbortSignal(INTERNAL);

  get signal(): AbortSignal {
    return this.#signal;
  }

  abort(reason?: unknown): void {
    abort(this.#signal, reason);
  }
}

labelClass(AbortSignal, (signal) => pick(signal, "aborted"));
labelClass(AbortController, (controller) => pick(controller, "signal"));
