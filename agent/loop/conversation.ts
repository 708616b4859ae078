import pLimit, { type LimitFunction } from "p-limit";
import { type Result, toError } from "../../base/errors.ts";
import type { Ask, Call, Context } from "../../kernel/capability.ts";
import { Attachments } from "../attachments/attachments.ts";
import { describeConversation, prepareConsult } from "../consult/prepare.ts";
import { type ConsultResult, DEFAULT_PURPOSE, type Question } from "../consult/question.ts";
import { type RequestContext, shrink } from "../context/fit.ts";
import { History } from "../context/history.ts";
import { type ModelClient, openModel } from "../models/client.ts";
import { Sender } from "../models/retry.ts";
import type { UsageTotal } from "../models/usage-total.ts";
import { type AgentOptions, otherModel } from "../options.ts";
import { type AgentPromptOptions, type CompactionResult, catchAsResult, isTaskRunner, toOutcome } from "../runtime.ts";
import type { OpenSession } from "../sessions/log.ts";
import { AgentOrigin, type Task } from "./callers.ts";
import { Inbox } from "./inbox.ts";
import { resultLimit } from "./results.ts";
import { Run, type RunParts } from "./run.ts";
import { Toolbox } from "./toolbox.ts";
import type { CallContext } from "./tools.ts";

/** A sub-agent may start sub-agents of its own, but those may start none. */
const MAX_TASK_DEPTH = 2;

const BRIEF =
  "You are a sub-agent. Another agent gave you the task below, and reads only your last message: " +
  "make that a complete report. Nobody can answer a question.";

/** What the agent shares with all its sub-agents and consulted models. */
interface Shared {
  options: AgentOptions;
  session: OpenSession | undefined;
  exclusively: LimitFunction;
  running: Set<Promise<unknown>>;
  started: { tasks: number; consults: number };
}

/** The main agent, a sub-agent or a consulted model. `agent` is its id, which the main agent lacks. */
interface Participant extends Pick<RunParts, "role" | "systemPrompt"> {
  ctx: Context;
  client: ModelClient;
  agent?: string;
  depth: number;
  ask: Ask;
  allows(tool: string): boolean;
}

/** One participant's conversation. Its model requests and its tool calls all go through the kernel. */
export class Conversation {
  readonly #shared: Shared;
  readonly #self: Participant;
  readonly #toolbox: Toolbox;
  readonly #requests: RequestContext;

