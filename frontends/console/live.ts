// The console's changing state. The server holds it, so that a page opened late sees the same as one opened early.

import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { ChatSession } from "../../app/chat/session.ts";
import type { EndedTurn } from "../../app/chat/turn.ts";
import type { PastStep } from "../../app/service/agent.ts";
import type { Status } from "../../app/service/generations.ts";
import type { Service } from "../../app/service/service.ts";
import { invalidInput, type Result } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { clip } from "../../base/text.ts";
import type { Event } from "../../kernel/events.ts";
import { type Item, Transcript, type UiEvent } from "../shared/transcript.ts";
import type { Chat, Messages, ProjectStatus } from "./api.ts";
import { PAGE_COMMANDS } from "./page-commands.ts";
import type { Questions } from "./questions.ts";
import type { EventStream } from "./stream.ts";

/** The limit on a call's input or output in an event. A longer value is replaced by the start of its text. */
const MAX_VALUE_CHARS = 20_000;

function shorten(value: Json): Json {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return text.length > MAX_VALUE_CHARS ? clip(text, MAX_VALUE_CHARS) : value;
}

export class LiveState implements AsyncDisposable {
  readonly chat: ChatSession;
  readonly questions: Questions;
  readonly #service: Service;
  readonly #streams = new Set<EventStream<Messages>>();
  readonly #stopped = new AbortController();
  #following: Promise<unknown> | undefined;
  #transcript = new Transcript();
  #problems: ProjectStatus["problems"] = [];
  #recordedCalls = "";
  #unread: Chat["unread"] = [];
  /** True if the client that sent the running prompt is waiting for the result in its HTTP response. */
  #isAwaited = false;

  private constructor(service: Service, questions: Questions) {
    this.#service = service;
    this.questions = questions;
    this.chat = new ChatSession(service, {
      builtIn: () => PAGE_COMMANDS,
      onChange: () => this.#sendChat(),
      onTurnEnd: (turn) => this.#keepUnread(turn),
    });
    questions.hasAudience = () => this.#streams.size > 0;
    questions.onChange = () => this.#sendChat();
    service.events.on("*", (event) => this.#onEvent(event));
  }

  static async start(service: Service, questions: Questions): Promise<LiveState> {
    const live = new LiveState(service, questions);
    live.#showPast(await live.chat.readPast());
    const report = (error: unknown): void => service.events.reportFailure("following the project", error);
    live.#following = Promise.all([live.#follow().catch(report), live.#followCalls().catch(report)]);
    return live;
  }

  async #follow(): Promise<void> {
    for await (const status of this.#service.generations.follow(this.#stopped.signal))
      this.#broadcast("status", () => this.status(status));
  }

  async #followCalls(): Promise<void> {
    for await (const mark of this.#service.proposals.followCalls(this.#stopped.signal)) {
      this.#recordedCalls = mark;
      this.#broadcast("status", () => this.status());
    }
  }

  #showPast(past: PastStep[]): void {
    this.#transcript = Transcript.of(past);
    for (const item of this.#transcript.items) {
      if (item.kind === "call")
        Object.assign(item, { input: shorten(item.input), output: item.output && shorten(item.output) });
    }
    this.#broadcast("hello", () => this.#hello());
  }

  status(status: Status = this.#service.generations.status()): ProjectStatus {
    const { project, proposals, screens, generations, secrets } = this.#service;
    return secrets.redact({
      ...status,
      project: { name: basename(project.root), root: project.root },
      policy: proposals.activePolicy(),
      screens: screens.list(),
      problems: this.#problems,
      held: proposals.held(),
      recordedCalls: this.#recordedCalls,
      notice: generations.emptyNotice(),
    });
  }

  #chatState(): Chat {
    const { sessionId, model, work, failure, queued, spent, commands } = this.chat;
    return this.#service.secrets.redact({
      session: sessionId,
      model: model?.label ?? null,
      modelProblem: model?.problem,
      running: work?.kind === "turn" || work?.kind === "compact",
      error: failure,
      questions: this.questions.open,
      queued,
      unread: this.#unread,
      spent,
      commands: commands.list().prompts,
    });
  }

  /** Looks the model up again, in case the person has run `rho login` in another terminal. */
  async readChat(): Promise<Chat & { items: Item[] }> {
    await this.chat.lookUpModel();
    return { ...this.#chatState(), items: this.#transcript.items };
  }

  #broadcast<Name extends keyof Messages>(name: Name, message: () => Messages[Name]): void {
    if (this.#streams.size === 0) return;
    const data = message();
    for (const stream of this.#streams) stream.send(name, data);
  }

  #sendChat(): void {
    this.#broadcast("chat", () => this.#chatState());
  }

  #hello(): Messages["hello"] {
    return { status: this.status(), chat: this.#chatState(), items: this.#transcript.items };
  }

  /** Sends the current state to `stream`, and then every change until `signal` aborts. */
  async attach(stream: EventStream<Messages>, signal: AbortSignal): Promise<void> {
    await this.chat.lookUpModel();
    if (signal.aborted) return;
    stream.send("hello", this.#hello());
    this.#streams.add(stream);
    signal.addEventListener("abort", () => this.#streams.delete(stream));
  }

  #toUiEvent(event: Event): UiEvent {
    if (event.type === "tool.start") return { ...event, input: shorten(event.input) };
    if (event.type !== "tool.end" || event.output === undefined) return event;
    return { ...event, output: shorten(event.output), view: this.#service.screens.view(event.tool, event.output) };
  }

  #onEvent(event: Event): void {
    const shown = this.#toUiEvent(event);
    this.#transcript.apply(shown);
    this.#broadcast("event", () => shown);
    if (event.type !== "folder.read") return;
    this.#problems = event.problems;
    this.#broadcast("status", () => this.status());
  }

  /** Starts a turn, which continues even if the client disconnects. */
  prompt(text: string, isAwaited: boolean): Promise<Result> {
    if (!text.trim()) throw invalidInput("The prompt is empty.", "Say what the agent should do.");
    const turn = this.chat.prompt(this.chat.commands.parsePrompt(text));
    this.#isAwaited = isAwaited;
    return turn.then(({ result }) => result);
  }

  /** Saves unread messages for the page to restore. A prompt that never ran joins them, unless its sender awaits it. */
  #keepUnread({ refused, unread }: EndedTurn): void {
    const texts = refused === undefined || this.#isAwaited ? unread : [refused, ...unread];
    this.#unread.push(...texts.map((text) => ({ id: randomUUID(), text })));
  }

  clearUnread(ids: string[]): void {
    this.#unread = this.#unread.filter(({ id }) => !ids.includes(id));
    this.#sendChat();
  }

  async openSession(id: string | undefined): Promise<void> {
    this.#showPast(await this.chat.openSession(id));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#stopped.abort();
    await Promise.all([this.chat[Symbol.asyncDispose](), this.#following]);
  }
}
