import { bold, cyan, dim, type Part, Text, yellow } from "../shared/text.ts";
import { Choices } from "./choices.ts";
import type { Card, Page } from "./display.ts";
import { BLANK, BOX_COLUMNS, box, cacheByWidth, hints, rule, Scroller, wrap } from "./layout.ts";
import { CURSOR_MARKER, Input, parseKey } from "./pi-tui.ts";

const TO_ANSWER = "Shift-Tab to answer";

/** A card with some text, and choices below it. */
export class ChoiceCard implements Card {
  readonly choices: Choices;
  cancel: (() => void) | undefined;
  readonly #title: string;
  readonly #body: (width: number) => Text[];
  readonly #question: Part;
  readonly #scroller = new Scroller();

  /** The `question` stays in sight while the body scrolls. */
  constructor(title: string, body: (width: number) => Text[], choices: Choices, question?: Part) {
    this.#title = title;
    this.#body = cacheByWidth(body);
    this.choices = choices;
    this.#question = question;
  }

  press(data: string): void {
    if (!this.#scroller.press(parseKey(data))) this.choices.press(data);
  }

  rows(width: number, height: number, hasFocus: boolean): Text[] {
    const room = width - BOX_COLUMNS;
    const keys = hasFocus
      ? ["Enter takes the choice", this.cancel ? "Esc says no" : "Esc leaves it for later"]
      : [TO_ANSWER];
    const end = [
      ...this.choices.rows(room, hasFocus),
      ...hints(this.choices.isArmed ? keys : ["Waiting for a pause in typing"], room),
    ];
    const body = this.#body(room);
    const question = this.#question ? wrap(bold(this.#question), room, 0) : [];
    const isPinned = question.length < height - end.length - 6;
    const [scrolled, pinned] = isPinned ? [body, question] : [[...body, ...question], []];
    const shown = this.#scroller.window(scrolled, Math.max(2, height - pinned.length - end.length - 3));
    return box(bold(this.#title), [...shown, ...pinned, BLANK, ...end], width, hasFocus ? cyan : yellow);
  }
}

interface YesNoOptions {
  preface?: Text;
  question?: Part;
  /** Whether Esc answers no. Otherwise it leaves the question open. */
  isModal: boolean;
}

export function createYesNoCard(
  { preface, question, isModal }: YesNoOptions,
  redraw: () => void,
  answer: (isYes: boolean) => void,
): ChoiceCard {
  const no = { key: "n", label: "No", take: () => answer(false) };
  const choices = new Choices([no, { key: "y", label: "Yes", take: () => answer(true) }], redraw);
  const card = new ChoiceCard("Question", (width) => (preface?.safe ? wrap(preface, width) : []), choices, question);
  if (isModal) card.cancel = no.take;
  return card;
}

/** A card that asks for one line of text. A secret is never drawn. */
export class LineCard implements Card {
  readonly #input = new Input({ prompt: "› " });
  readonly #question: Part;
  readonly #isSecret: boolean;
  readonly cancel: () => void;

  constructor(question: Part, isSecret: boolean, answer: (line: string | undefined) => void) {
    this.#question = question;
    this.#isSecret = isSecret;
    this.#input.onSubmit = answer;
    this.cancel = () => answer(undefined);
  }

  get text(): string {
    return this.#input.getValue();
  }

  press(data: string): void {
    this.#input.handleInput(data);
  }

  rows(width: number, _height: number, hasFocus: boolean): Text[] {
    const room = width - BOX_COLUMNS;
    this.#input.focused = hasFocus;
    const hidden = `› ${this.#input.getValue() && "(hidden)"}${hasFocus ? CURSOR_MARKER : ""}`;
    const line = new Text(this.#isSecret ? hidden : (this.#input.render(room)[0] ?? ""));
    const keys = hints(hasFocus ? ["Enter answers", "Esc cancels"] : [TO_ANSWER], room);
    return box("", [...wrap(this.#question, room, 0), line, ...keys], width, hasFocus ? cyan : dim);
  }
}

/** Once `outdated` is set to a reason, the page can still be read, but not answered. */
type ChoicePage = Page & { outdated?: string };

/** A long text to scroll through, with a choice to make below it. `escapeHint` says what Esc does. */
export function createChoicePage(title: Text, text: Text, choices: Choices, escapeHint: string): ChoicePage {
  const scroller = new Scroller();
  const body = cacheByWidth((width) => wrap(text, width));
  const page: ChoicePage = {
    choices,
    press(data) {
      if (!scroller.press(parseKey(data)) && !page.outdated) choices.press(data);
    },
    rows(width, height) {
      const keys = ["↑ ↓ Space scroll", choices.isArmed && "Enter takes the choice", escapeHint];
      const end = page.outdated
        ? wrap(yellow(page.outdated), width, 0)
        : [...choices.rows(width, true), ...hints(keys, width)];
      const shown = scroller.window(body(width), height - end.length - 2);
      return [rule(title, width, cyan), ...shown, rule("", width, cyan), ...end];
    },
  };
  return page;
}
