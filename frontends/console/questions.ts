import { randomUUID } from "node:crypto";
import { addAbortListener } from "node:events";
import { RhoError } from "../../base/errors.ts";
import type { Question } from "./api.ts";

/** The yes-or-no questions that calls wait on. */
export class Questions {
  /** Whether anyone would see a question. */
  isHeard: () => boolean = () => false;
  onChange: () => void = () => undefined;
  readonly #open = new Map<string, { text: string; answer(yes: boolean | undefined): void }>();

  get open(): Question[] {
    return [...this.#open].map(([id, { text }]) => ({ id, text }));
  }

  /** Once it is put, it stays through a reload of the page, until its call ends. */
  async ask(text: string, signal: AbortSignal): Promise<boolean | undefined> {
    if (!this.isHeard() || signal.aborted) return undefined;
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
