import { randomUUID } from "node:crypto";
import { addAbortListener } from "node:events";
import { RhoError } from "../../base/errors.ts";
import type { Question } from "./api.ts";

export class Questions {
  /** Whether any page is connected to show a question. */
  hasAudience: () => boolean = () => false;
  onChange: () => void = () => undefined;
  readonly #open = new Map<string, { text: string; answer(yes: boolean | undefined): void }>();

  get open(): Question[] {
    return [...this.#open].map(([id, { text }]) => ({ id, text }));
  }

  /** Resolves to the answer, or to `undefined` if no page is open or `signal` aborts. A question survives a reload. */
  async ask(text: string, signal: AbortSignal): Promise<boolean | undefined> {
    if (!this.hasAudience() || signal.aborted) return undefined;
    const id = randomUUID();
    const { promise, resolve } = Promise.withResolvers<boolean | undefined>();
    using _withdrawal = addAbortListener(signal, () => resolve(undefined));
    this.#open.set(id, { text, answer: resolve });
    this.onChange();
    try {
      return await promise;
    } finally {
      this.#open.delete(id);
      this.onChange();
    }
  }

  answer(id: string, yes: boolean): void {
    const question = this.#open.get(id);
    if (!question) throw new RhoError("stale", { problem: "That question is no longer open." });
    question.answer(yes);
  }
}
