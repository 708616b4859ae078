import { type Api, type AssistantMessage, type Message, type Model, normalizeContext } from "@earendil-works/pi-ai";
import type { Context, ModelReply, ModelRequest } from "../kernel/capability.ts";
import type { Failure } from "../kernel/errors.ts";
import type { Usage } from "../kernel/events.ts";
import { CANCELLED } from "./abort.ts";
import { chooseModel, type ModelChoice } from "./choose-model.ts";
import { type Connection, connect } from "./connection.ts";
import { InputEstimator, type Request, usageOf } from "./estimate.ts";
import type {} from "./events.ts";
import { isUnreachable, modelFailure, type Retry, retryOf } from "./model-failure.ts";
import type { ModelOptions } from "./options.ts";
import { type Redact, redactJson } from "./redact.ts";

const MAX_REPLY_TOKENS = 32_000;
const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };

export type { Request };

export interface Reply extends ModelReply {
  message: AssistantMessage;
  /** Set when the request failed in a way that may pass. */
  retry?: Retry;
}

export interface Occasion {
  /** A "turn" and its "retry" stream their reply as events. Any other, such as "compaction", is silent. */
  purpose: string;
  /** The sub-agent that asks. */
  agent?: string;
}

/** The only way to a model. Rejects, saying how to add one, if `options` name none that can be used. */
export async function openModel(ctx: Context, options: ModelOptions): Promise<ModelClient> {
  return new ModelClient(ctx, chooseModel(options), options);
}

/** Options for another model, such as a fallback. An endpoint and a key that were given for the first stay behind. */
export const otherModel = (options: ModelOptions, model: string): ModelOptions => ({
  ...options,
  model,
  apiKey: undefined,
  baseUrl: undefined,
});

/** Sends one conversation's requests, each through the kernel's gates. */
export class ModelClient {
  /** `contextWindow` is 0 where it is not known. */
  readonly model: Model<Api>;
  /** The model's name for people and for events. */
  readonly label: string;
  readonly #connection: Connection;
  readonly #ctx: Context;
  readonly #choice: ModelChoice;
  readonly #options: ModelOptions;
  readonly #estimator = new InputEstimator();

  constructor(ctx: Context, choice: ModelChoice, options: ModelOptions) {
    this.#connection = connect(choice);
    this.model = this.#connection.model;
    this.label = choice.label;
    this.#ctx = ctx;
    this.#choice = choice;
    this.#options = options;
  }

  /** The request's input, in tokens. */
  estimate(request: Request): number {
    return this.#estimator.estimate(request);
  }

  /** Rejects when a gate refuses; any other failure is in the reply. */
  request(plain: Request, signal: AbortSignal, occasion: Occasion): Promise<Reply> {
    const { redact } = this.#options;
    const request = redact ? redactRequest(plain, redact) : plain;
    const wanted = {
      model: this.#choice.label,
      inputTokens: this.estimate(plain),
      maxOutputTokens: Math.min(this.model.maxTokens, MAX_REPLY_TOKENS),
    };
    return this.#ctx.callModel(wanted, async (allowed) => {
      const reply = await this.#send(request, allowed, signal, occasion);
      if (!reply.error) this.#estimator.learn(plain, reply.message);
      if (reply.message.stopReason !== "length") return reply;
      return { ...reply, error: cutOff(allowed.maxOutputTokens, wanted.maxOutputTokens) };
    });
  }

  async #send(
    request: Request,
    allowed: ModelRequest,
    signal: AbortSignal,
    { purpose, agent }: Occasion,
  ): Promise<Reply> {
    let status: number | undefined;
    let headers: Record<string, string> = {};
    let withheld: Failure | undefined;
    const stream = this.#connection.stream(normalizeContext(request), {
      signal,
      maxTokens: allowed.maxOutputTokens,
      onPayload(payload) {
        withheld = checkLimit(payload, allowed);
        if (withheld) throw new Error(withheld.message);
      },
      onResponse(response) {
        ({ status, headers } = response);
      },
    });
    for await (const event of stream) {
      if (purpose !== "turn" && purpose !== "retry") continue;
      if (event.type === "text_delta") this.#ctx.emit("agent.delta", { text: event.delta, ...(agent && { agent }) });
      if (event.type === "thinking_delta")
        this.#ctx.emit("agent.thinking", { text: event.delta, ...(agent && { agent }) });
    }
    const message = await stream.result();
    const usage = usageOf(message, allowed);
    if (withheld) return { message, usage: NO_USAGE, error: withheld };
    if (message.stopReason === "aborted") return { message, usage, error: CANCELLED };
    if (message.stopReason === "error") {
      const isFree = status === undefined ? isUnreachable(message) : status >= 400;
      return {
        message,
        usage: isFree ? NO_USAGE : usage,
        error: modelFailure(this.#choice, message, status),
        retry: retryOf(message, status, headers),
      };
    }
    return { message, usage };
  }
}

/** pi takes `maxTokens` as a wish, and may raise it or leave it out. What counts is the payload. */
function checkLimit(payload: unknown, { model, maxOutputTokens }: ModelRequest): Failure | undefined {
  const fields = payload as Record<string, unknown>;
  const limit = fields.max_tokens ?? fields.max_completion_tokens ?? fields.max_output_tokens;
  if (typeof limit === "number" && limit <= maxOutputTokens) return undefined;
  return {
    code: "model_error",
    message:
      `A reply from ${model} can't be held to ${maxOutputTokens} tokens, so the request was not sent. ` +
      "Check that the key is an API key and not a sign-in token, or choose another --model.",
  };
}

function cutOff(allowedTokens: number, wantedTokens: number): Failure {
  const cut = `The reply was cut off at its limit of ${allowedTokens.toLocaleString("en")} tokens`;
  return allowedTokens < wantedTokens
    ? { code: "budget_exceeded", message: `${cut}, all that the budget had left. Raise it with --budget-tokens N.` }
    : { code: "model_error", message: `${cut}, or where the model's context ends. Ask for less at a time.` };
}

/** Ids and signed thinking stay as they are: the provider made them, and checks them. */
function redactRequest({ systemPrompt, tools, messages }: Request, redact: Redact): Request {
  const redactMessage = <M extends Message>(message: M): M => ({
    ...message,
    content:
      typeof message.content === "string"
        ? redact(message.content)
        : message.content.map((block) => {
            if (block.type === "text") return { ...block, text: redact(block.text) };
            return block.type === "toolCall" ? { ...block, arguments: redactJson(block.arguments, redact) } : block;
          }),
  });
  return {
    systemPrompt: redact(systemPrompt),
    tools: tools.map(({ name, description, parameters }) => ({
      name,
      description: redact(description),
      parameters: redactJson(parameters, redact),
    })),
    messages: messages.map(redactMessage),
  };
}
