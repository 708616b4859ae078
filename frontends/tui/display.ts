import { type Part, Text, t, yellow } from "../shared/text.ts";
import type { Choices } from "./choices.ts";
import { BLANK, paint } from "./layout.ts";
import type { Log } from "./log.ts";
import { type Editor, isKeyRelease, ProcessTerminal, parseKey, TuiMainScreen } from "./pi-tui.ts";

/** A page fills the terminal, and gets every key but Esc, which closes it. */
export interface Page {
  choices?: Choices;
  /** Returns at most `height` rows. */
  rows(width: number, height: number): Text[];
  press(data: string): void;
  /** Called at Esc. Return true to stay open, as when Esc only dismissed a question on the page. */
  back?(): boolean;
  closed?(): void;
}

/** A card is a boxed question above the editor. It gets keys only while it has the focus, which Shift-Tab gives it. */
export interface Card {
  choices?: Choices;
  rows(width: number, height: number, hasFocus: boolean): Text[];
  press(data: string): void;
  /** Called at Esc. If absent, Esc only returns the focus to the editor, and the card stays unanswered. */
  cancel?: () => void;
}

/** The parts that are always at the bottom of the terminal. */
export interface Dock {
  editor: Editor;
  activity(width: number): Text[];
  footer(width: number): Text[];
  /** Handles a key that no card or page took. Returns false to pass it on to the editor. */
  shortcut(key: string | undefined): boolean;
}

/** Lays out the log, the cards, the editor and any open page, and routes each key press to one of them. */
export class Display {
  readonly tui: TuiMainScreen = new TuiMainScreen(new ProcessTerminal(), true);
  readonly log: Log;
  #dock: Dock | undefined;
  /** Only the first card is drawn. */
  #cards: Card[] = [];
  #focus: Card | undefined;
  #page: Page | undefined;
  /** The scrollback above an open page, frozen so that new output doesn't push the page down. */
  #backdrop: { size: string; rows: string[] } | undefined;
  /** The first line of the latest output that the open page hides. It is shown just above the footer. */
  #missed: Text | undefined;
  #isLeaving = false;

  constructor(log: Log) {
    this.log = log;
  }

  readonly redraw = (): void => this.tui.requestRender();

  start(dock: Dock): void {
    this.#dock = dock;
    const root = {
      render: (width: number) => this.#frame(dock, width),
      handleInput: (data: string) => this.#press(dock, data),
      invalidate: () => undefined,
    };
    this.tui.addChild(root);
    this.tui.setFocus(root);
    this.tui.setSuspendSignalHandler(() => this.#suspend());
    this.tui.start();
    this.tui.renderNow();
  }

  /** Erases the editor and the footer, leaves the log visible, and restores the terminal's modes. */
  async stop(): Promise<void> {
    this.#isLeaving = true;
    this.close();
    this.tui.renderNow();
    await this.tui.terminal.drainInput(200, 20); // Otherwise the last key's release event could reach the shell.
    // The cursor is already on the empty last row. If pi-tui moved it, it would overwrite a character with a space.
    this.tui.stop({ preserveScreen: true });
  }

  #suspend(): void {
    this.tui.stop();
    process.kill(0, "SIGTSTP"); // Suspends the whole process group, launcher included. Returns after `fg`.
    this.tui.start();
    this.tui.requestRender(true);
  }

