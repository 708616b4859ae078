import type { App } from "../../app/app.ts";
import { type Button, type Form, type Screen, show, type View } from "../../app/screens.ts";
import type { Json } from "../../kernel/errors.ts";
import { block, bold, clip, cyan, dim, green, red, Text, t, yellow } from "../cli/text.ts";
import { fieldsOf } from "../fields.ts";
import { type ChoiceCard, yesOrNo } from "./cards.ts";
import type { Choices } from "./choices.ts";
import type { Display, Page } from "./display.ts";
import { Entry, FilledForm } from "./form.ts";
import { CURSOR_MARKER, isKeyRepeat, parseKey } from "./kit.ts";
import { beside, byWidth, hints, rule, Scroller, wrap } from "./layout.ts";
import { viewRows } from "./view.ts";

/** A form stands for its own button. */
type Control = Button | Form | Entry;

const MAX_RESULT_CHARS = 300;

/** A tool's view, whose forms and buttons work. Nothing has the focus at first, so no stray key calls a tool. */
export class ScreenPage implements Page {
  readonly #app: App;
  readonly #display: Display;
  readonly #screen: Screen;
  /** What the screen's own tool was last given. */
  #input: unknown;
  readonly #closing = new AbortController();
  #scroller = new Scroller();
  #view: View | undefined;
  #body: (width: number) => Text[] = () => [];
  #forms = new Map<Form, FilledForm>();
  #controls: Control[] = [];
  #focus: Control | undefined;
  #mustReveal = false;
  #result: { mark: Text; words: Text } | undefined;
  #isBusy = false;
  #question: ChoiceCard | undefined;

  constructor(app: App, display: Display, screen: Screen, input: unknown) {
    this.#app = app;
    this.#display = display;
    this.#screen = screen;
    this.#input = input ?? {};
    const { name, plugin, parameters, description } = screen;
    if (input === undefined && fieldsOf(parameters).some(({ required }) => required)) {
      const form = { type: "form", tool: name, label: "Open" } as const;
      this.#draw({ plugin, blocks: [{ type: "text", text: description }, form], schemas: { [name]: parameters } });
      this.#move(1);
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

  #draw(view: View): void {
    const { tui } = this.#display;
    const forms = view.blocks.filter((one) => one.type === "form");
    this.#view = view;
    this.#focus = undefined;
    this.#forms = new Map(forms.map((form) => [form, new FilledForm(form, view.schemas[form.tool] ?? {}, tui)]));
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
    this.#body = byWidth((width) => beside(" ", view ? viewRows(view, width - 2, { button, form }) : []));
    this.#display.redraw();
  }

  async #ask(question: string): Promise<boolean> {
    if (this.#question || this.#closing.signal.aborted) return false;
    const { promise, resolve: answer } = Promise.withResolvers<boolean>();
    this.#question = yesOrNo({ preface: block(question), isModal: true }, this.#display.redraw, answer);
    this.#display.redraw();
    const isYes = await promise;
    this.#question = undefined;
    this.#display.redraw();
    return isYes;
  }

  /** Never rejects. A view replaces this one. Any other result is told, and the screen is run again. */
  async #call(tool: string, input: unknown): Promise<void> {
    const { name, plugin } = this.#screen;
    this.#isBusy = true;
    const showing = { signal: this.#closing.signal, from: plugin, ask: (question: string) => this.#ask(question) };
    const shown = await show(this.#app, tool, input, showing);
    this.#isBusy = false;
    this.back();
    if (!shown.ok) {
      this.#result = {
        mark: red("✗ "),
        words: red(clip(`${shown.error.code}: ${shown.error.message}`, MAX_RESULT_CHARS * 2)),
      };
    } else if (shown.view) {
      if (tool === name) this.#input = input;
      if (shown.view.title !== this.#view?.title) this.#scroller = new Scroller();
      this.#draw(shown.view);
    } else {
      const { output } = shown;
      const words = output === null ? "Done." : typeof output === "string" ? output : JSON.stringify(output);
      this.#result = { mark: green("✓ "), words: t`${clip(words, MAX_RESULT_CHARS)}` };
      if (tool !== name) await this.#call(name, this.#input);
    }
    this.#display.redraw();
  }

  async #use(control: Button | Form): Promise<void> {
    const input: Record<string, Json> | Entry | undefined =
      control.type === "form" ? this.#forms.get(control)?.read() : control.input;
    this.#result = undefined;
    if (input instanceof Entry) this.#focus = input;
    else if (control.type === "form" || !control.confirm || (await this.#ask(control.confirm.replaceAll("\n", " "))))
      await this.#call(control.tool, input ?? {});
  }

  #move(step: 1 | -1): void {
    const place = this.#focus ? this.#controls.indexOf(this.#focus) + step : Math.min(0, step);
    this.#focus = this.#controls.at(place % this.#controls.length);
  }

  press(data: string): void {
    const key = parseKey(data);
    const focus = this.#focus;
    if (this.#question) {
      this.#question.press(data);
      return;
    }
    const isTyping = focus instanceof Entry && key !== "pageUp" && key !== "pageDown";
    if (!isTyping && this.#scroller.press(key)) return;
    if (this.#isBusy) return;
    const isInLines = focus instanceof Entry && focus.field.kind === "lines";
    const arrow = isInLines ? undefined : key;
    if (isTyping && key === "enter" && !focus.breaksLine(data)) {
      this.#move(1);
      if (this.#focus && !(this.#focus instanceof Entry)) this.#use(this.#focus);
    } else if (key === "tab" || arrow === "down") this.#move(1);
    else if (key === "shift+tab" || arrow === "up") this.#move(-1);
    else if (key === "ctrl+r") {
      this.#result = undefined;
      this.#call(this.#screen.name, this.#input);
    } else if (focus instanceof Entry) focus.press(data);
    else if (key === "left" || key === "right") this.#move(key === "left" ? -1 : 1);
    else if (focus && key === "enter" && !isKeyRepeat(data)) this.#use(focus);
    this.#mustReveal = true;
    this.#changed();
  }

  rows(width: number, height: number): Text[] {
    const { name, plugin } = this.#screen;
    const uses = this.#controls.length > 0;
    const isInLines = this.#focus instanceof Entry && this.#focus.field.kind === "lines";
    const keys = [
      uses && "Tab moves",
      uses && "Enter presses",
      isInLines ? "Ctrl-J starts a line" : "↑ ↓ scroll",
      "Ctrl-R runs it again",
      "Esc closes",
    ];
    const told = this.#isBusy ? { mark: yellow("○ "), words: t`Running…` } : this.#result;
    const end = this.#question?.rows(width, height - 3, true) ?? [
      rule("", width, cyan),
      ...(told ? beside(told.mark, wrap(told.words, width - 2, 0)).slice(0, height >> 1) : []),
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
