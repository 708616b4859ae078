import { availableParallelism } from "node:os";
import { RhoError } from "../../kernel/errors.ts";
import type { Worker } from "./worker.ts";

export const POOL = {
  /** Top-level calls that run at once. Nested calls and their gates don't count, so they can't deadlock the pool. */
  calls: 24,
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

  /** Prefers a worker in which `key` is warm. */
  async acquire(name: string, key: string): Promise<Worker> {
    if (this.#closed) throw closed();
    const lane: Lane = this.#lanes.get(name) ?? { idle: new Map(), waiters: [], running: 0, starting: 0, movedAt: 0 };
    this.#lanes.set(name, lane);
    const idle = [...lane.idle.keys()].filter((worker) => worker.alive);
    const found = idle.findLast((worker) => worker.warm.has(key)) ?? idle.at(-1);
    if (found) {
      lane.idle.delete(found);
      return found;
    }
    if (lane.waiters.length === 0) lane.movedAt = performance.now();
    return new Promise((resolve, reject) => {
      lane.waiters.push({ resolve, reject });
      this.#grow(lane);
    });
  }

  release(name: string, worker: Worker): void {
    const lane = this.#lanes.get(name);
    for (const key of worker.warm) {
      if (worker.warm.size <= POOL.isolates) break;
      worker.evict(key);
    }
    worker.idleMb = worker.residentMb();
    if (worker.idleMb > POOL.idleMb || this.#closed) worker.kill();
    if (lane && worker.alive) this.#offer(lane, worker);
  }

  /** Disposes of a build's isolates in the workers that are idle. The others lose theirs in time. */
  forget(key: string): void {
    for (const { idle } of this.#lanes.values()) for (const worker of idle.keys()) worker.evict(key);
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
