// From the revision of 2026 on, a question ends the request, and the client sends it again with the answer. Here the
// work waits between those rounds, so that no tool runs twice.
import { randomUUID } from "node:crypto";
import {
  type CallToolResult,
  type ElicitResult,
  type InputRequiredResult,
  inputRequired,
  isSpecType,
  type ServerContext,
} from "@modelcontextprotocol/server";
import pLimit from "p-limit";
import { acceptedContent, type Exchange, type Form, progressReporter, QUESTION_MS } from "./exchange.ts";
import { failed } from "./results.ts";

const MAX_OPEN_QUESTIONS = 256;
const KEY = "answer";

type Reply = CallToolResult | InputRequiredResult;

interface Question {
  call: Suspendable;
  answer(content: ElicitResult["content"]): void;
  expiry: Disposable;
}

class Suspendable {
  readonly cancelled = new AbortController();
  progress: Exchange["progress"] = () => undefined;
  /** What the client has yet to be sent. */
  readonly #replies: Reply[] = [];
  #wake: (() => void) | undefined;

  send(reply: Reply): void {
    this.#replies.push(reply);
    this.#wake?.();
  }

  /** Serves one request. Only while one is open can the client cancel. */
  async round(ctx: ServerContext): Promise<Reply> {
    const { signal } = ctx.mcpReq;
    const cancel = (): void => this.cancelled.abort();
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    this.progress = progressReporter(ctx);
    if (this.#replies.length === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
    signal.removeEventListener("abort", cancel);
    this.progress = () => undefined;
    return this.#replies.shift() as Reply;
  }
}

export class Rounds {
  // Boundary: client -> host. All that comes back is a random key, good once, so an answer fits only its own question.
  readonly #open = new Map<string, Question>();

  /** `work` never rejects. */
  start(ctx: ServerContext, work: (exchange: Exchange) => Promise<CallToolResult>): Promise<Reply> {
    const call = new Suspendable();
    const first = call.round(ctx);
    const inTurn = pLimit(1);
    void work({
      signal: call.cancelled.signal,
      progress: (text) => call.progress(text),
      person: { onTheClock: false, ask: (form, withdrawn) => inTurn(() => this.#ask(call, form, withdrawn)) },
    }).then((result) => call.send(result));
    return first;
  }

  async resume(ctx: ServerContext, key: unknown): Promise<Reply> {
    const given = ctx.mcpReq.inputResponses?.[KEY];
    const question = this.#close(String(key), isSpecType.ElicitResult(given) ? (given as ElicitResult) : undefined);
    if (question) return question.call.round(ctx);
    return failed({
      code: "stale",
      message: "That question is no longer open, so its answer changed nothing. Make the call again.",
    });
  }

  async #ask(call: Suspendable, form: Form, withdrawn: AbortSignal): Promise<ElicitResult["content"]> {
    if (withdrawn.aborted || this.#open.size >= MAX_OPEN_QUESTIONS) return undefined;
    const key = randomUUID();
    const { promise, resolve } = Promise.withResolvers<ElicitResult["content"]>();
    // The protocol has no way to withdraw the question. It stays open, to carry the call's result.
    const withdraw = (): void => resolve(undefined);
    withdrawn.addEventListener("abort", withdraw);
    const expiry = setTimeout(() => this.#close(key, undefined), QUESTION_MS).unref();
    this.#open.set(key, { call, answer: resolve, expiry });
    call.send(inputRequired({ inputRequests: { [KEY]: inputRequired.elicit(form) }, requestState: key }));
    return promise.finally(() => withdrawn.removeEventListener("abort", withdraw));
  }

  #close(key: string, answer: ElicitResult | undefined): Question | undefined {
    const question = this.#open.get(key);
    this.#open.delete(key);
    question?.expiry[Symbol.dispose]();
    question?.answer(acceptedContent(answer));
    return question;
  }
}