  print(part: Part, apart = false): void {
    const text = t`${part}`;
    this.log.print(text, apart);
    if (this.#page) this.#missed = new Text(text.safe.split("\n", 1)[0] ?? "");
    this.redraw();
  }

  /** True if no page is open, no card has the focus and the editor is empty, so taking the focus interrupts nothing. */
  get isFree(): boolean {
    return !this.#page && !this.#focus && this.#dock?.editor.getText() === "";
  }

  /** Adds a card, and returns a function that removes it. An `urgent` card goes first, unless another has the focus. */
  add(card: Card, how: "waiting" | "urgent" | "focused"): () => void {
    const place = { waiting: this.#cards.length, urgent: this.#focus ? 1 : 0, focused: 0 }[how];
    // The new card hides the current one. Disarm that, or keys meant for the new card could answer it on its return.
    if (place === 0) this.#cards[0]?.choices?.disarm();
    this.#cards.splice(place, 0, card);
    if (how === "focused") this.#focus = card;
    this.redraw();
    return () => {
      this.#cards = this.#cards.filter((other) => other !== card);
      if (this.#focus === card) this.#focus = undefined;
      this.redraw();
    };
  }

  open(page: Page): void {
    this.close();
    this.#page = page;
    this.#focus = undefined;
  }

  /** Closes `page` if it is open. With no argument, closes whichever page is open. */
  close(page: Page | undefined = this.#page): void {
    if (page === this.#page) {
      this.#page = this.#backdrop = this.#missed = undefined;
      page?.closed?.();
    }
    this.redraw();
  }

  #press({ editor, shortcut }: Dock, typed: string): void {
    if (isKeyRelease(typed)) return;
    const data = typed.replace(/[\x80-\x9f]/g, ""); // The editor strips C0 control codes from a paste, but not C1.
    const key = parseKey(data);
    const isBack = key === "escape" || key === "ctrl+c";
    const [first] = this.#cards;
    for (const asking of [...this.#cards, this.#page]) asking?.choices?.noteKey();
    if (key === "ctrl+z") {
      this.#suspend();
    } else if (this.#page) {
      if (!isBack) this.#page.press(data);
      else if (!this.#page.back?.()) this.close();
    } else if (this.#focus) {
      const card = this.#focus;
      if (isBack || key === "shift+tab") this.#focus = undefined;
      else card.press(data);
      if (isBack) card.cancel?.();
    } else if (first && key === "shift+tab") {
      first.choices?.reset();
      this.#focus = first;
    } else if ((key === "escape" && editor.isShowingAutocomplete()) || !shortcut(key)) {
      editor.handleInput(data);
    }
  }

  #frame({ editor, activity, footer }: Dock, width: number): string[] {
    if (this.#isLeaving) return [...this.log.rows(width), ""];
    const height = this.tui.terminal.rows;
    if (this.#page) return this.#pageFrame(this.#page, footer(width), width, height);
    editor.focused = !this.#focus;
    const typing = editor.render(Math.max(8, width)).map((row) => new Text(row));
    const below = [...activity(width), ...(this.#focus ? [] : typing), ...footer(width)];
    const [card, ...others] = this.#cards;
    const room = height - below.length - 3;
    const cardHeight = this.#focus ? room : Math.min(room, Math.max(12, height >> 1));
    const asked = card?.rows(width, cardHeight, card === this.#focus) ?? [];
    if (others.length > 0) asked.push(yellow(`  ${others.length} more after this`));
    const live = this.log.live(width, room - asked.length);
    return this.log.rows(width).concat(paint([...live, BLANK, ...asked, ...below], width));
  }

  /** Draws the page over the visible rows only. The scrollback is untouched, so closing the page restores the log. */
  #pageFrame(page: Page, footer: Text[], width: number, height: number): string[] {
    const size = `${width} ${height}`;
    if (this.#backdrop?.size !== size) {
      const { previousViewportTop, previousLines } = this.tui.captureRenderState();
      const isResized = this.#backdrop !== undefined || previousLines.length === 0;
      const rows = this.log.rows(width);
      const end = isResized ? Math.max(0, rows.length - height) : previousViewportTop;
      this.#backdrop = { size, rows: rows.slice(0, end) };
    }
    const waiting = this.#cards.length > 0 && !page.choices && "Something waits for your answer. Esc goes back to it.";
    const end = [waiting ? yellow(waiting) : (this.#missed ?? BLANK), ...footer];
    const room = Math.max(3, height - end.length);
    const rows = page.rows(width, room).slice(0, room);
    return this.#backdrop.rows.concat(paint([...rows, ...Array<Text>(room - rows.length).fill(BLANK), ...end], width));
  }
}
