// The agent's loop: ask the model, run the tools that it calls, and repeat until it stops calling them.
import { contentText, type Message, type ToolCall } from "@earendil-works/pi-ai";
import { CANCELLED, unlessAborted } from "../../base/abort.ts";
import { type Failure, type Result, toError } from "../../base/errors.ts";
import type { Events } from "../../kernel/events.ts";
import { nextReply, type RequestContext } from "../context/fit.ts";
import { frameMessage } from "../context/relayed.ts";
import type { AgentOptions } from "../options.ts";
import type { AgentPromptOptions } from "../runtime.ts";
import { resultMessage, userMessage } from "../sessions/messages.ts";
import { runExtensions } from "./extensions.ts";
import type { Inbox, Source } from "./inbox.ts";
import { fitResult } from "./results.ts";
import { formatTodos, openTodos } from "./todos.ts";
import { type CallContext, runWhenFree, startCalls } from "./tools.ts";

const DEFAULT_MAX_TURNS = 200;

const WRAP_UP =
  "You have reached the limit on steps for this prompt, and no more calls will run. " +
  "Say what you have done, what is left, and how to go on.";
const REMINDER = "Your todo list has open items. Go on with them, update the list, or say why you stop here.";

export interface RunParts {
  options: AgentOptions;
  systemPrompt: string;
  role: "agent" | "sub-agent" | "consulted model";
  requests: RequestContext;
  /** A function, because `maxChars` depends on the model, which changes if the fallback takes over. */
  callContext(): CallContext;
  inbox: Inbox;
  signal: AbortSignal;
}

export class Run {
  readonly #parts: RunParts;
  #hasReply = false;
  /** The number of model requests since a person last spoke. */
  #turns = 0;
  #lastReplyText = "";
  #openTodosAtReminder = Number.POSITIVE_INFINITY;

  constructor(parts: RunParts) {
    this.#parts = parts;
  }

  /** Rejects when a gate refuses a request, or the session can't be written. */
  async start(text: string, { attachments = [], from, instruction }: AgentPromptOptions): Promise<Result> {
    const { options, requests, signal } = this.#parts;
    const { history } = requests;
    if (signal.aborted) return { ok: false, error: CANCELLED };
    const lastReply = history.messages.findLast(({ role }) => role === "assistant");
    const news =
      lastReply && (await runExtensions(options.extensions, (one) => one.beforePrompt?.(lastReply.timestamp)));
    if (news) history.note("news", news);
    const words = from ? frameMessage(text, from) : text;
    const files = await requests.attachments.take(attachments, signal);
    const prompt: Message[] = [
      { ...userMessage(files.length > 0 ? [{ type: "text", text: words }, ...files] : words), ...(from && { from }) },
      ...(instruction ? [userMessage(instruction)] : []),
    ];
    for (const message of prompt) history.add(message);

    // Removes a prompt that failed before any reply. If it is too large for the budget or the model, or has a file that
    // the provider refuses, keeping it would make every later request fail too.
    const forgetPrompt = (): void => {
      if (!this.#hasReply) for (const message of prompt) history.forget(message);
    };
    const error = await this.#loop().catch((thrown) => {
      forgetPrompt();
      throw thrown;
    });
    if (error?.code === "context_overflow" || (error?.code === "model_error" && files.length > 0)) forgetPrompt();
    history.flush();
    return error ? { ok: false, error } : { ok: true, output: this.#lastReplyText };
  }

