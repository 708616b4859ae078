import { setTimeout as wait } from "node:timers/promises";
import { retryDelayMs } from "@earendil-works/pi-ai";
import { CANCELLED } from "../../base/abort.ts";
import { errorMessage, type Failure } from "../../base/errors.ts";
import type { Context } from "../../kernel/capability.ts";
import type { Request } from "../context/estimate.ts";
import type { Attribution } from "../events.ts";
import { type AgentOptions, otherModel } from "../options.ts";
import { type ModelClient, openModel, type Reply } from "./client.ts";

const DEFAULT_RETRIES = 4;
const DEFAULT_RATE_LIMIT_WAIT_MS = 300_000;
const BACKOFF = { baseDelayMs: 1000, maxAgentDelayMs: 30_000 } as const;

/** Whether any of the reply has been emitted as deltas. */
export const wasStreamed = ({ message }: Reply): boolean =>
  message.content.some((block) => (block.type === "text" ? block.text : block.type === "thinking" && block.thinking));

/** Empties a reply that `agent.retry` told listeners to drop, for when the retry doesn't happen after all. */
export const discardReply = (reply: Reply, error: Failure): Reply => ({
  ...reply,
  message: { ...reply.message, content: [], stopReason: "error" },
  error,
});

/** Sends a conversation's requests. It retries a failed one after a pause, and then tries the fallback model. */
export class Sender {
  readonly #ctx: Context;
  readonly #options: AgentOptions;
  readonly #by: Attribution;
  readonly #first: ModelClient;
  #fallback: ModelClient | undefined;
  #client: ModelClient;

  constructor(ctx: Context, client: ModelClient, options: AgentOptions, by: Attribution) {
    this.#ctx = ctx;
    this.#options = options;
    this.#by = by;
    this.#first = client;
    this.#client = client;
  }

  get client(): ModelClient {
    return this.#client;
  }

  /** Returns to the first model, since a fallback lasts for one prompt only. */
  reset(): void {
    this.#client = this.#first;
  }

  /** Returns the first good reply, or the last bad one. The caller handles an overflow. Rejects if a gate refuses. */
  async send(request: Request, signal: AbortSignal, purpose: "turn" | "compaction"): Promise<Reply> {
    const { maxRetries = DEFAULT_RETRIES, rateLimitWaitMs = DEFAULT_RATE_LIMIT_WAIT_MS } = this.#options;
    const { sleep = (ms, stop) => wait(ms, undefined, { signal: stop }) } = this.#options;
    let used = { transient: 0, rate_limit: 0, waitedMs: 0 };
    for (;;) {
      const reply = await this.#client.request(request, signal, { purpose, ...this.#by });
      const { error, retry } = reply;
      if (!error || !retry || retry.kind === "overflow") return reply;
      if (signal.aborted) return { ...reply, error: CANCELLED };

      let reason: typeof retry.kind | "fallback" = retry.kind;
      const backoffMs = Math.round(retryDelayMs(BACKOFF, ++used[reason]) * (0.75 + Math.random() / 4));
      let delayMs = Math.max(retry.afterMs ?? 0, backoffMs);
      // A Retry-After longer than the backoff counts against `rateLimitWaitMs`, even if the status wasn't 429.
      if (reason === "rate_limit" || delayMs > backoffMs) used.waitedMs += delayMs;
      if (used.transient > maxRetries || used.waitedMs > rateLimitWaitMs) {
        try {
          if (!(await this.#fallBack())) return reply;
        } catch (thrown) {
          const message = `${error.message} The fallback model can't be used: ${errorMessage(thrown)}`;
          return { ...reply, error: { ...error, message } };
        }
        [reason, delayMs, used] = ["fallback", 0, { transient: 0, rate_limit: 0, waitedMs: 0 }];
      }
      const discarded = purpose !== "compaction" && wasStreamed(reply);
      this.#ctx.emit("agent.retry", { reason, model: this.#client.label, delayMs, discarded, error, ...this.#by });
      if (delayMs > 0) await sleep(delayMs, signal).catch(() => undefined);
      if (signal.aborted) return discardReply(reply, CANCELLED);
    }
  }

  async #fallBack(): Promise<boolean> {
    const { fallbackModel: model } = this.#options;
    if (model === undefined || this.#client !== this.#first) return false;
    this.#fallback ??= await openModel(this.#ctx, otherModel(this.#options, model));
    this.#client = this.#fallback;
    return true;
  }
}
