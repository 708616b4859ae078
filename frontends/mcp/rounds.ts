// Since MCP 2026-07-28, a server asks a question in its response, and the client repeats the request with the answer.
// Each such request is a "round". The tool call stays suspended between rounds, so that it doesn't run twice.

import { randomUUID } from "node:crypto";
import { addAbortListener } from "node:events";
import {
  type CallToolResult,
  type ElicitResult,
  type InputRequiredResult,
  inputRequired,
  isSpecType,
  type ServerContext,
} from "@modelcontextprotocol/server";
import pLimit from "p-limit";
import {
  acceptedContent,
  type CallContext,
  createProgressReporter,
  type Form,
  QUESTION_TIMEOUT_MS,
} from "./call-context.ts";
import { toErrorResult } from "./results.ts";

const MAX_OPEN_QUESTIONS = 256;
const KEY = "answer";

type Reply = CallToolResult | InputRequiredResult;

interface Question {
  call: SuspendableCall;
  answer(content: ElicitResult["content"]): void;
  expiry: Disposable;
}

class SuspendableCall {
  readonly cancelled = new AbortController();
  progress: CallContext["progress"] = () => undefined;
  /** Questions and the final result, queued until the client sends a request that one of them can respond to. */
  readonly #replies: Reply[] = [];
  #wake: (() => void) | undefined;

  send(reply: Reply): void {
    this.#replies.push(reply);
    this.#wake?.();
  }

  /** Waits for the response to one request. The client can cancel the call only while a request is open. */
  async round(ctx: ServerContext): Promise<Reply> {
    const { signal } = ctx.mcpReq;
    const cancel = (): void => this.cancelled.abort();
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    this.progress = createProgressReporter(ctx);
    if (this.#replies.length === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
    signal.removeEventListener("abort", cancel);
    this.progress = () => undefined;
    return this.#replies.shift() as Reply;
  }
}

export class Rounds {
  // Boundary: client -> host. Keys are random and used once, so a client can't apply an answer to another question.
  readonly #open = new Map<string, Question>();

  /** Starts `work`, which must never reject. Resolves to its first question, or else to its result. */
  start(ctx: ServerContext, work: (context: CallContext) => Promise<CallToolResult>): Promise<Reply> {
    const call = new SuspendableCall();
    const first = call.round(ctx);
    const oneAtATime = pLimit(1);
    void work({
      signal: call.cancelled.signal,
      progress: (text) => call.progress(text),
      person: {
        countsAgainstTimeout: false,
        ask: (form, withdrawn) => oneAtATime(() => this.#ask(call, form, withdrawn)),
      },
    }).then((result) => call.send(result));
    return first;
  }

  async resume(ctx: ServerContext, key: unknown): Promise<Reply> {
    const given = ctx.mcpReq.inputResponses?.[KEY];
    const question = this.#close(String(key), isSpecType.ElicitResult(given) ? (given as ElicitResult) : undefined);
    if (question) return question.call.round(ctx);
    const message = "That question is no longer open, so its answer changed nothing. Make the call again.";
    return toErrorResult({ code: "stale", message });
  }

  async #ask(call: SuspendableCall, form: Form, withdrawn: AbortSignal): Promise<ElicitResult["content"]> {
    if (withdrawn.aborted || this.#open.size >= MAX_OPEN_QUESTIONS) return undefined;
    const key = randomUUID();
    const { promise, resolve } = Promise.withResolvers<ElicitResult["content"]>();
    // MCP can't withdraw a question, so it stays in `#open`, and the client's eventual answer fetches the result.
    using _withdrawal = addAbortListener(withdrawn, () => resolve(undefined));
    const expiry = setTimeout(() => this.#close(key, undefined), QUESTION_TIMEOUT_MS).unref();
    this.#open.set(key, { call, answer: resolve, expiry });
    call.send(inputRequired({ inputRequests: { [KEY]: inputRequired.elicit(form) }, requestState: key }));
    return await promise;
  }

  #close(key: string, answer: ElicitResult | undefined): Question | undefined {
    const question = this.#open.get(key);
    this.#open.delete(key);
    question?.expiry[Symbol.dispose]();
    question?.answer(acceptedContent(answer));
    return question;
  }
}
