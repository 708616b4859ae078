import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import type { App } from "../../app/app.ts";
import { type Compacted, compact, conversationOf, openSession } from "../../app/chat/chat.ts";
import type { UndoChoice, Undone } from "../../app/library.ts";
import { screensOf, viewOf } from "../../app/service/screens.ts";
import type { Status } from "../../app/service/upkeep.ts";
import { errorMessage, type Failure, type Result, RhoError, toError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Event } from "../../kernel/events.ts";
import { Outbox } from "../shared/outbox.ts";
import { clip } from "../shared/text.ts";
import { type Item, Transcript, type UiEvent } from "../shared/transcript.ts";
import { TURN_IS_RUNNING } from "../shared/undo-words.ts";
import type { Chat, Messages, ProjectStatus } from "./api.ts";
import type { Questions } from "./questions.ts";
import type { EventStream } from "./stream.ts";

/** Of a call's input or output, as an event has it. A longer one becomes the start of its text. */
const MAX_VALUE_CHARS = 20_000;

function short(value: Json): Json {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return text.length > MAX_VALUE_CHARS ? clip(text, MAX_VALUE_CHARS) : value;
}

/** What changes while the console runs, kept so that a page which opens late sees all that an earlier one does. */
export class Live implements AsyncDisposable {
  readonly questions: Questions;
  readonly #app: App;
  readonly #streams = new Set<EventStream<Messages>>();
  readonly #stopped = new AbortController();
  readonly #spent: Chat["spent"] = { tokens: 0, usd: 0, limitTokens: null };
  #following: Promise<void> | undefined;
  #transcript = new Transcript();
  #session: string | null = null;
  #model: Pick<Chat, "model" | "modelProblem"> = { model: null };
  #problems: ProjectStatus["problems"] = [];
  #running: AbortController | undefined;
  #undos = 0;
  #outbox: Outbox | undefined;
  #unread: Chat["unread"] = [];
  #error: Failure | undefined;

