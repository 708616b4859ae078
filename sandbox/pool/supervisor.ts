import { setTimeout as sleep } from "node:timers/promises";
import { formatBytes } from "../../base/bytes.ts";
import type { Redactor } from "../../base/secrets/redactor.ts";
import type { Runnable } from "../build.ts";
import { Broker, findOperation, findPerformer } from "../effects/broker.ts";
import type { Effects } from "../effects/effects.ts";
import { byteSize } from "../frames.ts";
import { LIGHT_EFFECTS_PER_EFFECT, MAX } from "../limits.ts";
import { type End, type Frame, Kind, type Note, type Payload, type Reply } from "../protocol.ts";
import { JobClock } from "./job-clock.ts";
import { startPolling, stopPolling } from "./polling.ts";
import { parseEnd, parseNote } from "./reports.ts";
import { Transcript } from "./transcript.ts";
import type { Worker, WorkerListener } from "./worker.ts";

/** After this long, a job's worker is stopped whenever rho is (Ctrl-Z). Quicker jobs skip the shell that this takes. */
const QUICK_JOB_MS = 100;
/** When a computing job has this little time left, a copy starts, to find the line at which it loops. See `Retrace`. */
const RETRACE_LEAD_MS = 1500;
/** How long the report of a timeout waits for the retrace's stack. */
const GRACE_MS = 60;
/** How long a cancelled call has to react to its signal before its worker is killed. */
const CANCEL_GRACE_MS = 200;

/** How much a worker may grow in one job: a full heap, the garbage collector's copy of it, and bytes in transit. */
const growthLimitMb = (memoryMb: number): number => 2 * memoryMb + 128;

export interface JobOptions {
  plugin: Runnable["declaration"];
  readChunk: Runnable["readChunk"];
  bundle?: Runnable["bundle"];
  effects: Effects;
  getRedactor(): Redactor;
  timeoutMs: number;
  signal?: AbortSignal;
  /** Runs a copy of the job in another worker, and returns the stack where it was interrupted. Never rejects. */
  retrace?(copy: Retrace, signal: AbortSignal): Promise<string | undefined>;
  /** Set if this job is itself the copy that a retrace runs. */
  copy?: Retrace;
}

/**
 * A retrace finds the line at which a job is stuck, for the timeout's message. Only isolated-vm's own timeout gives a
 * stack, but it counts real time, so on a busy machine it would end a healthy job. It is therefore set on a copy of the
 * job, in another worker. The copy performs no effects: it gets the original's replies from `transcript`.
 */
export interface Retrace {
  transcript: Transcript;
  /** The copy is interrupted once it has computed this long without a break. */
  interruptMs: number;
}

export interface JobResult extends End {
  output?: Payload;
  /** Whether the worker still holds the isolate. */
  isolateKept?: boolean;
}

/** What V8 prints as it aborts for lack of memory. */
const OUT_OF_MEMORY = /out of memory|OOM|invalid (size|array length|table size)|allocation failed|heap/i;
const CANCELLED: JobResult = { status: "error", code: "cancelled" };
const STARVED: JobResult = {
  status: "error",
  code: "timeout",
  message:
    "The call was abandoned, because its worker got too little processor time. Try again when the machine is less busy.",
};

/** Watches one job in one worker. The host owns the deadline and the memory limit, and enforces both with SIGKILL. */
export class Supervisor implements WorkerListener {
  readonly #worker: Worker;
  readonly #options: JobOptions;
  readonly #clock: JobClock;
  readonly #done = Promise.withResolvers<JobResult>();
  #broker: Broker | undefined;
  #transcript: Transcript | undefined;
  #retracing: { stack: Promise<string | undefined>; stop: AbortController } | undefined;
  #wake: NodeJS.Timeout | undefined;
  #sentFrames = 0;
  #pendingEffects = 0;
  #blockedOn: number | undefined;
  #hostCalls = 0;
  #sentBytes = 0;
  #noteBytes = 0;
  #cancelledAt: number | undefined;
  /** Once true, no frame goes to or from the guest. Writes that it didn't await may still be finishing. */
  #guestEnded = false;

  constructor(worker: Worker, options: JobOptions) {
    this.#worker = worker;
    this.#options = options;
    this.#clock = new JobClock(options.timeoutMs);
  }

