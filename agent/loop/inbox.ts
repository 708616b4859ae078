export type Source = "steer" | "follow_up";

/** What a person says while one prompt runs. Text that it takes is either read by the model or handed back. */
export class Inbox {
  #waiting: { text: string; from: Source }[] = [];
  #isOpen = true;

  /** False once the run has decided to end. */
  add(text: string, from: Source): boolean {
    if (this.#isOpen && text.trim()) this.#waiting.push({ text, from });
    return this.#isOpen;
  }

  /** All the steering, or the first follow-up. */
  take(from: Source): string[] {
    const taken = this.#waiting.filter((entry) => entry.from === from).slice(0, from === "steer" ? undefined : 1);
    this.#waiting = this.#waiting.filter((entry) => !taken.includes(entry));
    return taken.map(({ text }) => text);
  }

  /** Gives what was never read. */
  close(): string[] {
    this.#isOpen = false;
    return this.#waiting.map(({ text }) => text);
  }
}