  private constructor(app: App, questions: Questions) {
    this.#app = app;
    this.questions = questions;
    questions.isHeard = () => this.#streams.size > 0;
    questions.onChange = () => this.#tellChat();
    app.ctx.on("*", (event) => this.#hear(event));
  }

  static async start(app: App, questions: Questions): Promise<Live> {
    const live = new Live(app, questions);
    await live.#load();
    live.#following = live.#follow().catch((error) => {
      app.ctx.emit("upkeep.failed", { task: "following the project", message: errorMessage(error) });
    });
    return live;
  }

  async #follow(): Promise<void> {
    for await (const status of this.#app.upkeep.follow(this.#stopped.signal)) this.#tellStatus(status);
  }

  async #load(): Promise<void> {
    const { id, past } = await conversationOf(this.#app);
    this.#session = id;
    this.#transcript = Transcript.of(this.#app.redact(past));
    for (const item of this.#transcript.items) {
      if (item.kind === "call")
        Object.assign(item, { input: short(item.input), output: item.output && short(item.output) });
    }
    this.#error = undefined;
  }

  /** Asked anew for each page, so that one sees a `rho login` that was made meanwhile. */
  async #lookUpModel(): Promise<void> {
    this.#model = await this.#app.modelLabel().then(
      (model) => ({ model }),
      (error) => ({ model: null, modelProblem: errorMessage(error) }),
    );
  }

  #statusOf(status: Status): ProjectStatus {
    const { project, proposals, upkeep } = this.#app;
    const more = {
      policy: proposals.activePolicy(),
      screens: screensOf(this.#app),
      problems: this.#problems,
      notice: upkeep.notice(),
    };
    return this.#app.redact({ ...status, project: { name: basename(project.root), root: project.root }, ...more });
  }

  status(): ProjectStatus {
    return this.#statusOf(this.#app.upkeep.status());
  }

  #chat(): Chat {
    return this.#app.redact({
      session: this.#session,
      ...this.#model,
      running: this.#running !== undefined,
      error: this.#error,
      questions: this.questions.open,
      queued: this.#outbox?.unread.map(({ typed }) => typed) ?? [],
      unread: this.#unread,
      spent: this.#spent,
      commands: this.#app.slashCommands(),
    });
  }

  async chat(): Promise<Chat & { items: Item[] }> {
    await this.#lookUpModel();
    return { ...this.#chat(), items: this.#transcript.items };
  }

  #tell<Name extends keyof Messages>(name: Name, message: () => Messages[Name]): void {
    if (this.#streams.size === 0) return;
    const data = message();
    for (const stream of this.#streams) stream.send(name, data);
  }

  #tellChat(): void {
    this.#tell("chat", () => this.#chat());
  }

  #tellStatus(status?: Status): void {
    this.#tell("status", () => (status ? this.#statusOf(status) : this.status()));
  }

  #hello(): Messages["hello"] {
    return { status: this.status(), chat: this.#chat(), items: this.#transcript.items };
  }

  /** Tells `stream` everything, from how things stand now until `signal` aborts. */
  async attach(stream: EventStream<Messages>, signal: AbortSignal): Promise<void> {
    await this.#lookUpModel();
    if (signal.aborted) return;
    stream.send("hello", this.#hello());
    this.#streams.add(stream);
    signal.addEventListener("abort", () => this.#streams.delete(stream));
  }

  #told(event: Event): UiEvent {
    const clean = this.#app.redact(event);
    if (clean.type === "tool.start") return { ...clean, input: short(clean.input) };
    if (clean.type !== "tool.end" || clean.output === undefined) return clean;
    return { ...clean, output: short(clean.output), view: viewOf(this.#app, clean.tool, clean.output) };
  }

  #hear(event: Event): void {
    const told = this.#told(event);
    this.#transcript.apply(told);
    this.#tell("event", () => told);
    if (event.type === "folder.read") {
      this.#problems = event.problems;
      this.#tellStatus();
      return;
    }
    if (event.type === "agent.session") this.#session = event.id;
    else if (event.type === "agent.start" || event.type === "agent.model") this.#model = { model: event.model };
    else if (event.type === "budget.spent")
      Object.assign(this.#spent, { tokens: event.spentTokens, usd: event.spentUsd, limitTokens: event.limitTokens });
    else return;
    this.#tellChat();
  }

  /** Throws `busy` at once if the agent is at work. */
  #alone<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.#running) {
      const remedy = "Steer it, stop it, or wait for it.";
      throw new RhoError("busy", { problem: "The agent is still at work on a prompt.", remedy });
    }
    if (this.#undos > 0)
      throw new RhoError("busy", { problem: "An undo is putting files back.", remedy: "Try again when it is done." });
    this.#running = new AbortController();
    this.#error = undefined;
    this.#tellChat();
    return work(this.#running.signal).finally(() => {
      this.#running = undefined;
      this.#tellChat();
    });
  }

  /** It goes on if whoever asked has gone. A prompt that is refused is handed back, unless its sender waits to hear that. */
  prompt(text: string, isAwaited: boolean): Promise<Result> {
    if (!text.trim())
      throw toError({ code: "invalid_input", message: "The prompt is empty. Say what the agent should do." });
    return this.#alone(async (signal) => {
      using outbox = new Outbox(this.#app, () => this.#tellChat());
      this.#outbox = outbox;
      const result = await this.#app.prompt(this.#app.slashCommand(text) ?? text, signal);
      this.#outbox = undefined;
      if (!result.ok) this.#error = result.error;
      const refused = !isAwaited && outbox.wasRefused(result) ? [text] : [];
      for (const unread of [...refused, ...outbox.unread.map(({ typed }) => typed)])
        this.#unread.push({ id: randomUUID(), text: unread });
      return result;
    });
  }

  /** False if no prompt is running that can take it. */
  steer(typed: string, isForLater: boolean): boolean {
    const message = { typed, text: this.#app.slashCommand(typed) ?? typed };
    const isTaken = this.#outbox?.send(message, isForLater) ?? false;
    if (!isTaken || !typed.trim()) this.#outbox?.withdraw(message);
    this.#tellChat();
    return isTaken;
  }

  clearUnread(ids: string[]): void {
    this.#unread = this.#unread.filter(({ id }) => !ids.includes(id));
    this.#tellChat();
  }

  /** No prompt runs meanwhile. */
  async undo(choice: UndoChoice): Promise<Undone> {
    if (this.#running) throw toError(TURN_IS_RUNNING);
    this.#undos++;
    return await this.#app.rho.undo(choice).finally(() => this.#undos--);
  }

  compact(): Promise<Compacted> {
    return this.#alone((signal) => compact(this.#app, signal));
  }

  stop(): void {
    this.#running?.abort();
  }

  openSession(id: string | undefined): Promise<void> {
    return this.#alone(async () => {
      await openSession(this.#app, id);
      await this.#load();
      this.#tell("hello", () => this.#hello());
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.stop();
    this.#stopped.abort();
    await this.#following;
  }
}
