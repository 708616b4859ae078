import { MB } from "../../base/bytes.ts";
import { byteSize } from "../frames.ts";
import type { Frame } from "../protocol.ts";

const MAX_BYTES = 4 * MB;

type Reply = Pick<Frame, "json" | "payload">;

/** Records a job's first replies, so that a copy of the job can receive them without performing the effects again. */
export class Transcript {
  readonly #replies = new Map<string, Reply[]>();
  #bytes = 0;

  add(request: string, given: Reply): void {
    if (this.#bytes <= MAX_BYTES) this.#bytes += request.length + given.json.length + byteSize(given.payload);
    if (this.#bytes > MAX_BYTES) return;
    // The host reads the parts of a large file into one buffer, again and again.
    const { json, payload } = given;
    const isShared = typeof payload === "object" && payload.buffer.byteLength >= MB;
    const reply = isShared ? { json, payload: Buffer.from(payload) } : given;
    const replies = this.#replies.get(request);
    if (replies) replies.push(reply);
    else this.#replies.set(request, [reply]);
  }

  /** Repeated requests get their replies in the recorded order, and each reply is used once. */
  take(request: string): Reply | undefined {
    return this.#replies.get(request)?.shift();
  }
}
