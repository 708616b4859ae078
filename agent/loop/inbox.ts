import { invalidInput, type Result } from "../../base/errors.ts";
import { BusyGuard } from "../busy-guard.ts";

export type Source = "steer" | "follow_up";

/** Holds what a person types while a prompt runs. Accepted text is either read by the model or returned by `close`. */
export class Inbox {
  #waiting: { text: string; from: Source }[] = [];
  #isOpen = true;

  /** Returns false, and drops the text, once the turn is ending. */
  add(text: string, from: Source): boolean {
    if (this.#isOpen && text.trim()) this.#waiting.push({ text, from });
    return this.#isOpen;
  }

  /** Removes and returns every waiting "steer" text, or only the first "follow_up". */
  take(from: Source): string[] {
    const taken = this.#waiting.filter((entry) => entry.from === from).slice(0, from === "steer" ? undefined : 1);
    this.#waiting = this.#waiting.filter((entry) => !taken.includes(entry));
    return taken.map(({ text }) => text);
  }

  /** Stops accepting text, and returns what was never read. */
  close(): string[] {
    this.#isOpen = false;
    return this.#waiting.map(({ text }) => text);
  }
}

/** A runtime's busy guard. It also carries what a person types to the prompt that is running. */
export class PromptGuard extends BusyGuard {
  #inbox: Inbox | undefined;

  /** Like `run`, with an inbox for the work to read. Throws if `text` is blank. */
  prompt(
    text: string,
    work: (inbox: Inbox, stop: AbortSignal) => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result> {
    if (!text.trim()) throw invalidInput("The prompt is empty.", "Say what the agent should do.");
    const inbox = new Inbox();
    const done = this.run((stop) => work(inbox, stop).finally(() => inbox.close()), signal);
    this.#inbox = inbox;
    return done;
  }

  /** Returns false if no prompt is running. */
  deliver(text: string, from: Source): boolean {
    return this.#inbox?.add(text, from) ?? false;
  }
}
