import type { Button, Form, Screen, ScreenService, View } from "../../app/service/screens.ts";
import { clip } from "../../base/text.ts";
import { toFields } from "../shared/fields.ts";
import { block, bold, cyan, dim, green, red, Text, t, yellow } from "../shared/text.ts";
import { wrap } from "../shared/width.ts";
import { createYesNoCard } from "./cards.ts";
import type { Choices } from "./choices.ts";
import type { Card, Display, Page } from "./display.ts";
import { FieldInput } from "./form.ts";
import { type DraftStore, Forms, type Submission } from "./forms.ts";
import { BLANK, cacheByWidth, hints, prefixRows, rule, Scroller } from "./layout.ts";
import { CURSOR_MARKER, parseKey } from "./pi-tui.ts";
import { RepeatedEnter } from "./repeated-enter.ts";
import { viewRows } from "./view.ts";

/** Something that can have the focus. A `Form` here means its submit button. */
type Control = Button | Form | FieldInput;

const MAX_RESULT_CHARS = 300;
const PASTE_START = "\x1b[200~";

/** The page of a plugin's screen, with working forms and buttons. No button starts focused, so no stray key calls a tool. */
export class ScreenPage implements Page {
  readonly #screens: ScreenService;
  readonly #display: Display;
  readonly #screen: Screen;
  /** The input with which the screen's tool is called again, at Ctrl-R or after a button's call. */
  #input: unknown;
  readonly #closing = new AbortController();
  readonly #forms: Forms;
  readonly #repeats = new RepeatedEnter();
  #scroller = new Scroller();
  #view: View | undefined;
  #body: (width: number) => Text[] = () => [];
  #controls: Control[] = [];
  #focus: Control | undefined;
  #lastEntry: FieldInput | undefined;
  #mustReveal = false;
  #result: { mark: Text; words: Text } | undefined;
  #isBusy = false;
  #question: Card | undefined;

  constructor(screens: ScreenService, display: Display, screen: Screen, input: unknown, typed: DraftStore) {
    this.#screens = screens;
    this.#display = display;
    this.#screen = screen;
    this.#input = input ?? {};
    this.#forms = new Forms(display.tui, typed);
    this.#repeats.start(); // Ignores a repeat of the Enter that opened the screen.
    const { name, plugin, parameters, description } = screen;
    if (input === undefined && toFields(parameters).some(({ required }) => required)) {
      const form = { type: "form", tool: name, label: "Open" } as const;
      this.#draw({ plugin, blocks: [{ type: "text", text: description }, form], schemas: { [name]: parameters } });
      this.#focus = this.#neighbour(1);
    } else this.#call(name, this.#input);
  }

  get choices(): Choices | undefined {
    return this.#question?.choices;
  }

  closed(): void {
    this.#closing.abort();
    this.back();
  }

  back(): boolean {
    const question = this.#question;
    question?.cancel?.();
    return question !== undefined;
  }

