// Emits a call's log and progress lines, so that a call which is run again doesn't repeat them.

/** A log line is held this long, so that a restart can drop it. Any longer would delay `rho logs` for a slow call. */
const HOLD_MS = 3000;

interface Line {
  key: string;
  emit(): void;
}

export class Notes {
  /** For each line, how often it has been emitted in all, and how often the current run has produced it. */
  readonly #counts = new Map<string, { emitted: number; produced: number }>();
  readonly #held: Line[] = [];
  #timer: NodeJS.Timeout | undefined;

  /** Emits the line now, unless an earlier run has emitted it. */
  emit({ key, emit }: Line): void {
    const count = this.#counts.get(key) ?? { emitted: 0, produced: 0 };
    this.#counts.set(key, count);
    if (++count.produced <= count.emitted) return;
    count.emitted++;
    emit();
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
    for (const line of this.#takeHeld()) this.emit(line);
  }

  /** Prepares for a new run, dropping the lines that the last one still held back. */
  rewind(): void {
    this.#takeHeld();
    for (const count of this.#counts.values()) count.produced = 0;
  }
}
