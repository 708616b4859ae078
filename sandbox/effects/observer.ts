import type { LogLevel, Note } from "../protocol.ts";

export const MAX_LOG_LINES = 200;

/** Watches one plugin's trial or examples: which of its permissions it used, and what it logged. */
export class Observer {
  /** The last lines. */
  readonly logs: { level: LogLevel; text: string }[] = [];
  /** A program ran, and nobody saw which files it wrote or which hosts it reached. */
  hasBlindSpot = false;
  readonly #used = new Map<string, Set<string>>();

  /** All that was asked for and that this permission allowed. */
  used(permission: string): Set<string> {
    const used = this.#used.get(permission) ?? new Set();
    this.#used.set(permission, used);
    return used;
  }

  note(note: Note): void {
    if (note.type === "log" && this.logs.push({ level: note.level, text: note.text }) > MAX_LOG_LINES)
      this.logs.shift();
  }
}
