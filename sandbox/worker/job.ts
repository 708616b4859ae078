import { errorMessage } from "../../base/errors.ts";
import { byteSize, MAX_JSON_BYTES, MAX_PAYLOAD_BYTES } from "../frames.ts";
import { MAX } from "../limits.ts";
import {
  describeRejection,
  type End,
  type Frame,
  Kind,
  type Note,
  type Payload,
  RAN_CALLBACK,
  type Rejection,
  TIMED_OUT,
} from "../protocol.ts";
import { flush, receive, send } from "./channel.ts";
import type { PluginIsolate } from "./isolate.ts";
import { requireStackRoom } from "./stack.ts";

/** In a stack, the frames from this line on are the worker's, and name its files. */
const WORKER_FRAMES = "\n    at (<isolated-vm boundary>)";

const isPayload = (value: unknown): value is Payload | undefined =>
  value === undefined || typeof value === "string" || value instanceof Uint8Array;

/**
 * How long callbacks and native work may run before the worker looks for frames. It can't look without blocking, so it
 * reports that the guest is idle for 0 ms, and the host's `wake` follows any reply or abort that is on its way.
 */
const SLICE_MS = { awaitingReplies: 0.1, otherwise: 5 };

/** The worker's side of one job (loading a plugin, or one call): passes frames between the host and an isolate. */
export class RunningJob {
  /** Frames that arrived while the guest was waiting for the reply to a blocking effect. */
  readonly #backlog: Frame[] = [];
  #receivedFrames = 0;
  /** The ids of the effects whose replies the guest awaits. One that it cancelled is no longer awaited. */
  readonly #pendingEffects = new Set<number>();
  #isRetired = false;
  #noteBytes = 0;
  #end: Frame | undefined;
  /** Rejections that had no handler when their step ended. Each later step passes one to the guest. */
  readonly #rejections: Rejection[] = [];

  /** Returns the `end` frame. Its id is 1 if the isolate can be used again. */
  async run(isolate: PluginIsolate, first: Frame): Promise<Frame> {
    const { interruptMs } = first;
    for (let frame = first; ; frame = this.#backlog.shift() ?? receive()) {
      this.#receivedFrames++;
      if (frame.kind === Kind.reply) this.#pendingEffects.delete(frame.id);
      if (frame.kind !== Kind.wake) this.#enter(isolate, () => isolate.deliver(frame));
      let wakeMs = this.#turnLoop(isolate, interruptMs);
      if (isolate.hasNativeWork) wakeMs = await this.#finishNativeWork(isolate, first);
      if (this.#end) {
        for (const rejection of this.#rejections) {
          const note: Note = { type: "log", level: "warn", text: describeRejection(rejection) };
          this.#sendNote(JSON.stringify(note));
        }
        // An unfinished effect's promise never settles, and could hang a later call, so such an isolate is not reused.
        this.#end.id = Number(this.#pendingEffects.size === 0 && !this.#isRetired && !isolate.isHeavy);
        return this.#end;
      }
      if (this.#backlog.length === 0) send({ kind: Kind.idle, id: this.#receivedFrames, json: String(wakeMs) });
    }
  }

  /**
   * Native work counts as computing, so it is awaited before the guest is reported idle, and none outlives the job.
   * Returns what `#turnLoop` does.
   */
  async #finishNativeWork(isolate: PluginIsolate, { kind, interruptMs }: Frame): Promise<number> {
    const startedAt = performance.now();
    for (;;) {
      flush();
      const deliverResult = await isolate.awaitNativeWork();
      // A module may keep a promise that it made as it loaded, such as that of a key, for its calls to await.
      if (this.#end && kind !== Kind.load) this.#isRetired = true;
      else this.#enter(isolate, () => deliverResult(interruptMs));
      const wakeMs = this.#turnLoop(isolate, interruptMs);
      if (!isolate.hasNativeWork) return wakeMs;
      if (!this.#end && performance.now() - startedAt > SLICE_MS.otherwise) return 0;
    }
  }

  /** Runs the guest's callbacks until it has none or its slice is over. Returns the ms until its next one, or -1. */
  #turnLoop(isolate: PluginIsolate, interruptMs: number | undefined): number {
    let startedAt: number | undefined;
    let mayFire = true;
    while (!this.#end) {
      const json = this.#rejections.length > 0 ? JSON.stringify(this.#rejections.shift()) : "";
      const step = { kind: Kind.step, id: Number(mayFire), json, interruptMs };
      const answer = this.#enter(isolate, () => isolate.deliver(step));
      if (typeof answer === "number" && answer !== RAN_CALLBACK) return answer;
      const now = performance.now();
      startedAt ??= now;
      const expectsFrames = this.#pendingEffects.size > 0 || this.#backlog.length > 0;
      mayFire = now - startedAt < (expectsFrames ? SLICE_MS.awaitingReplies : SLICE_MS.otherwise);
    }
    return -1;
  }

  /** Runs guest code, and returns its answer. If that throws, the answer is lost, and the job may have ended. */
  #enter(isolate: PluginIsolate, step: () => unknown): unknown {
    try {
      return step();
    } catch (thrown) {
      const failure = this.#explainThrown(isolate, thrown);
      if (!failure) return undefined;
      this.#end = { kind: Kind.end, id: 0, json: JSON.stringify(failure) };
      this.#isRetired = true;
      return undefined;
    }
  }

