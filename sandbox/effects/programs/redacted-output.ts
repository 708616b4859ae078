// Takes secrets out of a program's output as it comes.
import type { Readable } from "node:stream";
import type { Redactor, StreamRedactor } from "../../../base/secrets/redactor.ts";
import type { Invocation, OutputStream } from "./command.ts";

/**
 * The end of an unfinished line is held back, since a secret could be split there. But a program that has printed a
 * prompt prints no more until it is answered. So while stdin is open, the end is passed on after this much silence:
 * soon if the plugin has written to the program, and otherwise late.
 */
const SILENCE_MS = { talking: 50, listening: 2000 };

export class RedactedOutput implements AsyncDisposable {
  readonly #onOutput: Invocation["onOutput"];
  readonly #input: Readable | undefined;
  readonly #redactors: Record<OutputStream, StreamRedactor> | undefined;
  readonly #timers: Partial<Record<OutputStream, NodeJS.Timeout>> = {};

  constructor(redactor: Redactor, onOutput: Invocation["onOutput"], input: Readable | undefined) {
    this.#onOutput = onOutput;
    this.#input = input;
    this.#redactors = redactor.isEmpty ? undefined : { stdout: redactor.startStream(), stderr: redactor.startStream() };
  }

  #pass(stream: OutputStream, clean: Buffer | undefined): Promise<void> | undefined {
    return clean?.length ? this.#onOutput(stream, clean) : undefined;
  }

  #flush(stream: OutputStream): void {
    clearTimeout(this.#timers[stream]);
    this.#pass(stream, this.#redactors?.[stream].flush())?.catch(() => undefined);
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
        this.#timers[stream] === timer && !input?.readableEnded && this.#flush(stream);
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
