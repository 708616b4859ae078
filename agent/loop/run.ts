import { type AgentContext, type AgentLoopConfig, type AgentTool, runAgentLoop } from "@earendil-works/pi-agent-core";
import {
  type AssistantMessage,
  type AssistantMessageEventStream,
  contentText,
  createAssistantMessageEventStream,
  type Message,
  type ToolCall,
} from "@earendil-works/pi-ai";
import { CANCELLED, unlessAborted } from "../../base/abort.ts";
import { type Failure, type Result, toError } from "../../base/errors.ts";
import type { PromptOptions } from "../../kernel/capability.ts";
import type { Events } from "../../kernel/events.ts";
import { type Fitting, nextReply } from "../context/fit.ts";
import { framed } from "../context/relayed.ts";
import type { AgentOptions } from "../options.ts";
import { resultMessage, userMessage } from "../sessions/messages.ts";
import type { Inbox, Source } from "./inbox.ts";
import { fitted } from "./results.ts";
import { openTodos, todoText } from "./todos.ts";
import { type Answer, type Bench, inTurn, startCalls } from "./tools.ts";

export const DEFAULT_MAX_TURNS = 200;

const WRAP_UP =
  "You have reached the limit on steps for this prompt, and no more calls will run. " +
  "Say what you have done, what is left, and how to go on.";
const REMINDER = "Your todo list has open items. Go on with them, update the list, or say why you stop here.";

export interface RunParts {
  options: AgentOptions;
  isTask: boolean;
  fitting: Fitting;
  /** For the model of the moment. */
  bench(): Bench;
  inbox: Inbox;
  signal: AbortSignal;
}

/**
 * One prompt, taken through pi's loop. pi decides what comes next; requests, calls and the conversation are ours, since
 * the kernel must see the first two, and the third may be compacted between any two turns.
 */
export class Run {
  readonly #parts: RunParts;
  /** What pi may run. The model is offered the kernel's tools, so between replies this is empty. */
  readonly #context: AgentContext = { messages: [], tools: [] };
  #isAnswered = false;
  /** Since a person last spoke. */
  #turns = 0;
  #lastWords = "";
  #error: Failure | undefined;
  /** The tools whose calls succeeded in this turn. */
  #succeeded: string[] = [];
  #openAtReminder = Number.POSITIVE_INFINITY;

  constructor(parts: RunParts) {
    this.#parts = parts;
  }

