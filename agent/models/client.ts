import {
  type Api,
  type AssistantMessage,
  clampThinkingLevel,
  fauxAssistantMessage,
  isContextOverflow,
  type Model,
  normalizeContext,
  type ProviderResponse,
} from "@earendil-works/pi-ai";
import { CANCELLED, unlessAborted } from "../../base/abort.ts";
import { type Failure, toFailure } from "../../base/errors.ts";
import type { Context, ModelReply, ModelRequest } from "../../kernel/capability.ts";
import { hasPdfFormat, withPdfs } from "../attachments/pdf-payload.ts";
import { Estimator, type Request } from "../context/estimate.ts";
import { redactRequest } from "../context/redaction.ts";
import type {} from "../events.ts";
import { refuseRounded } from "../loop/arguments.ts";
import { DeltaRedactor } from "../loop/deltas.ts";
import { type ModelOptions, SCRIPT_LABEL, type Thinking } from "../options.ts";
import type { Access } from "./access.ts";
import { chooseModel, type RemoteChoice } from "./choose.ts";
import { type Connection, connect } from "./connection.ts";
import { CHATGPT } from "./credentials.ts";
import { classifyRetry, cutOff, isUnreachable, limitIgnored, modelFailure, type Retry } from "./failure.ts";
import { FREE } from "./price.ts";
import { findPayloadLimit, replyLimit } from "./reply-limit.ts";
import { scriptConnection } from "./script.ts";
import { renewIfExpired } from "./sign-in.ts";
import { NO_USAGE, UsageTotal } from "./usage-total.ts";
import { parseWindows } from "./windows.ts";

export interface Reply extends ModelReply {
  message: AssistantMessage;
  /** Set when the failure may be temporary, or compacting may fix it. */
  retry?: Retry;
}

interface RequestOptions {
  /** A turn's reply is emitted as it streams in, and a compaction's is not. */
  purpose: "turn" | "compaction";
  /** The sub-agent that makes the request. */
  agent?: string;
}

/** The reply to a request that was never sent. It is empty, so no conversation keeps it. */
function unsent(error: Failure): Reply {
  const message = fauxAssistantMessage([], { stopReason: error === CANCELLED ? "aborted" : "error" });
  return { message, usage: NO_USAGE, error };
}

/** Creates the client for a model. Rejects, with a remedy, if `options` name no model that can be used. */
export async function openModel(ctx: Context, options: ModelOptions): Promise<ModelClient> {
  if (options.script) return new ModelClient(ctx, options, scriptConnection(options.script));
  const choice = await chooseModel(options);
  return new ModelClient(ctx, options, connect(choice, options.env), choice);
}

/** Returns the current key or sign-in, and renews an expired sign-in. */
export async function getCurrentAccess(
  choice: RemoteChoice | undefined,
  { credentials, env }: ModelOptions,
): Promise<Access> {
  const access = (await choice?.access((await credentials?.read()) ?? {})) ?? {};
  if (!access.signIn) return access;
  return { ...access, apiKey: (await renewIfExpired(access.signIn, credentials, env)).access };
}

/** Sends one conversation's requests, each through the kernel's gates. */
export class ModelClient {
  /** `contextWindow` is 0 where it is not known. */
  readonly model: Model<Api>;
  readonly label: string;
  /** The thinking level to ask for. With "off", requests don't mention thinking. */
  readonly thinking: Thinking;
  readonly takesPdfs: boolean;
  readonly spent: UsageTotal;
  readonly #ctx: Context;
  readonly #options: ModelOptions;
  readonly #connection: Connection;
  /** Absent for a scripted model. */
  readonly #choice: RemoteChoice | undefined;
  readonly #estimator: Estimator;

  constructor(ctx: Context, options: ModelOptions, connection: Connection, choice?: RemoteChoice) {
    this.model = connection.model;
    this.label = choice?.label ?? SCRIPT_LABEL;
    this.thinking = options.thinking ? clampThinkingLevel(this.model, options.thinking) : "off";
    this.takesPdfs = !!choice?.takesPdfs && hasPdfFormat(this.model.api);
    this.spent = new UsageTotal(this.label, choice ? choice.price : FREE);
    this.#ctx = ctx;
    this.#options = options;
    this.#connection = connection;
    this.#choice = choice;
    this.#estimator = new Estimator(this.model);
  }

  estimate(request: Request): number {
    return this.#estimator.estimate(request);
  }

