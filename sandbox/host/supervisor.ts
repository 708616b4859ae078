import type { Runnable } from "../build.ts";
import { sizeOf } from "../frames.ts";
import { formatBytes, MAX } from "../limits.ts";
import { type End, type Frame, Kind, type Note, type Payload, type Reply } from "../protocol.ts";
import { Broker } from "./broker.ts";
import { Clock } from "./clock.ts";
import type { Effects } from "./effects.ts";
import { parseEnd, parseNote } from "./reports.ts";
import { Ticker } from "./ticker.ts";
import type { Listener, Worker } from "./worker.ts";

const POLL_MS = 20;
const polls = new Ticker(POLL_MS);
/** Time for the worker to stop a job by itself, which keeps its other isolates and tells the line. */
const GRACE_MS = 120;
/** Time for a cancelled call to hear its signal. */
const CANCEL_GRACE_MS = 200;

/** A heap at its limit, the collector's copy of it, and the bytes in transit. */
export const growthLimitMb = (memoryMb: number): number => 2 * memoryMb + 128;

export interface Assignment {
  plugin: Runnable["declaration"];
  effects: Effects;
  timeoutMs: number;
  signal?: AbortSignal;
}

export interface Ending extends End {
  output?: Payload;
  /** Whether the worker still holds the isolate. */
  kept?: boolean;
}

/** Watches one job in one worker. The host owns the deadline and the memory limit, and enforces both with SIGKILL. */
export class Supervisor implements Listener {
  readonly #worker: Worker;
  readonly #assignment: Assignment;
  readonly #clock: Clock;
  readonly #done = Promise.withResolvers<Ending>();
  #broker: Broker | undefined;
  #wake: NodeJS.Timeout | undefined;
  #given = 0;
  #unanswered = 0;
  #blockedOn: number | undefined;
  #idle = false;
  #hostCalls = 0;
  #sentBytes = 0;
  #noteBytes = 0;
  #cancelledAt: number | undefined;
  /** The guest has ended, and only the writes that it left behind remain. */
  #guestEnded = false;

  constructor(worker: Worker, assignment: Assignment) {
    this.#worker = worker;
    this.#assignment = assignment;
    this.#clock = new Clock(assignment.timeoutMs);
  }

  async run(first: Frame): Promise<Ending> {
    const { signal } = this.#assignment;
    const cancel = (): void => {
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
      return this.#cancelledAt === undefined ? ending : { status: "answer", code: "cancelled", kept: ending.kept };
    } finally {
      this.#guestEnded = true;
      this.#worker.listener = undefined;
      signal?.removeEventListener("abort", cancel);
      polls.delete(poll);
      clearTimeout(this.#wake);
      this.#broker?.end();
    }
  }

  #give({ kind, id, json, payload }: Frame, flushed?: () => void): void {
    if (this.#guestEnded) {
      flushed?.();
      return;
    }
    this.#given++;
    this.#idle = false;
    this.#worker.send({ kind, id, json, payload, remainingMs: Math.max(1, this.#clock.remainingMs()) }, flushed);
  }

  #stop(ending: Ending): void {
    if (!this.#guestEnded) this.#worker.kill();
    this.#guestEnded = true;
    this.#done.resolve(ending);
  }

  /** A deadline that was mostly spent waiting for the broker is not the plugin's fault. */
  #timedOut(stack?: string): Ending {
    return { status: this.#clock.wentOnWaiting() ? "answer" : "crash", code: "timeout", stack };
  }

  #poll(): void {
    const { memoryMb } = this.#assignment.plugin.limits;
    const isRunning = !this.#idle && !this.#guestEnded && this.#blockedOn === undefined;
    if (this.#clock.remainingMs() < (isRunning ? -GRACE_MS : 0)) {
      // If it is the host that was held up, the call may have ended in time: what has arrived is read first.
      const ending = this.#timedOut();
      setImmediate(() => this.#stop(ending));
    } else if (this.#worker.residentMb() - this.#worker.idleMb > growthLimitMb(memoryMb)) {
      this.#stop({ status: "crash", code: "memory" });
    } else if (this.#cancelledAt !== undefined && performance.now() - this.#cancelledAt > CANCEL_GRACE_MS) {
      this.#stop({ status: "answer", code: "cancelled" });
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
    this.#unanswered++;
    if (frame.kind === Kind.blockingEffect) {
      this.#blockedOn = id;
      this.#clock.waitsForBroker(true);
    }
    const respond = (reply: Reply, payload?: Payload): Promise<void> => {
      this.#unanswered--;
      if (this.#blockedOn === id) this.#blockedOn = undefined;
      if (!this.#guestEnded) this.#clock.waitsForBroker(this.#blockedOn !== undefined);
      return new Promise((flushed) =>
        this.#give({ kind: Kind.reply, id, json: JSON.stringify(reply), payload }, flushed),
      );
    };
    const { plugin, effects } = this.#assignment;
    this.#broker ??= new Broker(plugin, effects, (wait) => this.#clock.stoppedFor(wait));
    this.#broker.serve(id, frame.json, frame.payload, respond);
  }

  #becameIdle({ id: given, json }: Frame): void {
    if (given !== this.#given) return; // A frame is on its way to it.
    this.#idle = true;
    this.#clock.waitsForBroker(this.#unanswered > 0);
    clearTimeout(this.#wake);
    const wakeMs = Number(json);
    const wake = (): void => {
      if (this.#blockedOn === undefined && !this.#guestEnded) this.#clock.waitsForBroker(false);
      this.#give({ kind: Kind.wake, id: 0, json: "" });
    };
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
    if (end.status === "crash" && end.code === "timeout") {
      this.#done.resolve({ ...this.#timedOut(end.stack), kept: end.kept });
    } else if (end.status === "ok" && this.#broker) {
      this.#clock.waitsForBroker(true);
      void this.#broker.finishWrites().then(() => this.#done.resolve(end));
    } else this.#done.resolve(end);
  }
}
