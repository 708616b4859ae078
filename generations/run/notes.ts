// A call's log and progress, through all of its runs, so that one which starts again says each thing once.

/** A log line waits this long to see whether its run counts. After that, a person may be waiting to read it. */
const HOLD_MS = 3000;

interface Line {
  key: string;
  tell(): void;
}

export class Notes {
  /** How often each line has been told, and how often this run has given it. */
  readonly #counts = new Map<string, { told: number; given: number }>();
  readonly #held: Line[] = [];
  #timer: NodeJS.Timeout | undefined;

  /** Tells it now, unless an earlier run has. */
  tell({ key, tell }: Line): void {
    const count = this.#counts.get(key) ?? { told: 0, given: 0 };
    this.#counts.set(key, count);
    if (++count.given <= count.told) return;
    count.told++;
    tell();
  }

  hold(line: Line): void {
    this.#held.push(line);
    this.#timer ??= setTimeout(() => this.flush(), HOLD_MS).unref();
  }

  #takeHeld(): Line[] {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    return this.#held.splice(0);
  }

  flush(): void {
    for (const line of this.#takeHeld()) this.tell(line);
  }

  /** Before a new run. Drops what the last one has not told. */
  rewind(): void {
    this.#takeHeld();
    for (const count of this.#counts.values()) count.given = 0;
  }
}
