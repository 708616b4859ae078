import type { LogLevel, Note } from "../protocol.ts";

const MAX_LOG_LINES = 200;

export const splitWords = (text: string): string[] => text.toLowerCase().match(/[\p{L}\d]+/gu) ?? [];

/** Watches one plugin's trial or examples: which of its permissions it used, and what it logged. */
export class Observer {
  /** Only the latest lines are kept. */
  readonly logs: { level: LogLevel; text: string }[] = [];
  /** Set when a program has run, because rho can't see which files it wrote or which hosts it reached. */
  hasBlindSpot = false;
  /** The words in the tools' input. A part of a URL that holds one will differ in other calls. */
  readonly inputWords = new Set<string>();
  readonly #used = new Map<string, Set<string>>();

  /** Returns the set of paths, hosts or names that this permission has allowed so far. Callers add to it. */
  used(permission: string): Set<string> {
    const used = this.#used.get(permission) ?? new Set();
    this.#used.set(permission, used);
    return used;
  }

  noteInput(input: unknown): void {
    if (typeof input === "object" && input !== null) for (const value of Object.values(input)) this.noteInput(value);
    else if (input !== undefined) for (const word of splitWords(String(input))) this.inputWords.add(word);
  }

  note(note: Note): void {
    if (note.type === "log" && this.logs.push({ level: note.level, text: note.text }) > MAX_LOG_LINES)
      this.logs.shift();
  }
}
