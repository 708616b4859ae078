// A conversation with the agent, with no user interface. Each front end draws it, and passes it what a person types.

import { BusyGuard } from "../../agent/busy-guard.ts";
import { errorMessage, type Failure, RhoError } from "../../base/errors.ts";
import type { Event } from "../../kernel/events.ts";
import type { CompactionResult, PastStep } from "../service/agent.ts";
import { type FrontEndCommands, type Message, SlashCommands } from "./commands.ts";
import type { Offers } from "./offers.ts";
import type { ChatService } from "./turn.ts";
import { type EndedTurn, Turn } from "./turn.ts";

export interface ChatFrontEnd extends FrontEndCommands {
  /** Asks about proposals. Without this, a proposal waits for `rho approve` or the console's review page. */
  offers?: Offers;
  /** Offers a proposal as soon as it is made. The default is during `plugin_wait` and after a turn. */
  offersAtOnce?: boolean;
  /** Called when any of the session's public state has changed. */
  onChange?(): void;
  /** Called when a turn ends, before any waiting proposal is offered. */
  onTurnEnd?(turn: EndedTurn): void;
}

export interface ChatWork {
  /** A `switch` is to another model or session. */
  kind: "turn" | "compact" | "switch" | "undo";
  startedAt: number;
  isStopping: boolean;
}

export class ChatSession implements AsyncDisposable {
  readonly commands: SlashCommands;
  /** Null until a new session has its first prompt. */
  sessionId: string | null = null;
  /** Undefined until `lookUpModel` or a turn sets it. If there is no model, `problem` says how to add one. */
  model: { label: string | null; problem?: string } | undefined;
  spent: { tokens: number; usd: number; limitTokens: number | null } = { tokens: 0, usd: 0, limitTokens: null };
  work: ChatWork | undefined;
  /** The last turn's error. It is cleared when the conversation continues. */
  failure: Failure | undefined;
  readonly #service: ChatService;
  readonly #frontEnd: ChatFrontEnd;
  readonly #guard = new BusyGuard();
  readonly #closed = new AbortController();
  readonly #listener: Disposable;
  readonly #offering: Promise<void> | undefined;
  #turn: Turn | undefined;

  constructor(service: ChatService, frontEnd: ChatFrontEnd = {}) {
    this.#service = service;
    this.#frontEnd = frontEnd;
    this.commands = new SlashCommands(service.agent, frontEnd);
    this.#listener = service.events.on("*", (event) => this.#onEvent(event));
    if (frontEnd.offersAtOnce) this.#offering = frontEnd.offers?.offerEach(this.#closed.signal);
  }

  /** The messages that the running turn has not read yet, as they were typed. */
  get queued(): string[] {
    return this.#turn?.queued ?? [];
  }

  /** Runs a turn. Throws `busy` synchronously if a turn, compaction, switch or undo is running, as those do too. */
  prompt(message: Message, signal?: AbortSignal): Promise<EndedTurn> {
    const offers = this.#frontEnd.offersAtOnce ? undefined : this.#frontEnd.offers;
    const turn = new Turn(this.#service, this.#changed);
    const run = async (stop: AbortSignal): Promise<EndedTurn> => {
      const offering = offers?.offerDuringWaits(this.#service.events, stop);
      const ended = await turn.run(message, stop);
      this.#turn = undefined;
      await offering?.[Symbol.asyncDispose]();
      if (!ended.result.ok) this.failure = ended.result.error;
      this.#frontEnd.onTurnEnd?.(ended);
      if (ended.result.ok) await offers?.offerCurrent(stop);
      return ended;
    };
    const running = this.#runAlone("turn", run, signal);
    this.#turn = turn;
    return running;
  }

  /** Queues a message for the running turn. False if there is none. */
  steer(message: Message): boolean {
    this.#turn?.enqueue(message);
    return this.#turn !== undefined;
  }

  stop(): void {
    if (this.work) this.work.isStopping = true;
    this.#guard.stop();
    this.#changed();
  }

  compact(signal?: AbortSignal): Promise<CompactionResult> {
    return this.#runAlone("compact", (stop) => this.#service.agent.compact(stop), signal);
  }

  /** Continues the conversation with another model, and resolves to that model's label. */
  useModel(name: string): Promise<string> {
    return this.#runAlone("switch", () => this.#service.agent.useModel(name));
  }

  /** Switches to the session with that id, or to a new one. Resolves to its history. */
  openSession(id: string | undefined): Promise<PastStep[]> {
    return this.#runAlone("switch", () => this.#service.agent.openSession(id).then(() => this.readPast()));
  }

  /** Runs `undo` while no turn can run, so that files don't change under the agent. */
  whileUndoing<T>(undo: () => Promise<T>): Promise<T> {
    return this.#runAlone("undo", undo);
  }

  /** Reads the history of the session that the next prompt will go to. */
  async readPast(): Promise<PastStep[]> {
    const { id, past } = await this.#service.agent.readSession();
    this.sessionId = id;
    return this.#service.secrets.redact(past); // The file may hold a value that became a secret later.
  }

  async lookUpModel(): Promise<void> {
    this.model = await this.#service.agent.modelLabel().then(
      (label) => ({ label }),
      (error) => ({ label: null, problem: errorMessage(error) }),
    );
    this.#changed();
  }

  #runAlone<T>(kind: ChatWork["kind"], work: (signal: AbortSignal) => Promise<T>, given?: AbortSignal): Promise<T> {
    if (this.work?.kind === "undo")
      throw new RhoError("busy", { problem: "An undo is putting files back.", remedy: "Try again when it is done." });
    const running = this.#guard.run(work, AbortSignal.any([this.#closed.signal, ...(given ? [given] : [])]));
    this.work = { kind, startedAt: Date.now(), isStopping: false };
    if (kind !== "undo") this.failure = undefined;
    this.#changed();
    return running.finally(() => {
      this.work = undefined;
      this.#changed();
    });
  }

  readonly #changed = (): void => this.#frontEnd.onChange?.();

  #onEvent(event: Event): void {
    if (event.type === "agent.session") this.sessionId = event.id;
    else if (event.type === "agent.start" || event.type === "agent.model") this.model = { label: event.model };
    else if (event.type === "budget.spent")
      this.spent = { tokens: event.spentTokens, usd: event.spentUsd, limitTokens: event.limitTokens };
    else return;
    this.#changed();
  }

  /** Stops what is running, and waits for it. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#closed.abort();
    await Promise.all([this.#guard.idle(), this.#offering]);
    this.#listener[Symbol.dispose]();
  }
}
