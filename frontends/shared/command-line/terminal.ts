import type { Interface, ReadLineOptions } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { isatty } from "node:tty";
import { styleText } from "node:util";
import { lines, type Part, plain, type Text, t } from "../text.ts";

/** Pasted lines arrive within this time of each other. Typed lines don't. */
const PASTE_GAP_MS = 15;

/** Leaving raw mode fails once the terminal has closed. That error is ignored, so that rho still shuts down. */
const ignoreHangUp = (): void => undefined;

/** readline is loaded on first use, because most commands ask nothing. */
const createReader = (options: Omit<ReadLineOptions, "input">): Interface =>
  process
    .getBuiltinModule("node:readline/promises")
    .createInterface({ input: process.stdin, ...options })
    .on("error", ignoreHangUp);

/** Drops the styles for a stream that shows no colour. */
const render = (text: Text, stream: NodeJS.WriteStream): string =>
  styleText("bold", "x", { stream }) === "x" ? plain(text) : text.safe;

export interface QuestionOptions {
  signal?: AbortSignal;
  /** Printed just before the question, once earlier questions have been answered. */
  preface?: Text;
  /** Lets the person ask for more first. An answer for which `find` returns text prints that, and asks again. */
  lookUp?: { hint: Text; find(answer: string): Text | undefined };
}

/** Prints the CLI's output, and reads a person's answers. */
export class Terminal implements Disposable {
  /** Whether a person is there to be asked. */
  readonly interactive: boolean = isatty(0) && isatty(1);
  readonly #interrupt: () => void;
  #reader: Interface | undefined;
  #ended = new AbortController();
  #lastQuestion: Promise<unknown> = Promise.resolve();
  #isAsking = false;
  /** The stream whose line is unfinished. */
  #midLine: NodeJS.WriteStream | undefined;

  /** While readline has the terminal in raw mode, Ctrl-C raises no SIGINT, so this class calls `interrupt` itself. */
  constructor(interrupt: () => void) {
    this.#interrupt = interrupt;
  }

  /** In columns. Text for a pipe or a file isn't wrapped. */
  get width(): number {
    return process.stdout.columns || Number.POSITIVE_INFINITY;
  }

  /** In rows. A pipe or a file has room for anything. */
  get height(): number {
    return process.stdout.rows || Number.POSITIVE_INFINITY;
  }

  #endLine(): void {
    this.#midLine?.write("\n");
    this.#midLine = undefined;
  }

  /** Prints whole lines, above any open question. */
  print(part: Part, stream: NodeJS.WriteStream = process.stdout): void {
    this.#endLine();
    if (this.#isAsking) process.stdout.write("\r\x1b[K");
    stream.write(render(t`${lines(part)}\n`, stream));
    if (this.#isAsking) this.#reader?.prompt(true);
  }

  /** Prints to stderr, for anything that is not a command's result. */
  warn(part: Part): void {
    this.print(part, process.stderr);
  }

  /** Prints text without ending the line. */
  stream(text: Text, stream: NodeJS.WriteStream = process.stdout): void {
    if (this.#midLine !== stream) this.#endLine();
    stream.write(render(text, stream));
    if (text.safe) this.#midLine = plain(text).endsWith("\n") ? undefined : stream;
  }

  /** Starts reading keys, so that a line typed before a question can't be taken as its answer. */
  listen(): Interface {
    if (this.#reader) return this.#reader;
    // Added first, since creating the reader fails too if the terminal has closed.
    process.stdin.off("error", ignoreHangUp).on("error", ignoreHangUp);
    const reader = createReader({ output: process.stdout, prompt: "" });
    reader.on("SIGINT", () => (this.#isAsking && reader.line ? this.#takeHalfTyped() : this.#interrupt()));
    reader.on("close", () => this.#reader === reader && this.#ended.abort());
    reader.on("SIGTSTP", () => {
      // Ctrl-Z suspends the process group, which includes bin/rho.js. `kill` returns once the shell resumes rho.
      process.stdin.setRawMode(false);
      process.kill(0, "SIGTSTP");
      process.stdin.setRawMode(true);
      reader.prompt(true);
    });
    this.#reader = reader;
    return reader;
  }

  #takeHalfTyped(): string {
    const line = (!this.ended.aborted && this.#reader?.line) || "";
    if (line) for (const name of ["e", "u"]) this.#reader?.write(null, { ctrl: true, name });
    return line;
  }

  /** Aborts at Ctrl-D. */
  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** Waits for earlier questions, then asks. Resolves to `undefined` without a terminal, or if cancelled. */
  question(prompt: Part, { signal, preface, lookUp }: QuestionOptions = {}): Promise<string | undefined> {
    const stop = AbortSignal.any(signal ? [signal, this.ended] : [this.ended]);
    const answer = this.#lastQuestion.then(async () => {
      if (!this.interactive || stop.aborted) return undefined;
      const reader = this.listen();
      this.#endLine();
      this.#takeHalfTyped();
      for (let shown = preface; ; ) {
        if (shown) this.print(shown);
        if (lookUp) this.print(lookUp.hint);
        this.#isAsking = true;
        const typed = await reader
          .question(render(t`${prompt}`, process.stdout), { signal: stop })
          .catch(() => undefined);
        this.#isAsking = false;
        shown = typed === undefined ? undefined : lookUp?.find(typed.trim());
        if (!shown) return typed;
      }
    });
    this.#lastQuestion = answer;
    return answer;
  }

  /** The answer, and the lines that were pasted along with it. */
  async questionWithPaste(prompt: Part, asking?: QuestionOptions): Promise<string[] | undefined> {
    const reader = this.listen();
    const rest: string[] = [];
    const keep = (line: string): void => void rest.push(line); // readline doesn't emit the answer as a `line`.
    reader.on("line", keep);
    try {
      const first = await this.question(prompt, asking);
      if (first === undefined) return undefined;
      for (let seen = -1; seen < rest.length; await sleep(PASTE_GAP_MS)) seen = rest.length;
      const last = this.#takeHalfTyped();
      if (last) this.print(last);
      return [first, ...rest, ...(last ? [last] : [])];
    } finally {
      reader.off("line", keep);
    }
  }

  /** Resolves to false for any answer but yes, and to `undefined` if there was no answer. */
  async confirm(question: Part, asking?: QuestionOptions): Promise<boolean | undefined> {
    const answer = await this.question(t`${question} [y/N] `, asking);
    return answer === undefined ? undefined : /^y(es)?$/i.test(answer.trim());
  }

  /** Reads a line without showing it, or keeping it in the history. */
  async secret(prompt: Part, signal: AbortSignal): Promise<string | undefined> {
    this[Symbol.dispose]();
    const silent = createReader({ terminal: true, historySize: 0 });
    process.stderr.write(render(t`${prompt}`, process.stderr));
    try {
      return await silent.question("", { signal });
    } catch {
      return undefined;
    } finally {
      silent.close();
      process.stderr.write("\n");
    }
  }

  [Symbol.dispose](): void {
    this.#endLine();
    const reader = this.#reader;
    this.#reader = undefined;
    reader?.close();
  }
}
