// One turn of a chat: a prompt, and what the person sends while the agent works on it.
import type { Result } from "../../base/errors.ts";
import type { Event } from "../../kernel/events.ts";
import type { Service } from "../service/service.ts";
import type { Message } from "./commands.ts";

/** How a turn ended. `refused` and `unread` hold text as the person typed it, with known secrets redacted. */
export interface EndedTurn {
  result: Result;
  wasStopped: boolean;
  /** The prompt, for the person to resend, if the turn failed before any reply or was stopped before any request. */
  refused?: string;
  /** What was sent during the turn and never read. The front end gives it back to the person. */
  unread: string[];
}

export type ChatService = Pick<Service, "agent" | "events" | "secrets">;

export class Turn {
  readonly #service: ChatService;
  readonly #onQueueChange: () => void;
  /** Unread messages. The runtime queues them too, but they would be lost if the prompt failed before it started. */
  #queue: Message[] = [];
  #wasRequested = false;
  #hasReplied = false;

  constructor(service: ChatService, onQueueChange: () => void) {
    this.#service = service;
    this.#onQueueChange = onQueueChange;
  }

  get queued(): string[] {
    return this.#queue.map(({ typed }) => this.#service.secrets.redact(typed));
  }

  /** Passes the message to the running agent. If the agent never reads it, `run` sends it as another prompt. */
  enqueue(message: Message): void {
    if (!message.text.trim()) return;
    this.#queue.push(message);
    this.#service.agent[message.isFollowUp ? "followUp" : "steer"](message.text);
    this.#onQueueChange();
  }

  /** Sends the prompt. Unless that fails or is stopped, it then sends any unread messages as another prompt. */
  async run(prompt: Message, signal: AbortSignal): Promise<EndedTurn> {
    using _listener = this.#service.events.on("*", (event) => this.#onEvent(event));
    let { result, wasRefused } = await this.#send([prompt], signal);
    const refused = wasRefused ? this.#service.secrets.redact(prompt.typed) : undefined;
    while (result.ok && !signal.aborted && this.#queue.length > 0) {
      const late = this.#queue.splice(0);
      this.#onQueueChange();
      ({ result, wasRefused } = await this.#send(late, signal));
      if (wasRefused) this.#queue.unshift(...late);
    }
    return { result, wasStopped: signal.aborted, refused, unread: this.queued };
  }

  async #send(messages: Message[], signal: AbortSignal): Promise<{ result: Result; wasRefused: boolean }> {
    this.#wasRequested = this.#hasReplied = false;
    const result = await this.#service.agent.prompt(messages.map(({ text }) => text).join("\n\n"), { signal });
    const wasTaken = result.ok || this.#hasReplied || (result.error.code === "cancelled" && this.#wasRequested);
    return { result, wasRefused: !wasTaken };
  }

  #onEvent(event: Event): void {
    if (event.type === "model.start") this.#wasRequested = true;
    if (event.type === "agent.message" || event.type === "agent.delta") this.#hasReplied = true;
    if (event.type !== "agent.input" || (event.from !== "steer" && event.from !== "follow_up")) return;
    const { redact } = this.#service.secrets;
    const read = this.#queue.findIndex(({ text }) => redact(text) === redact(event.text));
    if (read < 0) return;
    this.#queue.splice(read, 1);
    this.#onQueueChange();
  }
}
