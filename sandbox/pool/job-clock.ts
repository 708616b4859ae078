// Measures the time that counts against a job's limit. Delays caused by rho or by a busy machine don't count.

import { availableParallelism } from "node:os";
import { performance } from "node:perf_hooks";
import { type Clock, Stopwatch, systemClock } from "../../base/clock.ts";
import { tryReadText } from "../../base/files.ts";
import { CALL_SLOTS } from "./call-limiter.ts";
import type { Usage } from "./meter.ts";

/** What the guest is doing: running code, waiting only for a timer (`sleeping`), or waiting for an effect's reply. */
export type Phase = "computing" | "sleeping" | "waiting";

/** The host polls each job more often than this, so a longer gap means that the host was suspended or busy. */
const GAP_MS = 50;
/** The most that a job is charged for the host process being busy between two polls. No one effect takes longer. */
const EFFECT_MS = 300;
/** The cost of one round trip to a worker, on top of the worker's processor time. */
const ROUND_TRIP_MS = 0.2;
/** Once a "computing" worker has been asleep for this long in all, as in `Atomics.wait`, it is charged for its sleep. */
const STUCK_MS = 500;
/** The real time after which a job is abandoned: ten minutes, plus its limit for every call that may share its core. */
const maxRealMs = (limitMs: number): number => 600_000 + CALL_SLOTS.all * limitMs;

const running = new Set<JobClock>();

/** Returns the number that `pattern` captures in a file of /proc, or 0 if there is none. */
const readProc = (file: string, pattern: RegExp): number =>
  process.platform === "linux" ? Number(pattern.exec(tryReadText(`/proc/${file}`) ?? "")?.[1] ?? 0) : 0;

/** How long the host's thread has waited for a processor so far. */
const hostQueuedMs = (): number => readProc("thread-self/schedstat", /^\d+ (\d+)/) / 1e6;

function hostCpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Estimates the share of a core that a job's program gets. Only other jobs lower it, never the job's own processes. */
function shareOfCore(): number {
  const cores = availableParallelism();
  if (running.size <= cores) return 1;
  const othersRunnable = readProc("loadavg", /(\d+)\//) - 1;
  return cores / Math.max(cores, Math.min(running.size, othersRunnable));
}

/**
 * Tracks how much of its `timeoutMs` one job has used. Computing counts by the worker's processor time. Sleeping and
 * waiting count by real time, less the time that the host process was suspended or busy with other jobs. `enter` only
 * notes the time, and each poll's `charge` does the costly sums, so a call that ends within one poll skips them.
 */
export class JobClock implements Disposable {
  /** Counts the effects that still await a reply, by who performs them. A call of another tool counts as a program. */
  readonly pendingEffects = { host: 0, program: 0, server: 0 };
  readonly #limitMs: number;
  #phase: Phase = "computing";
  readonly #clock: Clock;
  readonly #stopwatch: Stopwatch;
  #unpausedMs = 0;
  #changedAt: number;
  /** The real ms spent in each phase since the last `charge`, and how many times the guest resumed (`roundTrips`). */
  #passed = { computing: 0, sleeping: 0, waiting: 0, sinceWaiting: 0, roundTrips: 0 };
  #chargedAt: number;
  #hostIdleMs = performance.nodeTiming.idleTime;
  #hostQueuedMs: number | undefined;
  #hostCpuMs: number | undefined;
  #cpuMs: number | undefined;
  #asleepMs = 0;
  #wasBlocked = false;
  #usesHost = false;
  #realMs = 0;
  /** Computing is charged as the lesser of its real time and its processor time. */
  #computing = { realMs: 0, usedMs: 0 };
  /** Real time, and processor time (worker and host). The lesser is a minimum charge, so causing load buys no time. */
  #floor = { realMs: 0, usedMs: 0 };
  #sleptMs = 0;
  #waitedMs = 0;
  #sinceWaitingMs = 0;

  constructor(limitMs: number, clock: Clock = systemClock) {
    this.#clock = clock;
    this.#stopwatch = new Stopwatch(clock);
    this.#changedAt = this.#chargedAt = clock.now();
    this.#limitMs = limitMs;
    running.add(this);
  }

  get phase(): Phase {
    return this.#phase;
  }

  #tally(): void {
    const now = this.#clock.now();
    const unpausedMs = this.#stopwatch.elapsedMs(now);
    const passed = this.#passed;
    const isWaiting = this.#phase === "waiting";
    // `pausedFor` (asking a person) stops the clock only for a waiting guest. One that computes meanwhile is charged.
    passed[this.#phase] += isWaiting ? unpausedMs - this.#unpausedMs : now - this.#changedAt;
    this.#unpausedMs = unpausedMs;
    passed.sinceWaiting = isWaiting ? 0 : passed.sinceWaiting + now - this.#changedAt;
    this.#changedAt = now;
  }

  enter(phase: Phase): void {
    if (phase === this.#phase) return;
    this.#tally();
    this.#phase = phase;
    if (phase === "computing") this.#passed.roundTrips++;
  }

  /** Notes that the worker is asleep though it isn't waiting for the host. Round trips would otherwise hide that. */
  noteBlocked(): void {
    this.#wasBlocked = true;
  }

  pausedFor<T>(wait: () => Promise<T>): Promise<T> {
    return this.#stopwatch.pausedFor(wait);
  }

  /**
   * Returns `part`, the fraction of the last `spanMs` that a waiting job is charged: the host process's idle time, plus
   * its busy time divided among the jobs that use it. Time that the host spent suspended, or waiting for a processor,
   * is free. `cpuMs` is this job's share of the host's processor time.
   */
  #shareOfHost(spanMs: number, isNeeded: boolean): { part: number; cpuMs: number } {
    const [idleBeforeMs, queuedBeforeMs, cpuBeforeMs] = [this.#hostIdleMs, this.#hostQueuedMs, this.#hostCpuMs];
    this.#hostIdleMs = performance.nodeTiming.idleTime;
    this.#hostQueuedMs = isNeeded ? hostQueuedMs() : undefined;
    this.#hostCpuMs = hostCpuMs();
    if (this.#hostQueuedMs === undefined) return { part: 0, cpuMs: 0 };
    const idleMs = Math.min(spanMs, this.#hostIdleMs - idleBeforeMs);
    const busyMs = Math.max(0, spanMs - idleMs - (this.#hostQueuedMs - (queuedBeforeMs ?? this.#hostQueuedMs)));
    const users = running.values().reduce((count, clock) => count + Number(clock === this || clock.#usesHost), 0);
    const share = (ms: number): number => Math.min(ms, EFFECT_MS) / users;
    return {
      part: (Math.min(idleMs, GAP_MS) + share(busyMs)) / spanMs,
      cpuMs: this.#usesHost ? share(this.#hostCpuMs - (cpuBeforeMs ?? this.#hostCpuMs)) : 0,
    };
  }

  /** Charges for the time since the last charge. Without the worker's `usage`, computing is charged by real time. */
  charge(usage: Usage | undefined): void {
    this.#tally();
    const { computing, sleeping, waiting, sinceWaiting, roundTrips } = this.#passed;
    this.#passed = { computing: 0, sleeping: 0, waiting: 0, sinceWaiting: 0, roundTrips: 0 };
    const spanMs = this.#changedAt - this.#chargedAt;
    this.#chargedAt = this.#changedAt;
    this.#usesHost = roundTrips > 0 || this.pendingEffects.host > 0;
    const host = this.#shareOfHost(spanMs, this.#usesHost || waiting > 0);
    if (spanMs <= 0) return;
    const spentBeforeMs = this.#spentMs;
    const polledFraction = Math.min(1, GAP_MS / spanMs);
    this.#realMs += (computing + sleeping + waiting) * polledFraction;

    const usedMs = usage ? usage.cpuMs - (this.#cpuMs ?? usage.cpuMs) : 0;
    this.#cpuMs = usage?.cpuMs ?? this.#cpuMs;
    const wasAsleep = this.#wasBlocked || (usage?.isAsleep && roundTrips === 0);
    const isStuck = wasAsleep && usedMs === 0;
    this.#wasBlocked = false;
    if (isStuck) this.#asleepMs += computing * polledFraction;
    const goesByRealTime = !usage || (isStuck && this.#asleepMs > STUCK_MS);
    this.#computing.realMs += computing;
    this.#computing.usedMs += goesByRealTime ? computing * polledFraction : usedMs + roundTrips * ROUND_TRIP_MS;
    this.#sleptMs += sleeping * polledFraction;
    this.#waitedMs += waiting * host.part * (this.pendingEffects.program > 0 ? shareOfCore() : 1);
    this.#floor.realMs += computing + sleeping + waiting;
    this.#floor.usedMs += usedMs + host.cpuMs * ((computing + waiting) / spanMs);
    const chargedMs = this.#spentMs - spentBeforeMs;
    this.#sinceWaitingMs = waiting > 0 ? Math.min(sinceWaiting, chargedMs) : this.#sinceWaitingMs + chargedMs;
  }

  get #spentMs(): number {
    const computedMs = Math.min(this.#computing.realMs, this.#computing.usedMs);
    return Math.max(computedMs + this.#sleptMs + this.#waitedMs, Math.min(this.#floor.realMs, this.#floor.usedMs));
  }

  /** The time left at the last charge. It is negative once the deadline has passed. */
  get remainingMs(): number {
    return this.#limitMs - this.#spentMs;
  }

  /** Whether the job has been delayed for so long that it may never get its time. */
  get isStarved(): boolean {
    return this.#realMs > maxRealMs(this.#limitMs);
  }

  /** Whether the job spent most of its time waiting for effects, and didn't start looping afterwards. */
  get mostlyWaited(): boolean {
    return this.#waitedMs > this.#spentMs / 2 && this.#sinceWaitingMs < this.#limitMs / 10;
  }

  [Symbol.dispose](): void {
    running.delete(this);
  }
}
