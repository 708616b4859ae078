import { bold, cyan, dim, type Text } from "../shared/text.ts";
import { flow } from "./layout.ts";
import { isKeyRepeat, parseKey } from "./pi-tui.ts";

/** How long a question must have been on the screen, with no key coming in, before a key can answer it. */
const QUIET_MS = 400;

export interface Choice {
  /** The letter that highlights this choice. Enter is still needed to take it. */
  key: string;
  label: string;
  take(): void;
}

// Boundary: keyboard -> decision. A key that was typed ahead, pasted or held down must not answer a question, so keys
// count only after `QUIET_MS` without any. Put a harmless choice first, because Enter alone takes that one.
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
    // After the event loop was blocked, timers fire before waiting keys are read. `setImmediate` lets those go first.
    const timer = setTimeout(() => setImmediate(() => this.#timer === timer && this.#arm()), QUIET_MS).unref();
    this.#timer = timer;
  }

  #arm(): void {
    this.#isArmed = true;
    this.#redraw();
  }

  /** Restarts the `QUIET_MS` wait. Call it for every key press, even one that goes to the editor or another card. */
  noteKey(): void {
    if (this.#timer && !this.#isArmed) this.#wait();
  }

  /** Call this when the choices are hidden. Keys are then ignored until `QUIET_MS` after the choices are next drawn. */
  disarm(): void {
    this.#isArmed = false;
    this.#timer = undefined;
  }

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

  /** Draws the choices. The first call also starts the `QUIET_MS` wait, so the wait begins once they are visible. */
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