  /** Rejects when a gate refuses a request, or the session can't be written. */
  async play(text: string, { attachments = [], from, instruction }: PromptOptions): Promise<Result> {
    const { options, fitting, signal } = this.#parts;
    if (signal.aborted) return { ok: false, error: CANCELLED };
    const lastReply = fitting.history.messages.findLast(({ role }) => role === "assistant");
    const news = lastReply && (await options.beforePrompt?.(lastReply.timestamp));
    if (news) fitting.history.note("news", news);
    const config: AgentLoopConfig = {
      model: fitting.sender.client.model,
      convertToLlm: (messages) => messages,
      toolExecution: "sequential", // The order in which results are taken. The calls themselves overlap.
      prepareRequest: ({ context: { messages } }) => ({ context: Object.assign(this.#context, { messages }) }),
      finishTurn: () => this.#finishTurn(),
      getSteeringMessages: async () => this.#hear("steer"),
      getFollowUpMessages: () => this.#beforeEnd(),
    };
    const words = from ? framed(text, from) : text;
    const files = await fitting.attachments.take(attachments, signal);
    const prompt: Message[] = [
      { ...userMessage(files.length > 0 ? [{ type: "text", text: words }, ...files] : words), ...(from && { from }) },
      ...(instruction ? [userMessage(instruction)] : []),
    ];
    const forget = (): void => {
      if (!this.#isAnswered) for (const message of prompt) fitting.history.forget(message);
    };
    for (const message of prompt) fitting.history.add(message);
    try {
      // pi gets no signal, as it would then answer for calls that have run.
      await runAgentLoop(
        prompt,
        this.#context,
        config,
        () => undefined,
        undefined,
        () => this.#turn(),
      );
    } catch (thrown) {
      forget(); // Too large for the budget, it would block every later one.
      throw thrown;
    }
    // So would a file that the provider refuses.
    if (this.#error?.code === "context_overflow" || (this.#error?.code === "model_error" && files.length > 0)) forget();
    fitting.history.flush();
    return this.#error ? { ok: false, error: this.#error } : { ok: true, output: this.#lastWords };
  }

  async #turn(): Promise<AssistantMessageEventStream> {
    const { options, fitting, signal } = this.#parts;
    const { ctx, history, by } = fitting;
    const { maxTurns = DEFAULT_MAX_TURNS } = options;
    if (signal.aborted) throw toError(CANCELLED);
    const { tools, news } = this.#parts.bench().toolbox.offer();
    if (news) this.#say(news, "tools");
    const isLast = this.#turns++ >= maxTurns;
    if (isLast) this.#say(WRAP_UP, "limit"); // The tools stay on offer, or the whole request would miss the cache.
    history.flush();

    const { message, error } = await nextReply(fitting, { systemPrompt: options.instructions, tools }, signal);
    const isWhole = !error || message.stopReason === "length";
    const calls = message.content.filter((block) => block.type === "toolCall");
    this.#isAnswered ||= isWhole;
    this.#lastWords = fitting.redact(contentText(message.content, ""));
    this.#error = error ?? (isLast ? this.#limitReached(maxTurns) : undefined);
    if (isWhole) history.add(message);
    else if (message.content.length > 0)
      history.record({ ...message, stopReason: signal.aborted ? "aborted" : "error", errorMessage: error.message });
    if (!error || this.#lastWords) {
      const toolCalls = this.#error ? [] : calls.map(({ name }) => name);
      ctx.emit("agent.message", { text: this.#lastWords, toolCalls, ...by });
    }
    if (!this.#error) return this.#withCalls(message, calls);
    const text = `${this.#error.code}: This call did not run.`;
    if (isWhole) for (const call of calls) history.add(resultMessage(call, [{ type: "text", text }], true));
    return finished({ ...message, stopReason: "error" });
  }

  #limitReached(maxTurns: number): Failure {
    const stopped = `was stopped after ${maxTurns} model calls for one prompt.`;
    const message = this.#parts.isTask
      ? `The ${this.#parts.fitting.by.agent?.startsWith("consult-") ? "consulted model" : "sub-agent"} ${stopped} Its last words: ${this.#lastWords}`
      : `The agent ${stopped} Prompt it again to let it go on, or raise maxTurns in your settings.`;
    return { code: "iteration_limit", message };
  }

  /**
   * Starts the calls, and gives pi a stand-in that only waits for each. With the real tool, pi would validate and coerce
   * against its schema in the host, where a plugin's `pattern` can run for ever.
   */
  #withCalls(message: AssistantMessage, calls: ToolCall[]): AssistantMessageEventStream {
    const answers = startCalls(this.#parts.bench(), calls, this.#parts.signal);
    const standIn: AgentTool = {
      name: "call",
      label: "call",
      description: "",
      parameters: {},
      execute: async (place) => {
        const { tool, message: result } = await (answers[Number(place)] as Promise<Answer>);
        this.#parts.fitting.history.add(result);
        if (!result.isError) this.#succeeded.push(tool);
        return { content: [], details: undefined };
      },
    };
    this.#context.tools = [standIn];
    const content = calls.map(
      (_, place): ToolCall => ({ type: "toolCall", id: `${place}`, name: "call", arguments: {} }),
    );
    return finished({ ...message, content });
  }

  async #finishTurn(): Promise<{ action: "end" } | undefined> {
    const { options, signal } = this.#parts;
    const tools = [...new Set(this.#succeeded)];
    this.#succeeded = [];
    this.#context.tools = [];
    if (options.afterTools && tools.length > 0) {
      // Alone, like a tool that changes things: a sub-agent's edit would spoil a run of the tests.
      const hook = (): Promise<string | undefined> =>
        unlessAborted(Promise.resolve(options.afterTools?.(tools, signal)), signal);
      await this.#sayForHook(await inTurn(this.#parts.bench().exclusively, hook, signal));
    }
    if (signal.aborted) this.#error ??= CANCELLED;
    return this.#error ? { action: "end" } : undefined;
  }

  /** The model would stop here. Whatever this gives keeps it going. */
  async #beforeEnd(): Promise<Message[]> {
    const { options, isTask, fitting, inbox, signal } = this.#parts;
    const { todos } = fitting.history;
    const open = openTodos(todos).length;
    // Again only after progress, so that a model that can't finish is let go.
    if (open > 0 && open < this.#openAtReminder) {
      this.#openAtReminder = open;
      return [this.#say(`${REMINDER}\n${todoText(todos)}`, "todo")];
    }
    if (options.beforeEnd && !isTask) {
      const said = await this.#sayForHook(await unlessAborted(options.beforeEnd(signal), signal));
      if (said) return [said];
    }
    if (signal.aborted) this.#error ??= CANCELLED;
    const steering = this.#hear("steer");
    const heard = steering.length > 0 ? steering : this.#hear("follow_up");
    if (heard.length === 0) inbox.close(); // In the same step as the last look, so that nothing slips in between.
    return heard;
  }

  #hear(from: Source): Message[] {
    const { inbox, signal } = this.#parts;
    const texts = signal.aborted ? [] : inbox.take(from);
    if (texts.length > 0) this.#turns = 0;
    return texts.map((text) => this.#say(text, from));
  }

  async #sayForHook(text: string | undefined): Promise<Message | undefined> {
    if (!text || this.#parts.signal.aborted) return undefined;
    return this.#say(await fitted(text, this.#parts.bench().reading), "hook");
  }

  #say(text: string, from: Events["agent.input"]["from"]): Message {
    const { ctx, history, by } = this.#parts.fitting;
    const message = userMessage(text);
    if (from === "steer" || from === "follow_up") history.add(message);
    else history.note(from, text);
    ctx.emit("agent.input", { text, from, ...by });
    return message;
  }
}

/** The reply has been streamed and charged by now, so pi's loop gets it whole. */
function finished(message: AssistantMessage): AssistantMessageEventStream {
  const stream = createAssistantMessageEventStream();
  stream.end(message);
  return stream;
}
