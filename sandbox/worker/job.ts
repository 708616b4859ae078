import { errorMessage } from "../../base/errors.ts";
import { byteSize, MAX_JSON_BYTES, MAX_PAYLOAD_BYTES } from "../frames.ts";
import { MAX } from "../limits.ts";
import { type End, type Frame, Kind, type Note, type Payload } from "../protocol.ts";
import { flush, receive, send } from "./channel.ts";
import type { PluginIsolate } from "./isolate.ts";

const TIMED_OUT = "Script execution timed out.";

const isPayload = (value: unknown): value is Payload | undefined =>
  value === undefined || typeof value === "string" || value instanceof Uint8Array;

const HEADROOM: undefined[] = new Array(12_000).fill(undefined);

/**
 * Throws unless the stack has room for 12,000 arguments. `fromGuest` runs on the guest's stack, which the plugin may
 * have nearly filled, and an overflow halfway through a write would let the plugin's bytes be read as the next frame.
 */
const requireStackRoom = (): void => Reflect.apply(Function.prototype, undefined, HEADROOM);

const toEndFrame = (end: End): Frame => ({ kind: Kind.end, id: 0, json: JSON.stringify(end) });

/** The worker's side of one job (loading a plugin, or one call): passes frames between the host and an isolate. */
export class RunningJob {
  /** Frames that arrived while the guest was waiting for the reply to a blocking effect. */
  readonly #backlog: Frame[] = [];
  #receivedFrames = 0;
  #pendingEffects = 0;
  #noteBytes = 0;
  #end: Frame | undefined;

  /** Returns the `end` frame. Its id is 1 if the isolate can be used again. */
  run(isolate: PluginIsolate, first: Frame): Frame {
    for (let frame = first; ; frame = this.#backlog.shift() ?? receive()) {
      this.#receivedFrames++;
      if (frame.kind === Kind.reply) this.#pendingEffects--;
      let wakeMs: unknown;
      const failure =
        this.#tryStep(isolate, () => isolate.deliver(frame)) ??
        this.#tryStep(isolate, () => {
          if (!this.#end)
            wakeMs = isolate.deliver({ kind: Kind.idle, id: 0, json: "", interruptMs: frame.interruptMs });
        });
      if (failure) return toEndFrame(failure);
      if (this.#end) {
        // An unfinished effect's promise never settles, and could hang a later call, so such an isolate is not reused.
        this.#end.id = this.#pendingEffects === 0 ? 1 : 0;
        return this.#end;
      }
      if (this.#backlog.length > 0) continue;
      send({ kind: Kind.idle, id: this.#receivedFrames, json: String(typeof wakeMs === "number" ? wakeMs : -1) });
    }
  }

  /** isolated-vm throws for a timeout, for the memory limit, and for a promise that was rejected with no handler. */
  #tryStep(isolate: PluginIsolate, step: () => unknown): End | undefined {
    try {
      step();
    } catch (thrown) {
      if (isolate.isDisposed) return { status: "crash", code: "memory" };
      const message = errorMessage(thrown).slice(0, MAX.logLineChars);
      const stack = thrown instanceof Error ? thrown.stack?.slice(-MAX.errorChars) : undefined;
      if (message === TIMED_OUT) return { status: "crash", code: "timeout", stack };
      if (!isolate.hasBundle) return { status: "crash", message: `Its bundle can't run: ${message}`, stack };
      const note: Note = { type: "log", level: "warn", text: `A promise was rejected with no handler: ${message}` };
      this.#sendNote(JSON.stringify(note));
    }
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
    else if (kind === Kind.cancel) send(frame);
    else if (kind === Kind.effect || kind === Kind.blockingEffect) {
      send(frame);
      if (kind === Kind.blockingEffect) return this.#waitForReply(id >>> 0);
      this.#pendingEffects++;
    }
    return true;
  }

  #waitForReply(id: number): [string, Payload | undefined] {
    for (;;) {
      const frame = receive();
      if (frame.kind === Kind.reply && frame.id === id) {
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