  async run(first: Frame): Promise<JobResult> {
    const { signal } = this.#options;
    const cancel = (): void => {
      if (this.#options.copy) this.#stop(CANCELLED);
      this.#cancelledAt = performance.now();
      this.#send({ kind: Kind.abort, id: 0, json: "" });
    };
    const poll = (): void => this.#poll();
    startPolling(poll);
    this.#worker.listener = this;
    this.#send(first);
    if (signal?.aborted) cancel();
    else signal?.addEventListener("abort", cancel);
    try {
      const result = await this.#done.promise;
      return this.#cancelledAt === undefined ? result : { ...CANCELLED, isolateKept: result.isolateKept };
    } finally {
      this.#guestEnded = true;
      this.#worker.listener = undefined;
      signal?.removeEventListener("abort", cancel);
      stopPolling(poll);
      clearTimeout(this.#wake);
      const cleanUp = this.#broker?.end();
      this.#retracing?.stop.abort();
      this.#clock[Symbol.dispose]();
      if (cleanUp) await cleanUp;
    }
  }

  #send({ kind, id, json, payload }: Frame, flushed?: () => void): void {
    if (this.#guestEnded) {
      flushed?.();
      return;
    }
    this.#sentFrames++;
    if (this.#blockedOn === undefined) this.#clock.enter("computing");
    this.#worker.send({ kind, id, json, payload, interruptMs: this.#options.copy?.interruptMs }, flushed);
  }

  #stop(result: JobResult | Promise<JobResult>): void {
    if (!this.#guestEnded) this.#worker.kill();
    this.#guestEnded = true;
    this.#done.resolve(result);
  }

  /** A timeout counts as a crash, unless the job spent most of its time waiting for effects, as for a slow server. */
  async #describeTimeout(): Promise<JobResult> {
    if (this.#clock.mostlyWaited) return { status: "error", code: "timeout" };
    const stack = this.#retracing && (await Promise.race([this.#retracing.stack, sleep(GRACE_MS, undefined)]));
    return { status: "crash", code: "timeout", stack };
  }

  #poll(): void {
    const clock = this.#clock;
    const { plugin, timeoutMs, retrace } = this.#options;
    const leadMs = Math.min(RETRACE_LEAD_MS, timeoutMs * 0.75);
    const usage = this.#worker.usage();
    clock.charge(usage);
    if (usage?.isAsleep && clock.phase === "computing") {
      void this.#worker.isSilent().then((isSilent) => isSilent && clock.noteBlocked());
    }
    if (timeoutMs - clock.remainingMs > QUICK_JOB_MS) this.#worker.pauseWithHost();
    const fault = this.#worker.companions?.findFault();
    if (fault) this.#stop(fault);
    else if (clock.remainingMs < 0) {
      // `setImmediate` lets pending frames be read first: a busy host may not have seen that the call ended in time.
      setImmediate(() => this.#stop(this.#describeTimeout()));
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

  died(stderr: string): void {
    if (this.#guestEnded) return;
    const code = OUT_OF_MEMORY.test(stderr) ? "memory" : "crashed";
    this.#stop({ status: "crash", code, message: "Its worker process died." });
  }

  frame(frame: Frame): void {
    if (this.#guestEnded) return;
    if (frame.kind === Kind.effect || frame.kind === Kind.blockingEffect) this.#serveEffect(frame);
    else if (frame.kind === Kind.chunk) this.#serveChunk(frame);
    else if (frame.kind === Kind.idle) this.#onIdle(frame);
    else if (frame.kind === Kind.note) this.#receiveNote(frame.json);
    else if (frame.kind === Kind.end) this.#onEnd(frame);
    else if (frame.kind === Kind.cancel && this.#admit(frame)) this.#broker?.cancel(frame.id);
  }

  /** Counts a frame against the call's limits. If it exceeds one, stops the job and returns false. */
  #admit({ json, payload }: Frame): boolean {
    this.#sentBytes += byteSize(json) + byteSize(payload);
    const tooMany = ++this.#hostCalls > MAX.hostCalls;
    if (!tooMany && this.#sentBytes <= MAX.sentBytes) return true;
    const message = tooMany
      ? `The call asked the host for more than ${MAX.hostCalls.toLocaleString("en")} effects. Do less in one call.`
      : `The call handed the host more than ${formatBytes(MAX.sentBytes)}. Do less in one call.`;
    this.#stop({ status: "crash", code: "too_large", message });
    return false;
  }

  /** Some effects count in full only while they wait in the host's memory. See `Operation.isLight`. */
  #refund({ json, payload }: Frame): void {
    const operation = findOperation(json);
    if (operation?.isLight) this.#hostCalls -= 1 - 1 / LIGHT_EFFECTS_PER_EFFECT;
    if (operation?.goesToDisk) this.#sentBytes -= byteSize(payload);
  }

  #serveEffect(frame: Frame): void {
    if (!this.#admit(frame)) return;
    const { id } = frame;
    const { plugin, effects, copy } = this.#options;
    if (copy) {
      const reply = copy.transcript.take(frame.json);
      if (reply) this.#send({ kind: Kind.reply, id, ...reply });
      else this.#stop(CANCELLED);
      return;
    }
    const performer = findPerformer(frame.json);
    this.#pendingEffects++;
    this.#clock.pendingEffects[performer]++;
    if (frame.kind === Kind.blockingEffect) {
      this.#blockedOn = id;
      if (!findOperation(frame.json)?.isComputation) this.#clock.enter("waiting");
    }
    const respond = (reply: Reply, payload?: Payload): Promise<void> => {
      this.#refund(frame);
      this.#pendingEffects--;
      if (this.#blockedOn === id) this.#blockedOn = undefined;
      const json = JSON.stringify(reply);
      this.#transcript ??= new Transcript();
      this.#transcript.add(frame.json, { json, payload });
      return new Promise((resolve) =>
        this.#send({ kind: Kind.reply, id, json, payload }, () => {
          this.#clock.pendingEffects[performer]--;
          resolve();
        }),
      );
    };
    this.#broker ??= new Broker(plugin, effects, (wait) => this.#clock.pausedFor(wait), this.#worker, this.#options);
    this.#broker.serve(id, frame.json, frame.payload, respond);
  }

  /** Boundary: worker -> host. The guest can name any hash, but `readChunk` has only the chunks of its own build. */
  #serveChunk(frame: Frame): void {
    if (!this.#admit(frame)) return;
    try {
      this.#send({ kind: Kind.chunk, id: 0, json: "", payload: this.#options.readChunk?.(frame.json) });
    } catch (error) {
      this.#stop(Promise.reject(error));
    }
  }

  #onIdle({ id: receivedFrames, json }: Frame): void {
    if (receivedFrames !== this.#sentFrames) return; // The guest hasn't seen the latest frame yet.
    this.#clock.enter(this.#pendingEffects > 0 ? "waiting" : "sleeping");
    clearTimeout(this.#wake);
    const wakeMs = Number(json);
    const wake = (): void => this.#send({ kind: Kind.wake, id: 0, json: "" });
    if (wakeMs === 0) wake();
    else if (wakeMs > 0) this.#wake = setTimeout(wake, Math.min(wakeMs, MAX.timeoutMs));
  }

  #receiveNote(json: string): void {
    if (this.#noteBytes > MAX.logBytes) return;
    this.#noteBytes += byteSize(json);
    const text = `This call has logged ${formatBytes(MAX.logBytes)}, which is the limit. The rest is dropped.`;
    const note: Note =
      this.#noteBytes > MAX.logBytes
        ? { type: "log", level: "warn", text }
        : parseNote(json, this.#options.getRedactor);
    try {
      this.#options.effects.note(note);
    } catch {
      // A log that can't be written, as on a full disk, must not end the host from inside a pipe's handler.
    }
  }

  #onEnd({ id, json, payload }: Frame): void {
    this.#guestEnded = true;
    const end: JobResult = parseEnd(json, this.#options.getRedactor);
    end.output = payload;
    end.isolateKept = id === 1;
    if (end.status === "ok" && this.#broker) {
      this.#clock.enter("waiting");
      void this.#broker.finishWrites().then(() => this.#done.resolve(end));
    } else this.#done.resolve(end);
  }
}
