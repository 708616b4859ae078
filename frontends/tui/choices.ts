import { bold, cyan, dim, type Text } from "../shared/text.ts";
import { flow } from "./layout.ts";
import { isKeyRepeat, parseKey } from "./pi-tui.ts";

/** How long a question must have been on the screen, with no key coming in, before a key can answer it. */
const QUIET_MS = 400;

export interface Choice {
  /** The letter that selects it. */
  key: string;
  label: string;
  take(): void;
}

// Boundary: keyboard -> decision. A key that was typed ahead, pasted or held down was not meant for this question.
// Keys count only once the keyboard has been quiet. The first choice, which Enter alone takes, never grants anything.
export class Choices {
  #isArmed = false;
  readonly #choices: Choice[];
  readonly #redraw: () => void;
  #selected = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(choices: Choice[], redraw: () => void) {
    this.#choices = choices;
    this.#redraw = redraw;
  }

  get isArmed(): boolean {
    return this.#isArmed;
  }

  #wait(): void {
    clearTimeout(this.#timer);
    // After a busy spell, timers run before the keys that came meanwhile are read. An immediate runs after them.
    const timer = setTimeout(() => setImmediate(() => this.#timer === timer && this.#arm()), QUIET_MS).unref();
    this.#timer = timer;
  }

  #arm(): void {
    this.#isArmed = true;
    this.#redraw();
  }

  /** Restarts the wait for a quiet keyboard. Call it for every key, even one that goes elsewhere. */
  noteKey(): void {
    if (this.#timer && !this.#isArmed) this.#wait();
  }

  /** Call this when the choices are hidden. The wait starts again when they are next drawn. */
  disarm(): void {
    this.#isArmed = false;
    this.#timer = undefined;
  }

  /** Selects the first choice again. */
  reset(): void {
    this.#selected = 0;
  }

  press(data: string): void {
    if (!this.#isArmed || isKeyRepeat(data)) return;
    const key = parseKey(data);
    const { length } = this.#choices;
    const lettered = this.#choices.findIndex((choice) => key === choice.key || key === `shift+${choice.key}`);
    if (key === "enter") this.#choices[this.#selected]?.take();
    else if (key === "left") this.#selected = (this.#selected + length - 1) % length;
    else if (key === "right" || key === "tab") this.#selected = (this.#selected + 1) % length;
    else this.#selected = Math.max(0, lettered);
  }

  /** Draws the choices. The first drawing starts the wait for a quiet keyboard. */
  rows(width: number, hasFocus: boolean): Text[] {
    if (!this.#timer) this.#wait();
    const isLive = hasFocus && this.#isArmed;
    const shown = this.#choices.map(({ key, label }, index) => {
      if (!isLive) return dim(`  ${label} (${key})`);
      return index === this.#selected ? bold(cyan(`▸ ${label} (${key})`)) : `  ${label} (${key})`;
    });
    return flow(shown, width);
  }
}
