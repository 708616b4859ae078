import type { App } from "../../app/app.ts";
import type { Result } from "../../base/errors.ts";
import type { Event } from "../../kernel/events.ts";

export interface Message {
  /** As the person wrote it, such as `/review src`. */
  typed: string;
  /** What the model is to read. */
  text: string;
}

/**
 * What a person sends during one prompt, until the model has read it. The runtime's own list of unread text is not
 * enough: a prompt can fail before any runtime has it.
 */
export class Outbox implements Disposable {
  readonly #app: App;
  readonly #listening: Disposable;
  readonly #onRead: () => void;
  #waiting: Message[] = [];
  #wasRequested = false;
  #wasAnswered = false;

  constructor(app: App, onRead: () => void = () => undefined) {
    this.#app = app;
    this.#onRead = onRead;
    this.#listening = app.ctx.on("*", (event) => this.#hear(event));
  }

  /** The steering and the follow-ups that the model has not read, oldest first. */
  get unread(): readonly Message[] {
    return this.#waiting;
  }

  /** False if the runtime takes no text just now. The message is then still among the unread. */
  send(message: Message, isForLater: boolean): boolean {
    this.#waiting.push(message);
    return isForLater ? this.#app.followUp(message.text) : this.#app.steer(message.text);
  }

  withdraw(message: Message): void {
    this.#waiting = this.#waiting.filter((other) => other !== message);
  }

  /** Whether the prompt itself came to nothing: it failed before any reply, or was stopped before any request. */
  wasRefused(result: Result): boolean {
    return !result.ok && !this.#wasAnswered && !(result.error.code === "cancelled" && this.#wasRequested);
  }

  #hear(event: Event): void {
    if (event.type === "model.start") this.#wasRequested = true;
    if (event.type === "agent.message" || event.type === "agent.delta") this.#wasAnswered = true;
    if (event.type !== "agent.input" || (event.from !== "steer" && event.from !== "follow_up")) return;
    const { redact } = this.#app;
    const read = this.#waiting.find(({ text }) => redact(text) === redact(event.text));
    if (!read) return;
    this.withdraw(read);
    this.#onRead();
  }

  [Symbol.dispose](): void {
    this.#listening[Symbol.dispose]();
  }
}
