import { createInterface, type Interface } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { isatty } from "node:tty";
import { styleText } from "node:util";
import { joined, lines, type Part, plain, type Text, t } from "../text.ts";

/** The lines of one paste come closer together than this, and typed ones don't. */
const PASTE_GAP_MS = 15;

/** A terminal that has gone can't be put back as it was, and rho must still close. Its input has ended too. */
const hungUp = (): void => undefined;

export interface Asking {
  signal?: AbortSignal;
  /** Printed when the question's turn comes. */
  preface?: Text;
}

/** Where the CLI's words go, and where a person's answers come from. */
export class Terminal implements Disposable {
  /** Whether a person is there to be asked. */
  readonly interactive: boolean = isatty(0) && isatty(1);
  readonly #interrupt: () => void;
  #reader: Interface | undefined;
  #ended = new AbortController();
  #turn: Promise<unknown> = Promise.resolve();
  #isAsking = false;
  /** The stream whose line is unfinished. */
  #midLine: NodeJS.WriteStream | undefined;

  /** While it reads keys, Ctrl-C raises no signal, so it calls `interrupt`. */
  constructor(interrupt: () => void) {
    this.#interrupt = interrupt;
  }

  #write(stream: NodeJS.WriteStream, text: Text): void {
    const hasColour = styleText("bold", "x", { stream }) !== "x";
    stream.write(hasColour ? text.safe : plain(text));
  }

  #endLine(): void {
    this.#midLine?.write("\n");
    this.#midLine = undefined;
  }

  /** Whole lines. They go above a question that is waiting. */
  print(part: Part, stream: NodeJS.WriteStream = process.stdout): void {
    this.#endLine();
    if (this.#isAsking) process.stdout.write("\r\x1b[K");
    this.#write(stream, t`${lines(part)}\n`);
    if (this.#isAsking) this.#reader?.prompt(true);
  }

  /** What is not a command's result. */
  warn(part: Part): void {
    this.print(part, process.stderr);
  }

  /** A piece of a line. */
  stream(text: Text, stream: NodeJS.WriteStream = process.stdout): void {
    if (this.#midLine !== stream) this.#endLine();
    this.#write(stream, text);
    if (text.safe) this.#midLine = plain(text).endsWith("\n") ? undefined : stream;
  }

  /** Starts reading keys. From here on, a line that is typed while nothing is asked answers nothing. */
  listen(): Interface {
    if (this.#reader) return this.#reader;
    process.stdin.off("error", hungUp).on("error", hungUp); // It may have gone before the reader can listen for that.
    const reader = createInterface({ input: process.stdin, output: process.stdout, prompt: "" });
    reader.on("SIGINT", () => (this.#isAsking && reader.line ? this.#takeHalfTyped() : this.#interrupt()));
    reader.on("error", hungUp);
    reader.on("close", () => this.#reader === reader && this.#ended.abort());
    reader.on("SIGTSTP", () => {
      // To the whole group, so that a launcher stops too. This returns once the shell resumes it.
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

  /** One question at a time. Resolves to `undefined` if nobody is there, or it was called off. */
  question(prompt: Part, { signal, preface }: Asking = {}): Promise<string | undefined> {
    const stop = AbortSignal.any(signal ? [signal, this.ended] : [this.ended]);
    const answer = this.#turn.then(async () => {
      if (!this.interactive || stop.aborted) return undefined;
      const reader = this.listen();
      this.#endLine();
      this.#takeHalfTyped();
      if (preface) this.print(preface);
      this.#isAsking = true;
      const words = joined("", prompt);
      const hasColour = styleText("bold", "x") !== "x";
      const asked = reader.question(hasColour ? words.safe : plain(words), { signal: stop });
      return asked
        .catch(() => undefined)
        .finally(() => {
          this.#isAsking = false;
        });
    });
    this.#turn = answer;
    return answer;
  }

  /** The answer, and the lines that were pasted along with it. */
  async questionWithPaste(prompt: Part, asking?: Asking): Promise<string[] | undefined> {
    const reader = this.listen();
    const rest: string[] = [];
    const keep = (line: string): void => void rest.push(line); // The reader tells only of lines that answer nothing.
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

  /** Anything but a yes is a no. */
  async confirm(question: Part, asking?: Asking): Promise<boolean | undefined> {
    const answer = await this.question(t`${question} [y/N] `, asking);
    return answer === undefined ? undefined : /^y(es)?$/i.test(answer.trim());
  }

  /** Reads a line without showing it, or keeping it in the history. */
  async secret(prompt: Part, signal: AbortSignal): Promise<string | undefined> {
    this[Symbol.dispose]();
    const silent = createInterface({ input: process.stdin, terminal: true, historySize: 0 });
    silent.on("error", hungUp);
    this.#write(process.stderr, joined("", prompt));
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
