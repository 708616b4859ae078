import { closest } from "fastest-levenshtein";
import type { Consulted, Question } from "../../agent/consult/question.ts";
import type { Compacted, Conversing } from "../../agent/events.ts";
import type { Conversation } from "../../agent/loop/conversation.ts";
import { Inbox } from "../../agent/loop/inbox.ts";
import type { AgentOptions } from "../../agent/options.ts";
import { findSession } from "../../agent/sessions/find.ts";
import type { Opened } from "../../agent/sessions/log.ts";
import { errorMessage, type Result, RhoError, toFailure } from "../../base/errors.ts";
import type {} from "../../generations/events.ts";
import type { Capability, Context, PromptOptions } from "../../kernel/capability.ts";
import { offerConsults } from "./consult.ts";

export type { AgentOptions, Script, ScriptReply, ScriptTurn } from "../../agent/options.ts";

/** A misspelt name would leave the agent without that tool, and nobody the wiser. */
function requireTools(ctx: Context, allowed: readonly string[]): void {
  const names = ctx.tools().map(({ name }) => name);
  const unknown = allowed.find((name) => !names.includes(name));
  if (unknown === undefined) return;
  throw new RhoError("unknown_tool", {
    problem: `--tools names "${unknown}", and there is no such tool.`,
    remedy: `${names.length > 0 ? `The nearest is "${closest(unknown, names)}". ` : ""}\`rho tools\` lists them.`,
  });
}

/** The agent, with its model and its session. The model is chosen, and pi imported, when they are first needed. */
class Agent {
  readonly #ctx: Context;
  readonly #unloaded = new AbortController();
  readonly #checkConsults: () => Promise<void>;
  #options: AgentOptions;
  /** The file to carry on, until it is opened. */
  #resumed: string | undefined;
  #session: Opened | undefined;
  #conversation: Conversation | undefined;
  /** The model that a route gave the last prompt, which the conversation still has. */
  #routed: string | undefined;
  #starting: Promise<Conversation> | undefined;
  #running: Promise<unknown> | undefined;
  inbox: Inbox | undefined;

  constructor(ctx: Context, options: AgentOptions) {
    this.#ctx = ctx;
    this.#options = options;
    this.#checkConsults = offerConsults(ctx, options);
    this.#resumed = options.sessions && findSession(options.sessions, options);
  }

