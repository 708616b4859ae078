import { availableParallelism } from "node:os";
import { cancelled } from "../../base/abort.ts";
import type { RhoError } from "../../base/errors.ts";
import type { Region } from "../protocol.ts";
import type { Worker } from "./worker.ts";

export const POOL = {
  /** The most isolates that one worker keeps loaded between calls. */
  isolates: 256,
  /** A worker that uses more memory than this between calls is killed. */
  idleMb: 448,
  idleMs: 60_000,
  /** Workers beyond one for each core are started only when the queue hasn't moved for this long. */
  stallMs: 25,
} as const;

export interface WorkerRequest {
  lane: string;
  /** The time zone and locale to start a worker with. It is the same for all jobs of one lane. */
  region: Region;
  /** Names the job's isolate. A worker that already holds it is preferred. */
  key: string;
  /** Names the tool, gate or subscriber that the job runs. Workers are shared out fairly among these. */
  client: string;
}

interface Waiter extends WorkerRequest {
  resolve(worker: Worker): void;
  reject(error: unknown): void;
}

/** The workers for one `chooseLane` name, and the jobs that wait for them. A worker never moves to another lane. */
interface Lane {
  region: Region;
  /** Each idle worker, and when it became idle. */
  idle: Map<Worker, number>;
  waiters: Waiter[];
  /** How many workers each `WorkerRequest.client` is using. */
  held: Map<string, number>;
  running: number;
  starting: number;
  /** When a waiter last got a worker, or the first one began to wait. See `POOL.stallMs`. */
  movedAt: number;
  timer?: NodeJS.Timeout;
}

export const closingError = (): RhoError => cancelled("rho is closing.");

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

  #lane({ lane: name, region }: WorkerRequest): Lane {
    let lane = this.#lanes.get(name);
    if (!lane) {
      lane = { region, idle: new Map(), waiters: [], held: new Map(), running: 0, starting: 0, movedAt: 0 };
      this.#lanes.set(name, lane);
    }
    return lane;
  }

  /** Takes an idle worker, if any. The last one is refused to a client that already uses as many as there are cores. */
  takeIdle(request: WorkerRequest): Worker | undefined {
    const { key, client } = request;
    const { idle, held } = this.#lane(request);
    const heldCount = held.get(client) ?? 0;
    if (heldCount >= this.#cores && idle.size < 2) return undefined;
    let found: Worker | undefined;
    for (const worker of idle.keys()) {
      if (worker.alive && (worker.warm.has(key) || !found?.warm.has(key))) found = worker;
    }
    if (!found) return undefined;
    idle.delete(found);
    held.set(client, heldCount + 1);
    return found;
  }

  /** Waits for a worker to be released or started. */
  async waitForWorker(request: WorkerRequest, signal?: AbortSignal): Promise<Worker> {
    if (this.#closed) throw closingError();
    if (signal?.aborted) throw cancelled();
    const lane = this.#lane(request);
    if (lane.waiters.length === 0) lane.movedAt = performance.now();
    const waiter = { ...request, ...Promise.withResolvers<Worker>() };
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

  release(request: WorkerRequest, worker: Worker): void {
    const { client } = request;
    const lane = this.#lane(request);
    const left = (lane.held.get(client) ?? 0) - 1;
    if (left > 0) lane.held.set(client, left);
    else lane.held.delete(client);
    worker.tidy(POOL.isolates);
    if (worker.idleMb > POOL.idleMb || this.#closed) worker.kill();
    this.#offer(lane, worker);
  }

  /** Disposes of a build's isolates: at once in idle workers, and in the others when their call has ended. */
  forget(key: string): void {
    for (const worker of this.#workers) worker.unwanted.add(key);
    for (const { idle } of this.#lanes.values()) for (const worker of idle.keys()) worker.tidy(POOL.isolates);
  }

  /** Makes a worker available. The waiter whose client holds the fewest workers is served first, then the earliest. */
  #offer(lane: Lane, worker: Worker): void {
    if (worker.alive) lane.idle.set(worker, performance.now());
    this.#sweeper ??= setTimeout(() => this.#sweep(), POOL.idleMs).unref();
    const heldCount = ({ client }: Waiter): number => lane.held.get(client) ?? 0;
    while (lane.waiters.length > 0) {
      const waiter = lane.waiters.reduce((first, other) => (heldCount(other) < heldCount(first) ? other : first));
      const taken = this.takeIdle(waiter);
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
      for (const waiter of lane.waiters.splice(0)) waiter.reject(closingError());
    }
    await Promise.all(this.#starts);
    clearTimeout(this.#sweeper);
    for (const worker of this.#workers) worker.kill();
    await Promise.all([...this.#workers].map((worker) => worker.exited));
  }
}
