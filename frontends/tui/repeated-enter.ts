import { isKeyRepeat, parseKey } from "./pi-tui.ts";

/** Longer than a double press, and than the wait before a held key starts to repeat. */
const REPEAT_MS = 700;

/** Tells an Enter that is held down or pressed twice from a new one. Most terminals send the same bytes for both. */
export class RepeatedEnter {
  /** When an Enter last acted or was ignored as a repeat. Any other key clears it. */
  #lastAt: number | undefined;

  /** Call this when an Enter has triggered an action. */
  start(): void {
    this.#lastAt = performance.now();
  }

  /** Call this when the action's result is drawn, so that an Enter held through a slow action is still ignored. */
  restart(): void {
    if (this.#lastAt !== undefined) this.start();
  }

  /** Call this for every key. Returns whether the key should be ignored. */
  isRepeat(data: string): boolean {
    const isEnter = parseKey(data) === "enter";
    const isSoon = this.#lastAt !== undefined && performance.now() - this.#lastAt < REPEAT_MS;
    const isRepeat = isEnter && (isSoon || isKeyRepeat(data));
    this.#lastAt = isRepeat ? performance.now() : undefined;
    return isRepeat;
  }
}