  /** Shows a view. Only an edited field keeps the focus, or Enter could press another row's button that moved there. */
  #draw(view: View, saved?: Submission): void {
    const isTyping = this.#focus instanceof FieldInput;
    this.#view = view;
    this.#lastEntry = this.#forms.show(view, this.#lastEntry, saved);
    this.#focus = isTyping && this.#lastEntry?.isEdited ? this.#lastEntry : undefined;
    this.#controls = view.blocks.flatMap((one): Control[] => {
      if (one.type === "form") return [...(this.#forms.get(one)?.entries ?? []), one];
      if (one.type === "table") return one.rows.flat().filter((cell) => typeof cell === "object" && cell !== null);
      return one.type === "button" ? [one] : [];
    });
    this.#changed();
  }

  #changed(): void {
    const view = this.#view;
    const button = (control: Button | Form): Text => {
      const label = control.label ?? "Submit";
      return control === this.#focus ? bold(cyan(t`[${new Text(CURSOR_MARKER)}▸${label} ]`)) : cyan(`[ ${label} ]`);
    };
    const form = (one: Form, width: number): Text[] => [
      ...(this.#forms.get(one)?.rows(width, this.#focus) ?? []),
      button(one),
    ];
    const rows = (width: number): Text[] => [
      ...this.#forms.orphanViews.flatMap((orphan) => [...wrap(orphan, width), BLANK]),
      ...(view ? viewRows(view, width, { button, form }) : []),
    ];
    this.#body = cacheByWidth((width) => prefixRows(" ", view ? rows(width - 2) : []));
    this.#display.redraw();
  }

  async #ask(question: string): Promise<boolean> {
    if (this.#question || this.#closing.signal.aborted) return false;
    const { promise, resolve: answer } = Promise.withResolvers<boolean>();
    this.#question = createYesNoCard({ preface: block(question), isModal: true }, this.#display.redraw, answer);
    this.#display.redraw();
    const isYes = await promise;
    this.#question = undefined;
    this.#display.redraw();
    return isYes;
  }

  /** Calls a tool, and never rejects. A failure, or a result that is not a view, is shown below the page. */
  async #run(tool: string, input: unknown): Promise<{ ok: boolean; view?: View }> {
    const { name, plugin } = this.#screen;
    const options = { signal: this.#closing.signal, from: plugin, ask: (question: string) => this.#ask(question) };
    const shown = await this.#screens.show(tool, input, options);
    this.back();
    if (!shown.ok) {
      const words = clip(`${shown.error.code}: ${shown.error.message}`, MAX_RESULT_CHARS * 2);
      this.#result = { mark: red("✗ "), words: red(words) };
    } else if (shown.view) {
      if (tool === name) this.#input = input;
    } else {
      const { output } = shown;
      const words = output === null ? "Done." : typeof output === "string" ? output : JSON.stringify(output);
      this.#result = { mark: green("✓ "), words: t`${clip(words, MAX_RESULT_CHARS)}` };
    }
    return shown;
  }

  /** Calls a tool and shows the view that it returns. After any other success, the screen's own tool runs again. */
  async #call(tool: string, input: unknown, submission?: Submission): Promise<void> {
    const { name } = this.#screen;
    this.#isBusy = true;
    this.#result = undefined;
    const { ok, view: given } = await this.#run(tool, input);
    const fresh = ok && !given && tool !== name ? (await this.#run(name, this.#input)).view : given;
    const view = fresh ?? this.#view;
    if (view?.title !== this.#view?.title) this.#scroller = new Scroller();
    if (ok && view) this.#draw(view, submission);
    this.#isBusy = false;
    this.#repeats.restart();
    this.#display.redraw();
  }

  async #use(control: Button | Form): Promise<void> {
    if (this.#isBusy) return;
    const filled = control.type === "form" ? this.#forms.get(control) : undefined;
    const input = (filled ? filled.read() : control.input) ?? {};
    const question = control.type === "button" && control.confirm?.replaceAll("\n", " ");
    this.#result = undefined;
    if (input instanceof FieldInput) this.#focus = input;
    else if (!question || (await this.#ask(question))) {
      this.#repeats.start();
      await this.#call(control.tool, input, filled && { form: filled.form, input, edits: filled.edits });
    }
  }

  #neighbour(step: 1 | -1): Control | undefined {
    const place = this.#focus ? this.#controls.indexOf(this.#focus) + step : Math.min(0, step);
    return this.#controls.at(place % this.#controls.length);
  }

  /** Enter moves to the next field. In the last one it submits the form, and the focus stays so that typing can go on. */
  #enterField(): void {
    const next = this.#neighbour(1);
    if (next instanceof FieldInput) this.#focus = next;
    else if (next) this.#use(next);
  }

  /** Typing with no field focused, or with its submit button focused, returns the focus to the field last used. */
  #resumeTyping(data: string): void {
    const isText = data.startsWith(PASTE_START) || /^[^\p{Cc} ]/u.test(data);
    const owner = this.#forms.findForm(this.#lastEntry);
    if (isText && owner && (!this.#focus || this.#focus === owner.form)) this.#focus = this.#lastEntry;
  }

  press(data: string): void {
    if (this.#question) {
      this.#question.press(data);
      return;
    }
    if (this.#repeats.isRepeat(data)) return;
    this.#resumeTyping(data);
    const key = parseKey(data);
    const focus = this.#focus;
    const isTyping = focus instanceof FieldInput && key !== "pageUp" && key !== "pageDown";
    if (!isTyping && this.#scroller.press(key)) return;
    const isInLines = focus instanceof FieldInput && focus.field.kind === "lines";
    const arrow = isInLines ? undefined : key;
    if (isTyping && key === "enter" && !focus.breaksLine(data)) this.#enterField();
    else if (key === "tab" || arrow === "down") this.#focus = this.#neighbour(1);
    else if (key === "shift+tab" || arrow === "up") this.#focus = this.#neighbour(-1);
    else if (key === "ctrl+r") {
      if (!this.#isBusy) this.#call(this.#screen.name, this.#input);
    } else if (key === "ctrl+x") {
      this.#forms.discard();
      if (this.#view) this.#draw(this.#view);
    } else if (focus instanceof FieldInput) this.#forms.type(focus, data);
    else if (key === "left" || key === "right") this.#focus = this.#neighbour(key === "left" ? -1 : 1);
    else if (focus && key === "enter") this.#use(focus);
    if (this.#focus instanceof FieldInput) this.#lastEntry = this.#focus;
    this.#mustReveal = true;
    this.#changed();
  }

  rows(width: number, height: number): Text[] {
    const { name, plugin } = this.#screen;
    const uses = this.#controls.length > 0;
    const isInLines = this.#focus instanceof FieldInput && this.#focus.field.kind === "lines";
    const keys = [
      uses && "Tab moves",
      uses && "Enter presses",
      isInLines ? "Ctrl-J starts a line" : "↑ ↓ scroll",
      "Ctrl-R runs it again",
      this.#forms.discardHint,
      "Esc closes",
    ];
    const status = this.#isBusy ? { mark: yellow("○ "), words: t`Running…` } : this.#result;
    const end = this.#question?.rows(width, height - 3, true) ?? [
      rule("", width, cyan),
      ...(status ? prefixRows(status.mark, wrap(status.words, width - 2, 0)).slice(0, height >> 1) : []),
      ...hints(keys, width),
    ];
    const body = this.#body(width);
    const reveal = this.#mustReveal ? body.findIndex(({ safe }) => safe.includes(CURSOR_MARKER)) : -1;
    this.#mustReveal = false;
    return [
      rule(t`${bold(name)} ${dim(`a screen of the plugin ${plugin}`)}`, width, cyan),
      ...this.#scroller.window(body, height - end.length - 1, reveal),
      ...end,
    ];
  }
}
