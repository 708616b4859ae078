import type { ContentBlock, PromptResponse } from "@agentclientprotocol/sdk/unstable";
import { countTextTokens } from "../../agent/context/estimate.ts";
import { frameMessage } from "../../agent/context/relayed.ts";
import { type Inbox, PromptGuard } from "../../agent/loop/inbox.ts";
import type { Price } from "../../agent/models/price.ts";
import { type AgentPromptOptions, catchAsResult, toOutcome } from "../../agent/runtime.ts";
import { CANCELLED } from "../../base/abort.ts";
import { type Failure, type Result, RhoError, toError, toFailure } from "../../base/errors.ts";
import type { ModelReply } from "../../kernel/capability.ts";
import { type AgentIdentity, Calls } from "./calls.ts";
import { type ActionGuard, createGuard } from "./guard.ts";
import type { AcpOptions } from "./options.ts";
import { prepareAttachments } from "./prompt.ts";
import { Session } from "./session.ts";
import type { AgentSpec } from "./settings.ts";
import { Turn } from "./turn.ts";

/** The budget reserves this many tokens while a turn runs. The agent can still use more. */
const HELD_OUTPUT_TOKENS = 32_000;
/** A large model's price, assumed for an agent that reports no cost, so that a limit in dollars still stops it. */
const ASSUMED_PRICE: Price = { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25 };

const STOPS: Record<string, string> = {
  max_tokens: "it reached its limit on tokens",
  max_turn_requests: "it reached its limit on steps",
  refusal: "its model refused to go on",
  cancelled: "it gave the turn up",
};

interface OpenSession {
  session: Session;
  /** The agent has not been sent the project's instructions yet. */
  isNew: boolean;
  /** The session's total cost, as the agent last reported it. */
  billedUsd: number;
}

/** One conversation with another agent. For the budget and other gates, each whole turn counts as one model call. */
export class Driver implements AsyncDisposable {
  readonly guard = new PromptGuard();
  readonly #spec: AgentSpec;
  readonly #options: AcpOptions;
  readonly #self: AgentIdentity;
  readonly #actions: ActionGuard;
  #open: OpenSession | undefined;
  #turnSignal = AbortSignal.abort();

  constructor(spec: AgentSpec, options: AcpOptions, self: AgentIdentity) {
    this.#spec = spec;
    this.#options = options;
    this.#self = self;
    this.#actions = createGuard(self.ctx, spec.name, options);
  }

  /** Rejects if the agent never got the prompt. */
  prompt(text: string, given: AgentPromptOptions): Promise<Result> {
    return this.guard.prompt(text, (inbox, stop) => this.#converse(text, given, inbox, stop), given.signal);
  }

  async #converse(prompt: string, given: AgentPromptOptions, inbox: Inbox, signal: AbortSignal): Promise<Result> {
    const { ctx, agent, name, ask, allows } = this.#self;
    const { model, from, instruction } = given;
    if (this.#open?.session.isOver) await this.#leave();
    if (signal.aborted) throw toError(CANCELLED);
    const self = { name, ask, allows, signal: () => this.#turnSignal };
    this.#open ??= {
      session: await Session.open(ctx, this.#spec, this.#options, self, signal),
      isNew: true,
      billedUsd: 0,
    };
    const open = this.#open;
    await open.session.prepare(model, signal);
    const label = model === undefined ? this.#spec.name : `${this.#spec.name}/${model}`;
    const target = { label, takesPictures: open.session.takesPictures };
    const attached = await prepareAttachments(ctx, given, this.#options, target, signal);
    const turn = (text: string, files: ContentBlock[] = []): Promise<Result> =>
      catchAsResult("runtime_failed", () => this.#turn(open, label, text, files, signal));

    if (!agent) ctx.emit("agent.start", { prompt, model: label, ...(from && { from, instruction }) });
    const words = [from ? frameMessage(prompt, from) : prompt, instruction].filter(Boolean).join("\n\n");
    let result = await turn(words, attached);
    while (result.ok) {
      const [text] = inbox.take("follow_up");
      if (text === undefined) break;
      ctx.emit("agent.input", { text, from: "follow_up" });
      result = await turn(text);
    }
    const unread = inbox.close();
    if (!agent) ctx.emit("agent.end", { ...toOutcome(result), ...(unread.length > 0 && { unread }) });
    return result;
  }

  async #turn(
    open: OpenSession,
    model: string,
    text: string,
    files: ContentBlock[],
    signal: AbortSignal,
  ): Promise<Result> {
    const { instructions } = this.#options;
    const words = this.#self.ctx.redact(open.isNew && instructions ? `${instructions}\n\n---\n\n${text}` : text);
    const prompt: ContentBlock[] = [...files, { type: "text", text: words }];
    const ended = new AbortController();
    const during = AbortSignal.any([signal, ended.signal]);
    const calls = new Calls(this.#self, this.#options, this.#actions, during);
    const turn = new Turn(this.#self, calls);
    const inputTokens = countTextTokens(words);

    const send = async (): Promise<ModelReply> => {
      if (signal.aborted) return { usage: turn.usage(undefined, 0), error: CANCELLED };
      let response: PromptResponse | undefined;
      let error: Failure | undefined;
      this.#turnSignal = during;
      try {
        // The agent can change files with its own tools, without asking or reporting it.
        await using _checkpoint = await this.#options.checkpoint({ by: this.#spec.name });
        response = await open.session.prompt(prompt, turn, signal);
        open.isNew = false;
        error = signal.aborted ? CANCELLED : this.#describeStop(response, calls.refusal);
      } catch (thrown) {
        error = toFailure(thrown, "runtime_failed");
      }
      ended.abort();
      turn.endMessage([]);
      await calls.close();
      const usage = turn.usage(response?.usage, error?.code === "runtime_sign_in" ? 0 : inputTokens);
      const { sessionUsd } = turn;
      if (sessionUsd !== undefined) {
        // If the total has fallen, the agent has started counting again from zero.
        usage.billedUsd = sessionUsd >= open.billedUsd ? sessionUsd - open.billedUsd : sessionUsd;
        open.billedUsd = sessionUsd;
      }
      return { usage, error };
    };
    const price = this.#spec.price ?? ASSUMED_PRICE;
    const request = { model: `runtime:${model}`, inputTokens, maxOutputTokens: HELD_OUTPUT_TOKENS, price };
    const { error } = await this.#self.ctx.callModel(request, send);
    return error ? { ok: false, error } : { ok: true, output: turn.output };
  }

  #describeStop({ stopReason }: PromptResponse, refusal: Failure | undefined): Failure | undefined {
    if (stopReason === "end_turn") return undefined;
    const why = Object.hasOwn(STOPS, stopReason) ? STOPS[stopReason] : "it gave no reason that rho knows";
    const after = stopReason === "cancelled" && refusal ? ` One of its calls had been refused: ${refusal.message}` : "";
    return { code: "runtime_failed", message: `The runtime "${this.#spec.name}" stopped early: ${why}.${after}` };
  }

  /** Can only start a new session, because the agent can't read rho's sessions. */
  async openSession(id: string | undefined): Promise<void> {
    this.guard.requireIdle();
    if (id === undefined) return this.#leave();
    throw new RhoError("no_runtime", {
      problem: `The runtime "${this.#spec.name}" can't resume one of rho's sessions.`,
      remedy: "Start rho with --runtime rho.",
    });
  }

  async #leave(): Promise<void> {
    const session = this.#open?.session;
    this.#open = undefined;
    await session?.[Symbol.asyncDispose]();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.guard.stop();
    await this.guard.idle();
    await this.#leave();
  }
}
