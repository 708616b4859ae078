import { addAbortListener } from "node:events";
import { type QuestionOptions, Terminal } from "../shared/command-line/terminal.ts";
import { dim, lines, type Part, Text, t } from "../shared/text.ts";
import { createYesNoCard, LineCard } from "./cards.ts";
import type { Card, Display } from "./display.ts";

type CardFactory<T> = (answer: (given?: T) => void) => Card;

/** A `Terminal` that prints to the log and asks on cards, so that CLI commands run unchanged inside the interface. */
export class DisplayTerminal extends Terminal {
  readonly #display: Display;
  readonly #isExpected: () => boolean;
  #unfinished = "";

  /** `isExpected` is true while a slash command runs outside a turn. Only then may `confirm` take the focus. */
  constructor(display: Display, isExpected: () => boolean) {
    super(() => undefined);
    this.#display = display;
    this.#isExpected = isExpected;
  }

  /** Prints any text that `stream` is holding back until its line ends. */
  flush(): void {
    if (this.#unfinished) this.#display.print(new Text(this.#unfinished));
    this.#unfinished = "";
  }

  override print(part: Part): void {
    this.flush();
    this.#display.print(lines(part));
  }

  override stream({ safe }: Text): void {
    const all = this.#unfinished + safe;
    const end = all.lastIndexOf("\n");
    if (end >= 0) this.#display.print(new Text(all.slice(0, end)));
    this.#unfinished = all.slice(end + 1);
  }

  async #ask<T>(createCard: CardFactory<T>, takesFocus: boolean, signal?: AbortSignal): Promise<T | undefined> {
    if (signal?.aborted) return undefined;
    this.flush();
    const { promise, resolve } = Promise.withResolvers<T | undefined>();
    const answer = (given?: T): void => {
      remove();
      resolve(given);
    };
    const remove = this.#display.add(createCard(answer), takesFocus ? "focused" : "urgent");
    using _abort = signal && addAbortListener(signal, () => answer());
    return await promise;
  }

  override question(prompt: Part, { signal, preface }: QuestionOptions = {}): Promise<string | undefined> {
    if (preface) this.print(preface);
    return this.#ask<string>((answer) => new LineCard(prompt, false, answer), true, signal);
  }

  /** This card always takes the focus, so that no secret is typed into the editor. */
  override secret(prompt: Part, signal: AbortSignal): Promise<string | undefined> {
    return this.#ask<string>((answer) => new LineCard(prompt, true, answer), true, signal);
  }

  override async confirm(question: Part, { signal, preface }: QuestionOptions = {}): Promise<boolean | undefined> {
    const isExpected = this.#isExpected() && this.#display.isFree;
    const createCard: CardFactory<boolean> = (answer) =>
      createYesNoCard({ preface, question, isModal: isExpected }, this.#display.redraw, answer);
    const isYes = await this.#ask<boolean>(createCard, isExpected, signal);
    if (isYes !== undefined)
      this.print([preface?.safe ? preface : undefined, t`${question} ${dim(isYes ? "Yes." : "No.")}`]);
    return isYes;
  }
}
