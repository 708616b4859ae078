import { closest } from "fastest-levenshtein";
import type { ConsultResult, Question } from "../../agent/consult/question.ts";
import type {} from "../../agent/events.ts";
import type { Conversation } from "../../agent/loop/conversation.ts";
import { type Inbox, PromptGuard } from "../../agent/loop/inbox.ts";
import type { ModelClient } from "../../agent/models/client.ts";
import { type AgentOptions, otherModel } from "../../agent/options.ts";
import {
  type AgentPromptOptions,
  type AgentRuntime,
  type Consultant,
  catchAsResult,
  toOutcome,
} from "../../agent/runtime.ts";
import { findSession } from "../../agent/sessions/find.ts";
import type { OpenSession } from "../../agent/sessions/log.ts";
import { errorMessage, invalidInput, type Result, RhoError } from "../../base/errors.ts";
import type {} from "../../generations/events.ts";
import type { Capability, Context } from "../../kernel/capability.ts";
import { offerConsults } from "./consult.ts";

const openModel = async (ctx: Context, options: AgentOptions): Promise<ModelClient> =>
  (await import("../../agent/models/client.ts")).openModel(ctx, options);

/** Throws if `--tools` names an unknown tool, since a typo would silently leave the agent without it. */
function requireTools(ctx: Context, allowed: readonly string[]): void {
  const names = ctx.tools().map(({ name }) => name);
  const unknown = allowed.find((name) => !names.includes(name));
  if (unknown === undefined) return;
  throw new RhoError("unknown_tool", {
    problem: `--tools names "${unknown}", and there is no such tool.`,
    remedy: `${names.length > 0 ? `The nearest is "${closest(unknown, names)}". ` : ""}\`rho tools\` lists them.`,
  });
}

/** The agent, with its model and its session. The model is chosen, and the loop imported, on first use. */
class Agent implements AgentRuntime, Consultant {
  readonly name = "rho";
  readonly #guard = new PromptGuard();
  readonly #ctx: Context;
  readonly #unloaded = new AbortController();
  readonly #checkConsults: () => Promise<void>;
  #options: AgentOptions;
  /** The file of the session to resume, if any. */
  #resumed: string | undefined;
  #session: OpenSession | undefined;
  #conversation: Conversation | undefined;
  /** The model that a route chose for the last prompt, which the conversation is still using. */
  #routed: string | undefined;
  #starting: Promise<Conversation> | undefined;

  constructor(ctx: Context, options: AgentOptions) {
    this.#ctx = ctx;
    this.#options = options;
    this.#checkConsults = offerConsults(ctx, options.consult ?? {}, (model, role) => this.#isUsable(model, role));
    this.#resumed = options.sessions && findSession(options.sessions, options);
  }

  /** Returns the conversation, switched to a route's `model`, or else back to the user's own choice. */
  async #withModel(model: string | undefined): Promise<Conversation> {
    const options = otherModel(this.#options, model);
    if (this.#conversation && model !== this.#routed)
      this.#conversation.use(await openModel(this.#ctx, options), options);
    const conversation = await this.#start(options);
    this.#routed = model;
    return conversation;
  }

  /** Opens the conversation once, even if a prompt and a consult both need it first. */
  async #start(options: AgentOptions = this.#options): Promise<Conversation> {
    if (this.#conversation) return this.#conversation;
    this.#starting ??= this.#open(options).finally(() => (this.#starting = undefined));
    this.#conversation = await this.#starting;
    return this.#conversation;
  }

  /** Whether the model exists and has a key. If not, emits `upkeep.failed` with the reason. */
  async #isUsable(model: string, role: string): Promise<boolean> {
    const report = (error: unknown): void =>
      this.#ctx.emit("upkeep.failed", { task: `looking up ${role}`, message: errorMessage(error) });
    return Boolean(await openModel(this.#ctx, otherModel(this.#options, model)).catch(report));
  }

  async #open(options: AgentOptions): Promise<Conversation> {
    const [ctx, resumed] = [this.#ctx, this.#resumed];
    const { sessions, fallbackModel } = options;
    const client = await openModel(ctx, options);
    // Reports a bad fallback model now, and not after minutes of waiting out a rate limit.
    if (fallbackModel !== undefined) await this.#isUsable(fallbackModel, "the fallback model");
    const { Conversation } = await import("../../agent/loop/conversation.ts");
    await this.#checkConsults();
    requireTools(ctx, options.tools ?? []);
    if (sessions) {
      this.#session = (await import("../../agent/sessions/log.ts")).openSession(sessions, resumed, ctx);
      const { log, copiedFrom } = this.#session;
      const copy = copiedFrom && { copiedFrom };
      ctx.emit("agent.session", { id: log.id, file: log.file, resumed: resumed !== undefined, ...copy });
    }
    return Conversation.start(ctx, client, options, this.#session);
  }

  prompt(prompt: string, { signal, model, ...more }: AgentPromptOptions): Promise<Result> {
    const converse = async (inbox: Inbox, stop: AbortSignal): Promise<Result> => {
      const conversation = await this.#withModel(model);
      const { from, instruction } = more;
      this.#ctx.emit("agent.start", { prompt, model: conversation.model, ...(from && { from, instruction }) });
      const result = await conversation.prompt(prompt, inbox, stop, more);
      const unread = inbox.close();
      this.#ctx.emit("agent.end", { ...toOutcome(result), ...(unread.length > 0 && { unread }) });
      return result;
    };
    return catchAsResult("model_error", () => this.#guard.prompt(prompt, converse, signal));
  }

  async consult(question: Question, signal: AbortSignal): Promise<ConsultResult> {
    return (await this.#start()).consult(question, { signal: AbortSignal.any([signal, this.#unloaded.signal]) });
  }

  readonly controls: AgentRuntime["controls"] = {
    steer: (text) => this.#guard.deliver(text, "steer"),
    followUp: (text) => this.#guard.deliver(text, "follow_up"),
    useModel: (name) =>
      this.#guard.run(async () => {
        if (!name.trim()) throw invalidInput("No model was named.", "`rho models` lists them.");
        const options = otherModel(this.#options, name.trim());
        const client = await openModel(this.#ctx, options);
        this.#options = options;
        this.#routed = undefined;
        this.#conversation?.use(client, options);
        this.#ctx.emit("agent.model", { model: client.label });
        return client.label;
      }),
    compact: (signal) =>
      this.#guard.run(async (stop) => {
        if (this.#resumed !== undefined) await this.#start();
        const compacted = await this.#conversation?.compact(stop);
        if (compacted) return compacted;
        throw invalidInput("There is nothing to compact yet.");
      }, signal),
    openSession: (id) =>
      this.#guard.run(() => {
        const { sessions } = this.#options;
        this.#resumed = sessions && findSession(sessions, { resume: id });
        this.#session?.log[Symbol.dispose]();
        [this.#session, this.#conversation] = [undefined, undefined];
      }),
    readSession: async () => {
      const file = this.#session?.log.file ?? this.#resumed;
      if (file === undefined) return { id: null, past: [] };
      return (await import("../../agent/sessions/past.ts")).readPast(file);
    },
  };

  async close(): Promise<void> {
    this.#unloaded.abort();
    this.#guard.stop();
    await this.#guard.idle();
    this.#session?.log[Symbol.dispose]();
  }
}

/** Provides rho's own agent as the runtime "rho". */
export const piRuntime = (options: AgentOptions): Capability => ({
  name: "pi-runtime",
  setup(ctx) {
    const agent = new Agent(ctx, options);
    ctx.runtime(agent);
    ctx.defer(() => agent.close());
  },
});
