import { MB } from "../../base/bytes.ts";
import { sizeOf } from "../frames.ts";
import type { Frame } from "../protocol.ts";

const MAX_BYTES = 4 * MB;

type Reply = Pick<Frame, "json" | "payload">;

/** The first replies that a job was given, so that a copy of it can be given the same with no effect performed. */
export class Transcript {
  readonly #replies = new Map<string, Reply[]>();
  #bytes = 0;

  add(asked: string, reply: Reply): void {
    this.#bytes += asked.length + reply.json.length + sizeOf(reply.payload);
    if (this.#bytes > MAX_BYTES) return;
    const replies = this.#replies.get(asked);
    if (replies) replies.push(reply);
    else this.#replies.set(asked, [reply]);
  }

  /** Replies to the same request come in their order, each once. */
  take(asked: string): Reply | undefined {
    return this.#replies.get(asked)?.shift();
  }
}