  /** Returns the failure that ended the run, if any. */
  async #loop(): Promise<Failure | undefined> {
    const { inbox, signal } = this.#parts;
    for (;;) {
      this.#readInbox("steer");
      const { calls, error } = await this.#askModel();
      if (error) return error;
      await this.#runCalls(calls);
      if (signal.aborted) return CANCELLED;
      if (calls.length > 0 || this.#readInbox("steer") || this.#remindOfTodos() || (await this.#runEndHooks()))
        continue;
      if (this.#readInbox("steer") || this.#readInbox("follow_up")) continue;
      inbox.close(); // No await comes between the last read and this, so no text can arrive unnoticed.
      return signal.aborted ? CANCELLED : undefined;
    }
  }

  /** Adds the model's next reply to the conversation, and returns its tool calls. After an error, they must not run. */
  async #askModel(): Promise<{ calls: ToolCall[]; error?: Failure }> {
    const { options, systemPrompt, requests, signal } = this.#parts;
    const { ctx, history, by } = requests;
    const { maxTurns = DEFAULT_MAX_TURNS } = options;
    if (signal.aborted) throw toError(CANCELLED);
    const { tools, news } = this.#parts.callContext().toolbox.offer();
    if (news) this.#addInput(news, "tools");
    const isLast = this.#turns++ >= maxTurns;
    if (isLast) this.#addInput(WRAP_UP, "limit"); // Tools stay listed: removing them would miss the prompt cache.
    history.flush();

    const { message, error: failed } = await nextReply(requests, { systemPrompt, tools }, signal);
    const calls = message.content.filter((block) => block.type === "toolCall");
    // This becomes the prompt's result, which is no event or tool result, so the kernel won't redact it.
    this.#lastReplyText = ctx.redact(contentText(message.content, ""));
    const error = failed ?? (isLast ? this.#describeLimit(maxTurns) : undefined);
    if (!failed || message.stopReason === "length") {
      this.#hasReply = true;
      history.add(message);
      // Providers refuse a conversation in which a call has no result.
      const text = `${error?.code}: This call did not run.`;
      if (error) for (const call of calls) history.add(resultMessage(call, [{ type: "text", text }], true));
    } else if (message.content.length > 0) {
      history.record({ ...message, stopReason: signal.aborted ? "aborted" : "error", errorMessage: failed.message });
    }
    if (!failed || this.#lastReplyText) {
      const toolCalls = error ? [] : calls.map(({ name }) => name);
      ctx.emit("agent.message", { text: this.#lastReplyText, toolCalls, ...by });
    }
    return { calls, error };
  }

  #describeLimit(maxTurns: number): Failure {
    const { role } = this.#parts;
    const next =
      role === "agent"
        ? "Prompt it again to let it go on, or raise maxTurns in your settings."
        : `Its last words: ${this.#lastReplyText}`;
    const message = `The ${role} was stopped after ${maxTurns} model calls for one prompt. ${next}`;
    return { code: "iteration_limit", message };
  }

  /** The calls overlap, but their results join the conversation in call order. */
  async #runCalls(calls: ToolCall[]): Promise<void> {
    const { options, requests, signal } = this.#parts;
    const context = this.#parts.callContext();
    const succeeded = new Set<string>();
    for (const running of startCalls(context, calls, signal)) {
      const { tool, message } = await running;
      requests.history.add(message);
      if (!message.isError) succeeded.add(tool);
    }
    if (succeeded.size === 0) return;
    const afterTools = (): Promise<string> =>
      runExtensions(options.extensions, (one) => one.afterTools?.([...succeeded], signal));
    // Hooks share the queue of exclusive tools, so that a sub-agent can't edit files while a hook runs the tests.
    await this.#addHookText(await runWhenFree(context.exclusively, () => unlessAborted(afterTools(), signal), signal));
  }

  /** Reminds again only if fewer items are open than last time, so that a model that is stuck can still stop. */
  #remindOfTodos(): boolean {
    const { todos } = this.#parts.requests.history;
    const open = openTodos(todos).length;
    if (open === 0 || open >= this.#openTodosAtReminder) return false;
    this.#openTodosAtReminder = open;
    this.#addInput(`${REMINDER}\n${formatTodos(todos)}`, "todo");
    return true;
  }

  /** Returns whether an extension gave the model more to do. */
  async #runEndHooks(): Promise<boolean> {
    const { options, role, signal } = this.#parts;
    if (role !== "agent") return false;
    const text = runExtensions(options.extensions, (one) => one.beforeEnd?.(signal));
    return this.#addHookText(await unlessAborted(text, signal));
  }

  /** Moves what a person has typed into the conversation, and returns whether there was any. */
  #readInbox(from: Source): boolean {
    const { inbox, signal } = this.#parts;
    const texts = signal.aborted ? [] : inbox.take(from);
    for (const text of texts) this.#addInput(text, from);
    if (texts.length > 0) this.#turns = 0;
    return texts.length > 0;
  }

  async #addHookText(text: string | undefined): Promise<boolean> {
    if (!text || this.#parts.signal.aborted) return false;
    this.#addInput(await fitResult(text, this.#parts.callContext()), "hook");
    return true;
  }

  #addInput(text: string, from: Events["agent.input"]["from"]): void {
    const { ctx, history, by } = this.#parts.requests;
    if (from === "steer" || from === "follow_up") history.add(userMessage(text));
    else history.note(from, text);
    ctx.emit("agent.input", { text, from, ...by });
  }
}
