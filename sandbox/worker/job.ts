import { errorMessage } from "../../base/errors.ts";
import { MAX_JSON_BYTES, MAX_PAYLOAD_BYTES, sizeOf } from "../frames.ts";
import { MAX } from "../limits.ts";
import { type End, type Frame, Kind, type Note, type Payload } from "../protocol.ts";
import { flush, receive, send } from "./channel.ts";
import type { Guest } from "./guest.ts";

const TIMED_OUT = "Script execution timed out.";

const isPayload = (value: unknown): value is Payload | undefined =>
  value === undefined || typeof value === "string" || value instanceof Uint8Array;

const HEADROOM: undefined[] = new Array(12_000).fill(undefined);

/**
 * A guest calls the worker on its own stack, which it may have all but used up. An overflow halfway through a frame
 * would leave bytes of the plugin's choosing to be read as the next call, so it is made to happen here instead.
 */
const requireStack = (): void => Reflect.apply(Function.prototype, undefined, HEADROOM);

const ending = (end: End): Frame => ({ kind: Kind.end, id: 0, json: JSON.stringify(end) });

/** One load or one call, from its first frame until its isolate is idle. */
export class RunningJob {
  /** Frames that came while the guest was blocked on another. */
  readonly #backlog: Frame[] = [];
  #given = 0;
  #pendingEffects = 0;
  #noteBytes = 0;
  #end: Frame | undefined;

  /** Returns the `end` frame. Its id is 1 if the isolate is fit to use again. */
  run(guest: Guest, first: Frame): Frame {
    for (let frame = first; ; frame = this.#backlog.shift() ?? receive()) {
      this.#given++;
      if (frame.kind === Kind.reply) this.#pendingEffects--;
      let wakeMs: unknown;
      const failure =
        this.#guarded(guest, () => guest.turn(frame)) ??
        this.#guarded(guest, () => {
          if (!this.#end) wakeMs = guest.turn({ kind: Kind.idle, id: 0, json: "", remainingMs: frame.remainingMs });
        });
      if (failure) return ending(failure);
      // A promise that waits for a pending effect would never settle, and a later call might await it.
      if (this.#end) {
        this.#end.id = this.#pendingEffects === 0 ? 1 : 0;
        return this.#end;
      }
      if (this.#backlog.length > 0) continue;
      send({ kind: Kind.idle, id: this.#given, json: String(typeof wakeMs === "number" ? wakeMs : -1) });
    }
  }

  /** isolated-vm throws for a timeout, for the memory limit, and for a promise that was rejected with no handler. */
  #guarded(guest: Guest, turn: () => unknown): End | undefined {
    try {
      turn();
    } catch (thrown) {
      if (guest.isDisposed) return { status: "crash", code: "memory" };
      const message = errorMessage(thrown).slice(0, MAX.logLineChars);
      const stack = thrown instanceof Error ? thrown.stack?.slice(-MAX.errorChars) : undefined;
      if (message === TIMED_OUT) return { status: "crash", code: "timeout", stack };
      if (!guest.hasBundle) return { status: "crash", message: `Its bundle can't run: ${message}`, stack };
      const note: Note = { type: "log", level: "warn", text: `A promise was rejected with no handler: ${message}` };
      this.#note(JSON.stringify(note));
    }
    return undefined;
  }

  // Boundary: guest -> worker. The plugin picks types and sizes; only capped text and bytes go on to the host.
  fromGuest(kind: unknown, id: unknown, json: unknown, payload: unknown): unknown {
    if (typeof kind !== "number" || typeof id !== "number" || typeof json !== "string" || !isPayload(payload)) {
      return false;
    }
    if (sizeOf(json) > MAX_JSON_BYTES || sizeOf(payload) > MAX_PAYLOAD_BYTES) return false;
    const frame = { kind, id, json, payload };
    if (kind === Kind.end) {
      this.#end ??= frame;
      return true;
    }
    requireStack();
    if (kind === Kind.note) this.#note(json);
    else if (kind === Kind.cancel) send(frame);
    else if (kind === Kind.effect || kind === Kind.blockingEffect) {
      send(frame);
      if (kind === Kind.blockingEffect) return this.#replyTo(id >>> 0);
      this.#pendingEffects++;
    }
    return true;
  }

  #replyTo(id: number): [string, Payload | undefined] {
    for (;;) {
      const frame = receive();
      if (frame.kind === Kind.reply && frame.id === id) {
        this.#given++;
        return [frame.json, frame.payload];
      }
      this.#backlog.push(frame);
    }
  }

  /** Sent at once, so that the lines before an endless loop are not lost with the worker. */
  #note(json: string): void {
    if (this.#noteBytes > MAX.logBytes) return;
    this.#noteBytes += sizeOf(json); // The line that passes the limit is sent, so that the host can say so.
    send({ kind: Kind.note, id: 0, json });
    flush();
  }
}
