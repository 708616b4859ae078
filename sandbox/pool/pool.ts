import { availableParallelism } from "node:os";
import { cancelled } from "../../base/abort.ts";
import type { RhoError } from "../../base/errors.ts";
import type { Region } from "../protocol.ts";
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

/** What a job asks of the pool. */
export interface Need {
  lane: string;
  /** The same for all jobs of one lane. */
  region: Region;
  /** Its isolate. A worker in which that is warm is preferred. */
  key: string;
  /** The tool, gate or subscriber that it runs. Workers are shared out fairly among these. */
  user: string;
}

interface Waiter extends Need {
  resolve(worker: Worker): void;
  reject(error: unknown): void;
}

/** Workers that may serve the same code. Lanes never share a worker. */
interface Lane {
  region: Region;
  idle: Map<Worker, number>;
  waiters: Waiter[];
  /** How many workers each user has. */
  held: Map<string, number>;
  running: number;
  starting: number;
  /** When the queue last moved. */
  movedAt: number;
  timer?: NodeJS.Timeout;
}

export const closed = (): RhoError => cancelled("rho is closing.");

/** Hands out workers, starting one only when waiting for one would be slower. */
export class Pool implements AsyncDisposable {
  readonly #start: (region: Region) => Promise<Worker>;
  readonly #lanes = new Map<string, Lane>();
  readonly #workers = new Set<Worker>();
  readonly #starts = new Set<Promise<void>>();
  readonly #cores = availableParallelism();
  #sweeper: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(start: (region: Region) => Promise<Worker>) {
    this.#start = start;
  }

  #lane({ lane: name, region }: Need): Lane {
    let lane = this.#lanes.get(name);
    if (!lane) {
      lane = { region, idle: new Map(), waiters: [], held: new Map(), running: 0, starting: 0, movedAt: 0 };
      this.#lanes.set(name, lane);
    }
    return lane;
  }

  /** Takes an idle worker, if there is one. A user that has one for each core leaves the last to the others. */
  idle(need: Need): Worker | undefined {
    const { key, user } = need;
    const { idle, held } = this.#lane(need);
    const has = held.get(user) ?? 0;
    if (has >= this.#cores && idle.size < 2) return undefined;
    let found: Worker | undefined;
    for (const worker of idle.keys()) {
      if (worker.alive && (worker.warm.has(key) || !found?.warm.has(key))) found = worker;
    }
    if (!found) return undefined;
    idle.delete(found);
    held.set(user, has + 1);
    return found;
  }

  /** Waits for a worker to be released or started. */
  async next(need: Need, signal?: AbortSignal): Promise<Worker> {
    if (this.#closed) throw closed();
    if (signal?.aborted) throw cancelled();
    const lane = this.#lane(need);
    if (lane.waiters.length === 0) lane.movedAt = performance.now();
    const waiter = { ...need, ...Promise.withResolvers<Worker>() };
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

  release(need: Need, worker: Worker): void {
    const { user } = need;
    const lane = this.#lane(need);
    const left = (lane.held.get(user) ?? 0) - 1;
    if (left > 0) lane.held.set(user, left);
    else lane.held.delete(user);
    worker.tidy(POOL.isolates);
    if (worker.idleMb > POOL.idleMb || this.#closed) worker.kill();
    this.#offer(lane, worker);
  }

  /** Disposes of a build's isolates: at once in idle workers, and in the others when their call has ended. */
  forget(key: string): void {
    for (const worker of this.#workers) worker.unwanted.add(key);
    for (const { idle } of this.#lanes.values()) for (const worker of idle.keys()) worker.tidy(POOL.isolates);
  }

  /** Whoever has the fewest workers is served first, and among those the earliest. */
  #offer(lane: Lane, worker: Worker): void {
    if (worker.alive) lane.idle.set(worker, performance.now());
    this.#sweeper ??= setTimeout(() => this.#sweep(), POOL.idleMs).unref();
    const has = ({ user }: Waiter): number => lane.held.get(user) ?? 0;
    while (lane.waiters.length > 0) {
      const waiter = lane.waiters.reduce((first, other) => (has(other) < has(first) ? other : first));
      const taken = this.idle(waiter);
      if (!taken) return;
      lane.waiters.splice(lane.waiters.indexOf(waiter), 1);
      lane.movedAt = performance.now();
      waiter.resolve(taken);
    }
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
      const worker = await this.#start(lane.region);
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
