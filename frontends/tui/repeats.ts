import { isKeyRepeat, parseKey } from "./kit.ts";

/** Longer than a double press, and than the wait before a held key starts to repeat. */
const REPEAT_MS = 700;

/** Tells an Enter that is held down or pressed twice from a new one. Most terminals send the same bytes for both. */
export class RepeatedEnter {
  /** Absent once another key has come. */
  #lastAt: number | undefined;

  /** For an Enter that has done something. */
  start(): void {
    this.#lastAt = performance.now();
  }

  /** For when its result is drawn, which may be long after. */
  restart(): void {
    if (this.#lastAt !== undefined) this.start();
  }

  /** For every key. */
  isRepeat(data: string): boolean {
    const isEnter = parseKey(data) === "enter";
    const isSoon = this.#lastAt !== undefined && performance.now() - this.#lastAt < REPEAT_MS;
    const isRepeat = isEnter && (isSoon || isKeyRepeat(data));
    this.#lastAt = isRepeat ? performance.now() : undefined;
    return isRepeat;
  }
}