  /** The conversation, with that model or else the chosen one. */
  async #withModel(model: string | undefined): Promise<Conversation> {
    const { openModel, otherModel } = await import("../../agent/models/client.ts");
    const options = { ...this.#options, ...(model !== undefined && otherModel(this.#options, model)) };
    if (this.#conversation && model !== this.#routed)
      this.#conversation.use(await openModel(this.#ctx, options), options);
    this.#conversation ??= await this.#start(options);
    this.#routed = model;
    return this.#conversation;
  }

  /** Once, though a prompt and a consult may both be the first. */
  #start(options: AgentOptions = this.#options): Promise<Conversation> {
    this.#starting ??= this.#open(options).finally(() => {
      this.#starting = undefined;
    });
    return this.#starting;
  }

  async #open(options: AgentOptions): Promise<Conversation> {
    const [ctx, resumed] = [this.#ctx, this.#resumed];
    const { sessions, fallbackModel, redact = (text) => text } = options;
    const { openModel, otherModel } = await import("../../agent/models/client.ts");
    const client = await openModel(ctx, options);
    if (fallbackModel !== undefined) {
      // Now, and not after minutes of waiting out a rate limit.
      await openModel(ctx, otherModel(options, fallbackModel)).catch((error) =>
        ctx.emit("upkeep.failed", { task: "looking up the fallback model", message: errorMessage(error) }),
      );
    }
    const { Conversation } = await import("../../agent/loop/conversation.ts");
    await this.#checkConsults();
    requireTools(ctx, options.tools ?? []);
    if (sessions) {
      this.#session = (await import("../../agent/sessions/log.ts")).openSession(sessions, resumed, redact);
      const { log, copiedFrom } = this.#session;
      const copy = copiedFrom && { copiedFrom };
      ctx.emit("agent.session", { id: log.id, file: log.file, resumed: resumed !== undefined, ...copy });
    }
    return Conversation.start(ctx, client, options, this.#session);
  }

  /** Throws `busy` if other work is running. */
  #alone<T>(work: (stop: AbortSignal) => T | Promise<T>, signal?: AbortSignal): Promise<T> {
    if (this.#running)
      throw new RhoError("busy", {
        problem: "The agent is still at work on a prompt.",
        remedy: "Wait for it, or stop it.",
      });
    const stop = AbortSignal.any(signal ? [signal, this.#unloaded.signal] : [this.#unloaded.signal]);
    // A step later, so that a listener of the first event already finds it running.
    const done = Promise.resolve(stop)
      .then(work)
      .finally(() => {
        [this.#running, this.inbox] = [undefined, undefined];
      });
    this.#running = done;
    return done;
  }

  async prompt(prompt: string, { signal, model, ...more }: PromptOptions): Promise<Result> {
    const inbox = new Inbox();
    try {
      if (!prompt.trim())
        throw new RhoError("invalid_input", {
          problem: "The prompt is empty.",
          remedy: "Say what the agent should do.",
        });
      const done = this.#alone(async (stop) => {
        this.#conversation = await this.#withModel(model);
        const { from, instruction } = more;
        this.#ctx.emit("agent.start", { prompt, model: this.#conversation.model, ...(from && { from, instruction }) });
        const result = await this.#conversation.prompt(prompt, inbox, stop, more);
        const unread = inbox.close();
        this.#ctx.emit("agent.end", { ...(result.ok ? { ok: true } : result), ...(unread.length > 0 && { unread }) });
        return result;
      }, signal);
      this.inbox = inbox;
      return await done;
    } catch (thrown) {
      return { ok: false, error: toFailure(thrown, "model_error") };
    }
  }

  async consult(question: Question, signal: AbortSignal): Promise<Consulted> {
    this.#conversation ??= await this.#start();
    return this.#conversation.consult(question, { signal: AbortSignal.any([signal, this.#unloaded.signal]) });
  }

  useModel(name: string): Promise<string> {
    return this.#alone(async () => {
      if (!name.trim())
        throw new RhoError("invalid_input", { problem: "No model was named.", remedy: "`rho models` lists them." });
      const { openModel, otherModel } = await import("../../agent/models/client.ts");
      const options = { ...this.#options, ...otherModel(this.#options, name.trim()) };
      const client = await openModel(this.#ctx, options);
      this.#options = options;
      this.#routed = undefined;
      this.#conversation?.use(client, options);
      this.#ctx.emit("agent.model", { model: client.label });
      return client.label;
    });
  }

  compact(signal: AbortSignal): Promise<Compacted> {
    return this.#alone(async (stop) => {
      if (this.#resumed !== undefined) this.#conversation ??= await this.#start();
      const compacted = await this.#conversation?.compact(stop);
      if (compacted) return compacted;
      throw new RhoError("invalid_input", { problem: "There is nothing to compact yet." });
    }, signal);
  }

  openSession(id: string | undefined): Promise<void> {
    return this.#alone(() => {
      const { sessions } = this.#options;
      this.#resumed = sessions && findSession(sessions, { resume: id });
      this.#session?.log[Symbol.dispose]();
      [this.#session, this.#conversation] = [undefined, undefined];
    });
  }

  async conversation(): Promise<Conversing> {
    const file = this.#session?.log.file ?? this.#resumed;
    if (file === undefined) return { id: null, past: [] };
    return (await import("../../agent/sessions/past.ts")).pastOf(file);
  }

  async close(): Promise<void> {
    this.#unloaded.abort();
    await Promise.allSettled([this.#running]);
    this.#session?.log[Symbol.dispose]();
  }
}

/** Provides rho's own agent, which runs on pi's loop. */
export const piRuntime = (options: AgentOptions): Capability => ({
  name: "pi-runtime",
  setup(ctx) {
    const agent = new Agent(ctx, options);
    ctx.runtime({
      name: "rho",
      prompt: (text, more) => agent.prompt(text, more),
      steer: (text) => agent.inbox?.add(text, "steer") ?? false,
      followUp: (text) => agent.inbox?.add(text, "follow_up") ?? false,
      consult: (question, signal) => agent.consult(question, signal),
      useModel: (name) => agent.useModel(name),
      compact: (signal) => agent.compact(signal),
      openSession: (id) => agent.openSession(id),
      conversation: () => agent.conversation(),
    });
    ctx.defer(() => agent.close());
  },
});
