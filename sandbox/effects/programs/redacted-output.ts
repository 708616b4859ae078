// Takes secrets out of a program's output as it comes.
import type { Readable } from "node:stream";
import type { Redactor, StreamRedactor } from "../../../base/secrets/redactor.ts";
import { spellings } from "../../../base/secrets/spellings.ts";
import type { Invocation, OutputStream } from "./command.ts";

/**
 * The end of an unfinished line is held back, since a secret could be split there. But a program that has printed a
 * prompt prints no more until it is answered. So while stdin is open, the end is passed on after this much silence:
 * soon if the plugin has written to the program, and otherwise late.
 *
 * Whether it is passed on must not depend on a secret that the plugin doesn't hold, or the plugin could have `cat` repeat
 * guesses, and learn that secret letter by letter. The start of one that it does hold is kept back through any silence.
 */
const SILENCE_MS = { talking: 50, listening: 2000 };
/** A prompt could end in a shorter start of a secret by chance, and the program would then wait for ever. */
const MIN_START_BYTES = 4;

/** Returns the length of the longest end of `text` that is the start of one of `forms`, but not all of it. */
function measureStart(text: string, forms: string[]): number {
  const lengths = forms.map((form) => {
    const start = form.slice(0, MIN_START_BYTES);
    let at = text.indexOf(start, text.length - form.length + 1);
    while (at >= 0 && !form.startsWith(text.slice(at))) at = text.indexOf(start, at + 1);
    return at < 0 ? 0 : text.length - at;
  });
  return Math.max(0, ...lengths);
}

export class RedactedOutput implements AsyncDisposable {
  readonly #onOutput: Invocation["onOutput"];
  readonly #input: Readable | undefined;
  readonly #redactors: Record<OutputStream, StreamRedactor> | undefined;
  /** The spellings of the secrets that the plugin holds, with one character for each byte. */
  readonly #heldForms: string[];
  readonly #timers: Partial<Record<OutputStream, NodeJS.Timeout>> = {};

  constructor(redactor: Redactor, held: string[], onOutput: Invocation["onOutput"], input: Readable | undefined) {
    this.#onOutput = onOutput;
    this.#input = input;
    this.#heldForms = [...new Set(held.flatMap(spellings))].map((form) => Buffer.from(form).toString("latin1"));
    this.#redactors = redactor.isEmpty ? undefined : { stdout: redactor.startStream(), stderr: redactor.startStream() };
  }

  #pass(stream: OutputStream, clean: Buffer | undefined): Promise<void> | undefined {
    return clean?.length ? this.#onOutput(stream, clean) : undefined;
  }

  #flush(stream: OutputStream, keptForms: string[] = []): void {
    clearTimeout(this.#timers[stream]);
    const clean = this.#redactors?.[stream].flush((text) => measureStart(text, keptForms));
    this.#pass(stream, clean)?.catch(() => undefined);
  }

  write(stream: OutputStream, chunk: Buffer): Promise<void> | undefined {
    if (!this.#redactors) return this.#onOutput(stream, chunk);
    clearTimeout(this.#timers[stream]);
    const wait = this.#pass(stream, this.#redactors[stream].push(chunk));
    const input = this.#input;
    // A stream that is paused is not silent, so the time counts from when it flows again.
    const flushLater = (): void => {
      clearTimeout(this.#timers[stream]);
      const silenceMs = input?.readableDidRead ? SILENCE_MS.talking : SILENCE_MS.listening;
      // `setImmediate` lets a busy host first read what has arrived meanwhile.
      const timer = setTimeout(() => setImmediate(flushIfSilent), silenceMs);
      const flushIfSilent = (): unknown =>
        this.#timers[stream] === timer && !input?.readableEnded && this.#flush(stream, this.#heldForms);
      this.#timers[stream] = timer;
    };
    this.#timers[stream] = undefined;
    if (input && wait) wait.then(flushLater, () => undefined);
    else if (input) flushLater();
    return wait;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#flush("stdout");
    this.#flush("stderr");
  }
}