  /** isolated-vm throws for a timeout, for the memory limit, and for a promise that was rejected with no handler. */
  #explainThrown(isolate: PluginIsolate, thrown: unknown): End | undefined {
    if (isolate.isDisposed) return { status: "crash", code: "memory" };
    const message = errorMessage(thrown).slice(0, MAX.logLineChars);
    const stack = thrown instanceof Error ? thrown.stack?.slice(-MAX.errorChars) : undefined;
    if (message === TIMED_OUT) return { status: "crash", code: "timeout", stack };
    if (!isolate.hasBundle) return { status: "crash", message: `Its bundle can't run: ${message}`, stack };
    const name = thrown instanceof Error ? thrown.name.slice(0, MAX.logLineChars) : undefined;
    this.#rejections.push({ message, name, stack: stack?.split(WORKER_FRAMES)[0] });
    return undefined;
  }

  // Boundary: guest -> worker. The plugin picks types and sizes; only capped text and bytes go on to the host.
  fromGuest(kind: unknown, id: unknown, json: unknown, payload: unknown): unknown {
    if (typeof kind !== "number" || typeof id !== "number" || typeof json !== "string" || !isPayload(payload)) {
      return false;
    }
    if (byteSize(json) > MAX_JSON_BYTES || byteSize(payload) > MAX_PAYLOAD_BYTES) return false;
    const frame = { kind, id, json, payload };
    if (kind === Kind.end) {
      this.#end ??= frame;
      return true;
    }
    requireStackRoom();
    if (kind === Kind.note) this.#sendNote(json);
    else if (kind === Kind.retire) this.#isRetired = true;
    else if (kind === Kind.cancel) {
      send(frame);
      this.#pendingEffects.delete(id >>> 0);
    } else if (kind === Kind.chunk) {
      send({ kind, id: 0, json });
      return this.#waitFor(Kind.chunk, 0);
    } else if (kind === Kind.effect || kind === Kind.blockingEffect) {
      send(frame);
      if (kind === Kind.blockingEffect) return this.#waitFor(Kind.reply, id >>> 0);
      this.#pendingEffects.add(id >>> 0);
    }
    return true;
  }

  #waitFor(kind: number, id: number): [string, Payload | undefined] {
    for (;;) {
      const frame = receive();
      if (frame.kind === kind && frame.id === id) {
        this.#receivedFrames++;
        return [frame.json, frame.payload];
      }
      this.#backlog.push(frame);
    }
  }

  /** Sends a log line immediately, so that the lines before an endless loop aren't lost when the worker is killed. */
  #sendNote(json: string): void {
    if (this.#noteBytes > MAX.logBytes) return;
    this.#noteBytes += byteSize(json); // The line that passes the limit is sent, so that the host can report the cut.
    send({ kind: Kind.note, id: 0, json });
    flush();
  }
}