  private constructor(shared: Shared, self: Participant) {
    const { ctx, client, agent } = self;
    const session = self.role === "agent" ? shared.session : undefined;
    const by = agent === undefined ? {} : { agent };
    const sender = new Sender(ctx, client, shared.options, by);
    this.#shared = shared;
    this.#self = self;
    this.#toolbox = new Toolbox(ctx, self.allows);
    const attachments = new Attachments({ ...shared.options, ctx, by, sessionId: shared.session?.log.id });
    this.#requests = {
      ctx,
      history: new History(session),
      attachments,
      sender,
      threshold: shared.options.compactThreshold,
      by,
    };
  }

  static start(ctx: Context, client: ModelClient, options: AgentOptions, session?: OpenSession): Conversation {
    const { tools, ask = async () => undefined } = options;
    const started = { tasks: 0, consults: 0 };
    const shared: Shared = { options, session, exclusively: pLimit(1), running: new Set(), started };
    const allows = (tool: string): boolean => tools?.includes(tool) ?? true;
    const sections = Array.from(options.extensions ?? [], ({ instructions }) => instructions);
    const systemPrompt = [options.instructions, ...sections, options.systemAppend].filter(Boolean).join("\n\n");
    return new Conversation(shared, { role: "agent", systemPrompt, ctx, client, depth: 0, ask, allows });
  }

  get model(): string {
    return this.#self.client.label;
  }

  /** Changes the model, also for later sub-agents. Call it only between prompts. */
  use(client: ModelClient, options: AgentOptions): void {
    this.#shared.options = options;
    this.#self.client = client;
    this.#requests.sender = new Sender(this.#self.ctx, client, options, this.#requests.by);
  }

  /** Replaces the whole conversation by a summary, unless it is empty. Call it only between prompts. */
  async compact(signal: AbortSignal): Promise<CompactionResult | undefined> {
    const { history, sender } = this.#requests;
    if (history.messages.length < 2) return undefined;
    sender.reset();
    const preamble = { systemPrompt: this.#self.systemPrompt, tools: [] };
    const shrunk = await shrink(this.#requests, preamble, "asked", history.messages.length, signal);
    if ("code" in shrunk) throw toError(shrunk);
    history.flush();
    return shrunk;
  }

  /** Runs a prompt. Never rejects, and the conversation can take another prompt however this one ends. */
  async prompt(prompt: string, inbox: Inbox, signal: AbortSignal, more: AgentPromptOptions = {}): Promise<Result> {
    const { options, running } = this.#shared;
    const { role, systemPrompt } = this.#self;
    const requests = this.#requests;
    requests.sender.reset();
    const callContext = (): CallContext => this.#callContext();
    const run = new Run({ options, role, systemPrompt, requests, inbox, signal, callContext });
    const result = await catchAsResult("model_error", () => run.start(prompt, more));
    // Stopped sub-agents may still be winding down. Waiting puts their last events before `agent.end`.
    if (role === "agent") await Promise.allSettled(running);
    return result;
  }

  /** Asks another model, in a new conversation. `asker.id` is the call of `ask_model`, unless a program asks. */
  async consult(question: Question, asker: { signal: AbortSignal; id?: number; ask?: Ask }): Promise<ConsultResult> {
    const { prompt, purpose = DEFAULT_PURPOSE, attachments, tools = [] } = question;
    const { signal, id: call, ask = this.#self.ask } = asker;
    const { history, sender } = this.#requests;
    const agent = `consult-${++this.#shared.started.consults}`;
    await using ctx = this.#self.ctx.scope(agent);
    const options = await prepareConsult(ctx, this.#shared.options, { ...question, purpose }, this.#self.allows);
    const client = await openModel(ctx, options);
    const allows = (tool: string): boolean => tools.includes(tool) && this.#self.allows(tool);
    const participant = { ctx, client, agent, ask, allows, depth: MAX_TASK_DEPTH, systemPrompt: options.instructions };
    const consulted = new Conversation({ ...this.#shared, options }, { ...participant, role: "consulted model" });
    if (question.includeConversation && history.messages.length > 0)
      consulted.#requests.history.note("conversation", describeConversation(ctx, client, history.messages));

    const names = { agent, model: client.label, purpose, call };
    ctx.emit("consult.start", { ...names, prompt, parent: this.#self.agent });
    const from = call === undefined ? undefined : { model: sender.client.label };
    const result = await consulted.prompt(prompt, new Inbox(), signal, { attachments, from });
    this.#bill("rho.consult", client.spent);
    const usage = client.spent.total;
    ctx.emit("consult.end", { ...names, usage, ...toOutcome(result) });
    if (!result.ok) throw toError(result.error);
    return { text: String(result.output), model: client.label, purpose, usage };
  }

  #bill(kind: string, spent: UsageTotal): void {
    const entry = spent.entry(kind);
    if (entry) this.#shared.session?.log.append("usage", entry);
  }

  /** Makes the agent's prompt wait for this work before it ends. */
  #track<T>(work: Promise<T>): Promise<T> {
    const done = work.finally(() => this.#shared.running.delete(done));
    this.#shared.running.add(done);
    return done;
  }

  #callContext(): CallContext {
    const { ctx, agent, ask } = this.#self;
    const { options, exclusively } = this.#shared;
    const { history, sender } = this.#requests;
    const toolbox = this.#toolbox;
    const maxChars = resultLimit(sender.client.model.contextWindow);
    const artifacts = toolbox.allows("read_artifact") ? options.artifacts : undefined;
    const origin = new AgentOrigin(agent, (tool) => toolbox.allows(tool), {
      ctx,
      history,
      maxResultChars: maxChars,
      searchTools: (query) => toolbox.search(query),
      delegate: (task, call) => this.#track(this.#delegate(task, call)),
      consult: (question, call) => this.#track(this.consult(question, call)),
      spent: (kind, spent) => this.#bill(kind, spent),
    });
    return { ctx, toolbox, ask, exclusively, origin, clock: options.clock, maxChars, artifacts };
  }

  async #delegate({ prompt, description, tools }: Task, call: Call): Promise<Result> {
    const agent = `task-${++this.#shared.started.tasks}`;
    await using ctx = this.#self.ctx.scope(agent);
    const { agent: parent } = this.#self;
    const depth = this.#self.depth + 1;
    const allows = (tool: string): boolean =>
      this.#self.allows(tool) && (tools?.includes(tool) ?? true) && (tool !== "task" || depth < MAX_TASK_DEPTH);
    // The call's own `ask` pauses the task's deadline while a person decides.
    const { ask, signal } = call;
    const briefing = `${BRIEF}\n\n${prompt}`;
    const run = async (model?: string): Promise<Result> => {
      const client = await openModel(ctx, otherModel(this.#shared.options, model));
      const participant: Participant = { ...this.#self, role: "sub-agent", ctx, client, agent, depth, ask, allows };
      return new Conversation(this.#shared, participant).prompt(briefing, new Inbox(), signal);
    };
    const job = { agent, ctx, subject: `${description}\n${prompt}`, prompt: briefing, signal, ask, allows, run };
    ctx.emit("task.start", { agent, call: call.id, description, ...(parent && { parent }) });
    const runtime = ctx.runtimes().at(-1);
    const result = await catchAsResult("model_error", () =>
      runtime && isTaskRunner(runtime) ? runtime.runTask(job) : run(),
    );
    ctx.emit("task.end", { agent, call: call.id, ...toOutcome(result) });
    return result;
  }
}