  /** Rejects when a gate refuses; any other failure is in the reply. */
  async request(plain: Request, signal: AbortSignal, options: RequestOptions): Promise<Reply> {
    let access: Access | undefined;
    try {
      access = await unlessAborted(getCurrentAccess(this.#choice, this.#options), signal);
    } catch (thrown) {
      const error = toFailure(thrown, "no_key");
      return { ...unsent(error), ...(error.code === "sign_in_failed" && { retry: { kind: "transient" } }) };
    }
    if (!access || signal.aborted) return unsent(CANCELLED);

    const inputTokens = this.estimate(plain);
    const { isByContext, ...limit } = replyLimit(this.model, this.thinking, inputTokens, !access.signIn);
    const { price, howToPrice } = this.#choice ?? { price: FREE };
    const wanted = { model: this.label, inputTokens, ...limit, price, howToPrice, subscription: !!access.signIn };
    const passed = Promise.withResolvers<true>();
    const replied = this.#ctx.callModel(wanted, async (allowed): Promise<Reply> => {
      passed.resolve(true);
      if (signal.aborted) return unsent(CANCELLED);
      const reply = await this.#send(plain, { allowed, access, signal, ...options });
      this.spent.add(reply.usage);
      if (reply.message.stopReason !== "length") return reply;
      const isLowered = allowed.maxOutputTokens < wanted.maxOutputTokens;
      const overflows = !isLowered && (isByContext || isContextOverflow(reply.message, this.model.contextWindow));
      return { ...reply, error: cutOff(allowed, isLowered), ...(overflows && { retry: { kind: "overflow" } }) };
    });
    // The budget's gate may be waiting for another process. An abort at that stage returns at once.
    return (await unlessAborted(Promise.race([passed.promise, replied]), signal)) ? replied : unsent(CANCELLED);
  }

  async #send(
    plain: Request,
    sending: RequestOptions & { allowed: ModelRequest; access: Access; signal: AbortSignal },
  ): Promise<Reply> {
    const { allowed, access, signal, purpose, agent } = sending;
    let response: ProviderResponse | undefined;
    let isBuilt = false;
    let withheld: Failure | undefined;
    const clean = redactRequest(plain, this.#ctx.redact);
    const pdfs = this.takesPdfs ? withPdfs(clean.messages, this.model.api) : undefined;
    const stream = this.#connection.stream(normalizeContext({ ...clean, messages: pdfs?.messages ?? clean.messages }), {
      signal,
      access,
      maxTokens: allowed.maxOutputTokens,
      reasoning: this.thinking === "off" ? undefined : this.thinking,
      onPayload: (payload) => {
        pdfs?.fill(payload);
        isBuilt = true;
        if ((findPayloadLimit(payload) ?? this.model.maxTokens) <= allowed.maxOutputTokens) return;
        withheld = limitIgnored(allowed);
        throw new Error(withheld.message);
      },
      onResponse: (received) => (response = received),
    });
    const written: string[] = [];
    const isTurn = purpose === "turn";
    const deltas = new DeltaRedactor(this.#ctx, ({ type, text }) => {
      if (isTurn) this.#ctx.emit(type, { text, ...(agent && { agent }) });
    });
    for await (const event of stream) {
      if (event.type === "text_delta") deltas.write("agent.delta", event.delta);
      else if (event.type === "thinking_delta") deltas.write("agent.thinking", event.delta);
      else if (event.type === "toolcall_delta")
        written[event.contentIndex] = (written[event.contentIndex] ?? "") + event.delta;
    }
    deltas.flush();
    const message = refuseRounded(await stream.result(), written);
    if (withheld) return unsent(withheld);
    const windows = access.signIn && response ? parseWindows(response.headers) : [];
    if (windows.length > 0) this.#ctx.emit("model.windows", { subscription: CHATGPT, windows });
    const usage = this.#estimator.computeUsage(message, allowed);
    if (message.stopReason === "aborted") return { message, usage, error: CANCELLED };
    if (message.stopReason === "error") {
      const isFree = response ? response.status >= 400 : !isBuilt || isUnreachable(message);
      const error = modelFailure(message, { choice: this.#choice, access, response, isBuilt, windows });
      return { message, usage: isFree ? NO_USAGE : usage, error, retry: classifyRetry(message, response, windows) };
    }
    if (isTurn) this.#estimator.learn(plain, message);
    return { message, usage };
  }
}
