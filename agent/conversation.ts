import { type AgentContext, type AgentLoopConfig, runAgentLoop, type StreamFn } from "@earendil-works/pi-agent-core";
import {
  type AssistantMessage,
  type AssistantMessageEventStream,
  contentText,
  createAssistantMessageEventStream,
  type Message,
} from "@earendil-works/pi-ai";
import type { Context } from "../kernel/capability.ts";
import type { Failure, Result } from "../kernel/errors.ts";
import { CANCELLED } from "./abort.ts";
import type { ModelClient } from "./model-client.ts";
import type { AgentOptions } from "./options.ts";
import { standIns } from "./tools.ts";

export const MAX_TURNS = 200;

const ITERATION_LIMIT: Failure = {
  code: "iteration_limit",
  message: `The agent was stopped after ${MAX_TURNS} model calls for one prompt. Prompt it again to let it go on.`,
};

/** A conversation, run by pi's loop. Its model requests and its tool calls all go through the kernel. */
export class Conversation {
  readonly #ctx: Context;
  readonly #options: AgentOptions;
  readonly #client: ModelClient;
  readonly #messages: Message[] = [];

  constructor(ctx: Context, client: ModelClient, options: AgentOptions) {
    this.#ctx = ctx;
    this.#options = options;
    this.#client = client;
  }

  /** Runs one prompt at a time. Rejects when a gate refuses a request; the conversation can go on after any end. */
  async prompt(prompt: string, signal: AbortSignal): Promise<Result> {
    if (signal.aborted) return { ok: false, error: CANCELLED };
    const lengthBefore = this.#messages.length;
    // What pi may run. The model is offered the kernel's tools, so between replies this is empty.
    const context: AgentContext = { messages: [...this.#messages], tools: [] };
    let turns = 0;
    let lastWords = "";
    let error: Failure | undefined;

    const request: StreamFn = async (_model, { messages }) => {
      const tools = this.#ctx.tools().map(({ name, description, parameters }) => ({ name, description, parameters }));
      const sent = { systemPrompt: this.#options.instructions, tools, messages };
      const reply = await this.#client.request(sent, signal, { purpose: "turn" });
      turns++;
      error = reply.error;
      lastWords = contentText(reply.message.content, "");
      const calls = error ? [] : reply.message.content.filter((block) => block.type === "toolCall");
      context.tools = standIns(this.#ctx, calls, this.#options.redact);
      if (!error || lastWords) {
        this.#ctx.emit("agent.message", { text: lastWords, toolCalls: calls.map(({ name }) => name) });
      }
      return finished(reply.message);
    };

    const config: AgentLoopConfig = {
      model: this.#client.model,
      convertToLlm: (messages) => messages,
      toolExecution: "sequential", // A reply often writes a plugin and then proposes it.
      prepareRequest: ({ context: { messages } }) => ({ context: Object.assign(context, { messages }) }),
      finishTurn: ({ toolResults }) => {
        context.tools = [];
        if (toolResults.length > 0 && signal.aborted) error ??= CANCELLED;
        if (toolResults.length > 0 && turns >= MAX_TURNS) error ??= ITERATION_LIMIT;
        return error ? { action: "end" } : undefined;
      },
    };

    try {
      await runAgentLoop(
        [{ role: "user", content: prompt, timestamp: Date.now() }],
        context,
        config,
        (event) => {
          if (event.type === "message_end" && !isBroken(event.message)) this.#messages.push(event.message);
        },
        signal,
        request,
      );
    } finally {
      // A prompt that was never sent is forgotten. Were it too large for the budget, so would every later one be.
      if (turns === 0) this.#messages.length = lengthBefore;
    }
    return error ? { ok: false, error } : { ok: true, output: lastWords };
  }
}

/** Providers refuse a conversation that holds half a reply. */
const isBroken = (message: Message): boolean =>
  message.role === "assistant" && (message.stopReason === "error" || message.stopReason === "aborted");

/** The reply has been streamed and charged by now, so pi's loop gets it whole. */
function finished(message: AssistantMessage): AssistantMessageEventStream {
  const stream = createAssistantMessageEventStream();
  stream.end(message);
  return stream;
}
