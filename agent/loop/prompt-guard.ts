import { type Result, RhoError } from "../../base/errors.ts";
import { BusyGuard } from "../busy-guard.ts";
import { Inbox, type Source } from "./inbox.ts";

/** A runtime's busy guard. It also carries what a person types to the prompt that is running. */
export class PromptGuard extends BusyGuard {
  #inbox: Inbox | undefined;

  /** Like `run`, with an inbox for the work to read. Throws if `text` is blank. */
  prompt(
    text: string,
    work: (inbox: Inbox, stop: AbortSignal) => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result> {
    if (!text.trim())
      throw new RhoError("invalid_input", { problem: "The prompt is empty.", remedy: "Say what the agent should do." });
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
