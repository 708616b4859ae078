import { availableParallelism } from "node:os";
import { RhoError } from "../../kernel/errors.ts";
import { cancelled } from "./effects.ts";
import type { Worker } from "./worker.ts";

export const POOL = {
  /** Isolates that one worker keeps warm. */
  isolates: 256,
  /** A worker that holds more than this between calls is replaced. */
  idleMb: 448,
  idleMs: 60_000,
  /** How long a queue must stand still before it is worth another process. */
  stallMs: 25,
} as const;

interface Waiter {
  resolve(worker: Worker): void;
  reject(error: unknown): void;
}

/** Workers that may serve the same code. Lanes never share a worker. */
interface Lane {
  idle: Map<Worker, number>;
  waiters: Waiter[];
  running: number;
  starting: number;
  /** When the queue last moved. */
  movedAt: number;
  timer?: NodeJS.Timeout;
}

export const closed = (): RhoError => new RhoError("cancelled", { problem: "rho is closing." });

/** Hands out workers, starting one only when waiting for one would be slower. */
export class Pool implements AsyncDisposable {
  readonly #start: () => Promise<Worker>;
  readonly #lanes = new Map<string, Lane>();
  readonly #workers = new Set<Worker>();
  readonly #starts = new Set<Promise<void>>();
  readonly #cores = availableParallelism();
  #sweeper: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(start: () => Promise<Worker>) {
    this.#start = start;
  }

  /** Takes an idle worker, if there is one. It prefers one in which `key` is warm. */
  idle(name: string, key: string): Worker | undefined {
    const idle = this.#lanes.get(name)?.idle;
    let found: Worker | undefined;
    for (const worker of idle?.keys() ?? []) {
      if (worker.alive && (worker.warm.has(key) || !found?.warm.has(key))) found = worker;
    }
    if (found) idle?.delete(found);
    return found;
  }

  /** Waits for the next worker to be released or started. */
  async next(name: string, signal?: AbortSignal): Promise<Worker> {
    if (this.#closed) throw closed();
    if (signal?.aborted) throw cancelled();
    const lane: Lane = this.#lanes.get(name) ?? { idle: new Map(), waiters: [], running: 0, starting: 0, movedAt: 0 };
    this.#lanes.set(name, lane);
    if (lane.waiters.length === 0) lane.movedAt = performance.now();
    const waiter = Promise.withResolvers<Worker>();
    const giveUp = (): void => {
      lane.waiters = lane.waiters.filter((other) => other !== waiter);
      waiter.reject(cancelled());
    };
    lane.waiters.push(waiter);
    signal?.addEventListener("abort", giveUp);
    this.#grow(lane);
    try {
      return await waiter.promise;
    } finally {
      signal?.removeEventListener("abort", giveUp);
    }
  }

  release(name: string, worker: Worker): void {
    const lane = this.#lanes.get(name);
    worker.tidy(POOL.isolates);
    if (worker.idleMb > POOL.idleMb || this.#closed) worker.kill();
    if (lane && worker.alive) this.#offer(lane, worker);
  }

  /** Disposes of a build's isolates: at once in idle workers, and in the others when their call has ended. */
  forget(key: string): void {
    for (const worker of this.#workers) worker.unwanted.add(key);
    for (const { idle } of this.#lanes.values()) for (const worker of idle.keys()) worker.tidy(POOL.isolates);
  }

  #offer(lane: Lane, worker: Worker): void {
    const waiter = lane.waiters.shift();
    if (waiter) {
      lane.movedAt = performance.now();
      waiter.resolve(worker);
      return;
    }
    lane.idle.set(worker, performance.now());
    this.#sweeper ??= setTimeout(() => this.#sweep(), POOL.idleMs).unref();
  }

  #sweep(): void {
    this.#sweeper = undefined;
    for (const { idle } of this.#lanes.values()) {
      for (const [worker, since] of idle) {
        if (performance.now() - since >= POOL.idleMs / 2) worker.kill();
        else this.#sweeper ??= setTimeout(() => this.#sweep(), POOL.idleMs).unref();
      }
    }
  }

  #grow(lane: Lane): void {
    clearTimeout(lane.timer);
    if (this.#closed) return;
    const wanted = (): boolean => lane.waiters.length > lane.starting && lane.starting < this.#cores;
    const stalled = performance.now() - lane.movedAt >= POOL.stallMs;
    while (wanted() && (stalled || lane.running + lane.starting < this.#cores)) {
      const start = this.#add(lane).finally(() => this.#starts.delete(start));
      this.#starts.add(start);
    }
    if (lane.waiters.length > 0) lane.timer = setTimeout(() => this.#grow(lane), POOL.stallMs / 2);
  }

  async #add(lane: Lane): Promise<void> {
    lane.starting++;
    try {
      const worker = await this.#start();
      lane.running++;
      this.#workers.add(worker);
      void worker.exited.then(() => {
        lane.running--;
        lane.idle.delete(worker);
        this.#workers.delete(worker);
      });
      this.#offer(lane, worker);
    } catch (error) {
      lane.waiters.shift()?.reject(error);
    } finally {
      lane.starting--;
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#closed = true;
    for (const lane of this.#lanes.values()) {
      clearTimeout(lane.timer);
      for (const waiter of lane.waiters.splice(0)) waiter.reject(closed());
    }
    await Promise.all(this.#starts);
    clearTimeout(this.#sweeper);
    for (const worker of this.#workers) worker.kill();
    await Promise.all([...this.#workers].map((worker) => worker.exited));
  }
}
