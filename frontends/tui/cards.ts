import { bold, cyan, dim, type Part, Text, yellow } from "../shared/text.ts";
import { wrap } from "../shared/width.ts";
import { Choices } from "./choices.ts";
import type { Card, Page } from "./display.ts";
import { BLANK, BOX_COLUMNS, box, cacheByWidth, hints, rule, Scroller } from "./layout.ts";
import { CURSOR_MARKER, Input, parseKey } from "./pi-tui.ts";

const TO_ANSWER = "Shift-Tab to answer";

interface ChoiceCardOptions {
  title: string;
  body(width: number): Text[];
  choices: Choices;
  /** Drawn just above the choices. It stays visible while the body scrolls, unless it is too tall for that. */
  question?: Part;
  cancel?: () => void;
  scroller?: Scroller;
}

export function createChoiceCard(options: ChoiceCardOptions): Card {
  const { title, body, choices, question, cancel, scroller = new Scroller() } = options;
  const drawBody = cacheByWidth(body);
  const keyHints = ["Enter takes the choice", cancel ? "Esc says no" : "Esc leaves it for later"];
  return {
    choices,
    cancel,
    press(data) {
      if (!scroller.press(parseKey(data))) choices.press(data);
    },
    rows(width, height, hasFocus) {
      const room = width - BOX_COLUMNS;
      const keys = choices.isArmed ? (hasFocus ? keyHints : [TO_ANSWER]) : ["Waiting for a pause in typing"];
      const end = [...choices.rows(room, hasFocus), ...hints(keys, room)];
      const asked = question ? wrap(bold(question), room, 0) : [];
      const isPinned = asked.length < height - end.length - 6;
      const [scrolled, pinned] = isPinned ? [drawBody(room), asked] : [[...drawBody(room), ...asked], []];
      const shown = scroller.window(scrolled, Math.max(2, height - pinned.length - end.length - 3));
      return box(bold(title), [...shown, ...pinned, BLANK, ...end], width, hasFocus ? cyan : yellow);
    },
  };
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
): Card {
  const no = { key: "n", label: "No", take: () => answer(false) };
  const choices = new Choices([no, { key: "y", label: "Yes", take: () => answer(true) }], redraw);
  const body = (width: number): Text[] => (preface?.safe ? wrap(preface, width) : []);
  return createChoiceCard({ title: "Question", body, choices, question, cancel: isModal ? no.take : undefined });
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

/** Setting `outdated` replaces the choices with that text. The page can then be read, but not answered. */
type ChoicePage = Page & { outdated?: string };

/** A long text to scroll through, with a choice to make below it. `escapeHint` says what Esc does. */
export function createChoicePage(
  title: Text,
  text: (width: number) => Text,
  choices: Choices,
  escapeHint: string,
  scroller: Scroller = new Scroller(),
): ChoicePage {
  const body = cacheByWidth((width) => wrap(text(width), width));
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
