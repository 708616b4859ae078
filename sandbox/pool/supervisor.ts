import { setTimeout as sleep } from "node:timers/promises";
import { formatBytes } from "../../base/bytes.ts";
import type { Runnable } from "../build.ts";
import { Broker, findPerformer } from "../effects/broker.ts";
import type { Effects } from "../effects/effects.ts";
import { sizeOf } from "../frames.ts";
import { MAX } from "../limits.ts";
import { type End, type Frame, Kind, type Note, type Payload, type Reply } from "../protocol.ts";
import { JobClock } from "./job-clock.ts";
import { parseEnd, parseNote } from "./reports.ts";
import { Ticker } from "./ticker.ts";
import { Transcript } from "./transcript.ts";
import type { Listener, Worker } from "./worker.ts";

const POLL_MS = 20;
const polls = new Ticker(POLL_MS);
/** A job that computes with this little time left is retraced, to find the line that it is busy at. */
const RETRACE_LEAD_MS = 1500;
/** How long the news of a timeout waits for that line. */
const GRACE_MS = 60;
/** Time for a cancelled call to hear its signal. */
const CANCEL_GRACE_MS = 200;

/** A heap at its limit, the collector's copy of it, and the bytes in transit. */
export const growthLimitMb = (memoryMb: number): number => 2 * memoryMb + 128;

export interface Assignment {
  plugin: Runnable["declaration"];
  effects: Effects;
  timeoutMs: number;
  signal?: AbortSignal;
  /** Runs a copy of the job in another worker, and gives the stack at which that was interrupted. Never rejects. */
  retrace?(copy: Copy, signal: AbortSignal): Promise<string | undefined>;
  /** Makes this job such a copy. */
  copy?: Copy;
}

/**
 * Only isolated-vm's timeout tells where a guest is. But that ends the job, and goes by the wall clock, which also
 * counts time that the job didn't have. So it is used on a copy, which performs no effect.
 */
export interface Copy {
  transcript: Transcript;
  /** The copy is interrupted once it has computed this long without a break. */
  interruptMs: number;
}

export interface Ending extends End {
  output?: Payload;
  /** Whether the worker still holds the isolate. */
  kept?: boolean;
}

const QUICK_JOB_MS = 100;

const CANCELLED: Ending = { status: "error", code: "cancelled" };
const STARVED: Ending = {
  status: "error",
  code: "timeout",
  message:
    "The call was given up, as its worker got too little of the processor. Try again when the machine is less busy.",
};

/** Watches one job in one worker. The host owns the deadline and the memory limit, and enforces both with SIGKILL. */
export class Supervisor implements Listener {
  readonly #worker: Worker;
  readonly #assignment: Assignment;
  readonly #clock: JobClock;
  readonly #done = Promise.withResolvers<Ending>();
  #broker: Broker | undefined;
  #transcript: Transcript | undefined;
  #retracing: { stack: Promise<string | undefined>; stop: AbortController } | undefined;
  #wake: NodeJS.Timeout | undefined;
  #given = 0;
  #pendingEffects = 0;
  #blockedOn: number | undefined;
  #hostCalls = 0;
  #sentBytes = 0;
  #noteBytes = 0;
  #cancelledAt: number | undefined;
  /** The guest has ended, and only the writes that it left behind remain. */
  #guestEnded = false;

  constructor(worker: Worker, assignment: Assignment) {
    this.#worker = worker;
    this.#assignment = assignment;
    this.#clock = new JobClock(assignment.timeoutMs);
  }

