// The time that a job is charged for. Time in which rho or the machine held it up is not the plugin's.

import { availableParallelism } from "node:os";
import { performance } from "node:perf_hooks";
import { type Clock, Stopwatch, systemClock } from "../../base/clock.ts";
import { tryReadText } from "../../base/files.ts";
import { CALL_SLOTS } from "./call-limiter.ts";
import type { Usage } from "./resident.ts";

/** The guest computes, sleeps until a timer, or waits for the broker and runs nothing meanwhile. */
export type Phase = "computing" | "sleeping" | "waiting";

/** The host reads each clock more often than this. In a longer gap it was suspended, or busy. */
const GAP_MS = 50;
/** The longest that one of the job's own effects keeps the host busy. */
const EFFECT_MS = 300;
/** What it takes to pass a frame to a worker and hear back, beside the worker's processor time. */
const HANDOVER_MS = 0.2;
/** A worker that should compute, and has slept this long, is not waiting for a processor. */
const STUCK_MS = 500;
/** With a full pool on one core, a job still gets its whole limit in this much real time. */
const patienceMs = (limitMs: number): number => 600_000 + CALL_SLOTS.all * limitMs;

const running = new Set<JobClock>();

/** The number that the pattern finds in a file of /proc, or 0 where there is none. */
const readProc = (file: string, pattern: RegExp): number =>
  process.platform === "linux" ? Number(pattern.exec(tryReadText(`/proc/${file}`) ?? "")?.[1] ?? 0) : 0;

/** How long the host's thread has waited for a processor so far. */
const hostQueuedMs = (): number => readProc("thread-self/schedstat", /^\d+ (\d+)/) / 1e6;

function hostCpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** The share of a core that a job's program gets. Only rho's other jobs count as a crowd, so a job can't stretch its own time. */
function shareOfCore(): number {
  const cores = availableParallelism();
  if (running.size <= cores) return 1;
  const othersRunnable = readProc("loadavg", /(\d+)\//) - 1;
  return cores / Math.max(cores, Math.min(running.size, othersRunnable));
}

/**
 * Computing is charged by the worker's processor time, and sleeping and waiting by the time that passed while the host
 * was there to end them. A change of phase only notes the time: `charge` does the sums, so a short call pays for none.
 */
export class JobClock implements Disposable {
  /** The job's effects whose replies haven't left the host, by who does the work. Another tool counts as a program. */
  readonly pendingEffects = { host: 0, program: 0, server: 0 };
  readonly #limitMs: number;
  #phase: Phase = "computing";
  readonly #clock: Clock;
  readonly #stopwatch: Stopwatch;
  #unpausedMs = 0;
  #changedAt: number;
  /** Real time since the last charge. */
  #passed = { computing: 0, sleeping: 0, waiting: 0, sinceWaiting: 0, handovers: 0 };
  #chargedAt: number;
  #hostIdleMs = performance.nodeTiming.idleTime;
  #hostQueuedMs: number | undefined;
  #hostCpuMs: number | undefined;
  #cpuMs: number | undefined;
  #asleepMs = 0;
  #usesHost = false;
  #realMs = 0;
  /** Computing is charged as the lesser of these. */
  #computing = { realMs: 0, usedMs: 0 };
  /** No less than the lesser of these is charged in all. So a job gains nothing by the load that it causes itself. */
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
    // A guest that computes while a person is being asked is not waiting for that person.
    passed[this.#phase] += isWaiting ? unpausedMs - this.#unpausedMs : now - this.#changedAt;
    this.#unpausedMs = unpausedMs;
    passed.sinceWaiting = isWaiting ? 0 : passed.sinceWaiting + now - this.#changedAt;
    this.#changedAt = now;
  }

  enter(phase: Phase): void {
    if (phase === this.#phase) return;
    this.#tally();
    this.#phase = phase;
    if (phase === "computing") this.#passed.handovers++;
  }

  pausedFor<T>(wait: () => Promise<T>): Promise<T> {
    return this.#stopwatch.pausedFor(wait);
  }

  /**
   * The part of that span that counts for a job that waits: when the host was idle, and the job's share of when it was
   * busy. What is left went to other jobs, to waiting for a processor, or to a suspension. `cpuMs` is the job's share of
   * the host's processor time.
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

  /** Charges for the time since the last charge. Without the worker's `usage`, computing goes by real time. */
  charge(usage: Usage | undefined): void {
    this.#tally();
    const { computing, sleeping, waiting, sinceWaiting, handovers } = this.#passed;
    this.#passed = { computing: 0, sleeping: 0, waiting: 0, sinceWaiting: 0, handovers: 0 };
    const spanMs = this.#changedAt - this.#chargedAt;
    this.#chargedAt = this.#changedAt;
    this.#usesHost = handovers > 0 || this.pendingEffects.host > 0;
    const host = this.#shareOfHost(spanMs, this.#usesHost || waiting > 0);
    if (spanMs <= 0) return;
    const spentBeforeMs = this.#spentMs;
    const attended = Math.min(1, GAP_MS / spanMs);
    this.#realMs += (computing + sleeping + waiting) * attended;

    const usedMs = usage ? usage.cpuMs - (this.#cpuMs ?? usage.cpuMs) : 0;
    this.#cpuMs = usage?.cpuMs ?? this.#cpuMs;
    this.#asleepMs = usage?.isAsleep && usedMs === 0 && handovers === 0 ? this.#asleepMs + computing * attended : 0;
    const goesByRealTime = !usage || this.#asleepMs > STUCK_MS;
    this.#computing.realMs += computing;
    this.#computing.usedMs += goesByRealTime ? computing * attended : usedMs + handovers * HANDOVER_MS;
    this.#sleptMs += sleeping * attended;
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

  /** As of the last charge. Negative once the deadline has passed. */
  get remainingMs(): number {
    return this.#limitMs - this.#spentMs;
  }

  /** Whether it has been held up for so long that it may never get its time. */
  get isStarved(): boolean {
    return this.#realMs > patienceMs(this.#limitMs);
  }

  /** Most of the time went on waiting, and the job did not go on to spin afterwards. */
  get wentOnWaiting(): boolean {
    return this.#waitedMs > this.#spentMs / 2 && this.#sinceWaitingMs < this.#limitMs / 10;
  }

  [Symbol.dispose](): void {
    running.delete(this);
  }
}
