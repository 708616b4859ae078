import { formatBytes, MB } from "../../../base/bytes.ts";
import type { NativeSignal } from "../../native.ts";
import { requireStackRoom } from "../stack.ts";
import type { NativeContext } from "./module.ts";
import { NATIVE_MODULES } from "./modules.ts";
import { toCopyable, toFailure } from "./results.ts";

type Functions = Map<unknown, (...args: unknown[]) => unknown>;

const sizeOf = (value: unknown): number =>
  typeof value === "string" ? value.length : ArrayBuffer.isView(value) ? value.byteLength : 0;

/**
 * One isolate's calls to native code. They run in the worker process, so the host's SIGKILL bounds their time and
 * memory as it does the guest's own.
 */
export class NativeCalls {
  readonly #modules = new Map<unknown, Functions>();
  /** The outcomes of the promises that the guest awaits, oldest first. None of them rejects. */
  readonly #pending = new Map<number, Promise<unknown>>();
  readonly #disposers: (() => void)[] = [];
  readonly #retireChecks: (() => boolean)[] = [];
  readonly #context: NativeContext;
  #lastId = 0;

  constructor(memoryMb: number, callGuest: NativeContext["callGuest"], readHeap: NativeContext["readHeap"]) {
    this.#context = {
      memoryBytes: memoryMb * MB,
      callGuest,
      readHeap,
      onDispose: (free) => void this.#disposers.push(free),
      retireWhen: (isHeavy) => void this.#retireChecks.push(isHeavy),
    };
  }

  get hasPending(): boolean {
    return this.#pending.size > 0;
  }

  get isHeavy(): boolean {
    return this.#retireChecks.some((isHeavy) => isHeavy());
  }

  // Boundary: guest -> worker. The plugin picks the names, so only a listed module's own functions are found.
  call(module: unknown, name: unknown, args: unknown[]): unknown {
    try {
      const run = (this.#modules.get(module) ?? this.#load(module)).get(name);
      if (!run) throw new TypeError("There is no such native function.");
      for (const arg of args) this.#requireFits(arg);
      const result = run(...args);
      return result instanceof Promise ? this.#track(result) : this.#toResult(result);
    } catch (thrown) {
      return toFailure(thrown);
    }
  }

  /** Waits for the oldest promise, so that the guest sees outcomes in the same order on every run. */
  async takeOutcome(): Promise<[id: number, outcome: unknown]> {
    const [id, promise] = this.#pending.entries().next().value ?? [0];
    const outcome = await promise;
    this.#pending.delete(id);
    return [id, outcome];
  }

  dispose(): void {
    for (const free of this.#disposers.splice(0)) free();
    this.#modules.clear();
  }

  #load(module: unknown): Functions {
    const load = typeof module === "string" && Object.hasOwn(NATIVE_MODULES, module) && NATIVE_MODULES[module];
    if (!load) throw new TypeError("There is no such native module.");
    requireStackRoom(); // A module that overflowed the stack as it loaded would stay broken for every plugin.
    const functions = new Map(Object.entries(load()(this.#context))) as Functions;
    this.#modules.set(module, functions);
    return functions;
  }

  #track(promise: Promise<unknown>): NativeSignal {
    this.#pending.set(++this.#lastId, promise.then((result) => this.#toResult(result)).catch(toFailure));
    return { nativePromise: this.#lastId };
  }

  #toResult(result: unknown): unknown {
    this.#requireFits(result);
    return toCopyable(result);
  }

  #requireFits(value: unknown): void {
    const { memoryBytes } = this.#context;
    if (sizeOf(value) <= memoryBytes) return;
    const message = `This data is larger than the plugin's ${formatBytes(memoryBytes)} of memory. Work on it in parts, or raise limits.memoryMb.`;
    throw Object.assign(new RangeError(message), { code: "too_large" });
  }
}