  async run(first: Frame): Promise<Ending> {
    const { signal } = this.#assignment;
    const cancel = (): void => {
      if (this.#assignment.copy) this.#stop(CANCELLED);
      this.#cancelledAt = performance.now();
      this.#give({ kind: Kind.abort, id: 0, json: "" });
    };
    const poll = (): void => this.#poll();
    polls.add(poll);
    this.#worker.listener = this;
    this.#give(first);
    if (signal?.aborted) cancel();
    else signal?.addEventListener("abort", cancel);
    try {
      const ending = await this.#done.promise;
      return this.#cancelledAt === undefined ? ending : { ...CANCELLED, kept: ending.kept };
    } finally {
      this.#guestEnded = true;
      this.#worker.listener = undefined;
      signal?.removeEventListener("abort", cancel);
      polls.delete(poll);
      clearTimeout(this.#wake);
      this.#broker?.end();
      this.#retracing?.stop.abort();
      this.#clock[Symbol.dispose]();
    }
  }

  #give({ kind, id, json, payload }: Frame, flushed?: () => void): void {
    if (this.#guestEnded) {
      flushed?.();
      return;
    }
    this.#given++;
    if (this.#blockedOn === undefined) this.#clock.enter("computing");
    this.#worker.send({ kind, id, json, payload, remainingMs: this.#assignment.copy?.interruptMs }, flushed);
  }

  #stop(ending: Ending | Promise<Ending>): void {
    if (!this.#guestEnded) this.#worker.kill();
    this.#guestEnded = true;
    this.#done.resolve(ending);
  }

  /** A deadline that was mostly spent waiting for the broker is not the plugin's fault. */
  async #timedOut(): Promise<Ending> {
    if (this.#clock.wentOnWaiting) return { status: "error", code: "timeout" };
    const stack = this.#retracing && (await Promise.race([this.#retracing.stack, sleep(GRACE_MS, undefined)]));
    return { status: "crash", code: "timeout", stack };
  }

  #poll(): void {
    const clock = this.#clock;
    const { plugin, timeoutMs, retrace } = this.#assignment;
    const leadMs = Math.min(RETRACE_LEAD_MS, timeoutMs * 0.75);
    clock.charge(this.#worker.usage());
    if (timeoutMs - clock.remainingMs > QUICK_JOB_MS) this.#worker.followHost();
    if (clock.remainingMs < 0) {
      // If it is the host that was held up, the call may have ended in time: what has arrived is read first.
      setImmediate(() => this.#stop(this.#timedOut()));
    } else if (this.#worker.residentMb() - this.#worker.idleMb > growthLimitMb(plugin.limits.memoryMb)) {
      this.#stop({ status: "crash", code: "memory" });
    } else if (this.#cancelledAt !== undefined && performance.now() - this.#cancelledAt > CANCEL_GRACE_MS) {
      this.#stop(CANCELLED);
    } else if (clock.isStarved) {
      this.#stop(STARVED);
    } else if (retrace && !this.#retracing && clock.remainingMs < leadMs && clock.phase === "computing") {
      const stop = new AbortController();
      const copy = { transcript: this.#transcript ?? new Transcript(), interruptMs: leadMs / 3 };
      this.#retracing = { stack: retrace(copy, stop.signal), stop };
    }
  }

  died(lastWords: string): void {
    if (this.#guestEnded) return;
    const outOfMemory = /out of memory|OOM|invalid (size|array length|table size)|allocation failed|heap/i.test(
      lastWords,
    );
    this.#stop({ status: "crash", code: outOfMemory ? "memory" : "crashed", message: "Its worker process died." });
  }

  frame(frame: Frame): void {
    if (this.#guestEnded) return;
    if (frame.kind === Kind.effect || frame.kind === Kind.blockingEffect) this.#effect(frame);
    else if (frame.kind === Kind.idle) this.#becameIdle(frame);
    else if (frame.kind === Kind.note) this.#note(frame.json);
    else if (frame.kind === Kind.end) this.#ended(frame);
    else if (frame.kind === Kind.cancel && this.#count(frame)) this.#broker?.cancel(frame.id);
  }

  #count({ json, payload }: Frame): boolean {
    this.#sentBytes += sizeOf(json) + sizeOf(payload);
    const tooMany = ++this.#hostCalls > MAX.hostCalls;
    if (!tooMany && this.#sentBytes <= MAX.sentBytes) return true;
    const message = tooMany
      ? `The call asked the host for more than ${MAX.hostCalls.toLocaleString("en")} effects. Do less in one call.`
      : `The call handed the host more than ${formatBytes(MAX.sentBytes)}. Do less in one call.`;
    this.#stop({ status: "crash", code: "too_large", message });
    return false;
  }

  #effect(frame: Frame): void {
    if (!this.#count(frame)) return;
    const { id } = frame;
    const { plugin, effects, copy } = this.#assignment;
    if (copy) {
      const reply = copy.transcript.take(frame.json);
      if (reply) this.#give({ kind: Kind.reply, id, ...reply });
      else this.#stop(CANCELLED);
      return;
    }
    const performer = findPerformer(frame.json);
    this.#pendingEffects++;
    this.#clock.pendingEffects[performer]++;
    if (frame.kind === Kind.blockingEffect) {
      this.#blockedOn = id;
      this.#clock.enter("waiting");
    }
    const respond = (reply: Reply, payload?: Payload): Promise<void> => {
      this.#pendingEffects--;
      if (this.#blockedOn === id) this.#blockedOn = undefined;
      const json = JSON.stringify(reply);
      this.#transcript ??= new Transcript();
      this.#transcript.add(frame.json, { json, payload });
      return new Promise((resolve) =>
        this.#give({ kind: Kind.reply, id, json, payload }, () => {
          this.#clock.pendingEffects[performer]--;
          resolve();
        }),
      );
    };
    this.#broker ??= new Broker(plugin, effects, (wait) => this.#clock.pausedFor(wait));
    this.#broker.serve(id, frame.json, frame.payload, respond);
  }

  #becameIdle({ id: given, json }: Frame): void {
    if (given !== this.#given) return; // A frame is on its way to it.
    this.#clock.enter(this.#pendingEffects > 0 ? "waiting" : "sleeping");
    clearTimeout(this.#wake);
    const wakeMs = Number(json);
    const wake = (): void => this.#give({ kind: Kind.wake, id: 0, json: "" });
    if (wakeMs === 0) wake();
    else if (wakeMs > 0) this.#wake = setTimeout(wake, Math.min(wakeMs, MAX.timeoutMs));
  }

  #note(json: string): void {
    if (this.#noteBytes > MAX.logBytes) return;
    this.#noteBytes += sizeOf(json);
    const text = `This call has logged ${formatBytes(MAX.logBytes)}, which is the limit. The rest is dropped.`;
    const note: Note = this.#noteBytes > MAX.logBytes ? { type: "log", level: "warn", text } : parseNote(json);
    try {
      this.#assignment.effects.note(note);
    } catch {
      // A log that can't be written, as on a full disk, must not end the host from inside a pipe's handler.
    }
  }

  #ended({ id, json, payload }: Frame): void {
    this.#guestEnded = true;
    const end: Ending = parseEnd(json);
    end.output = payload;
    end.kept = id === 1;
    if (end.status === "ok" && this.#broker) {
      this.#clock.enter("waiting");
      void this.#broker.finishWrites().then(() => this.#done.resolve(end));
    } else this.#done.resolve(end);
  }
}
