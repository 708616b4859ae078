import { EventEmitter, on } from "./events.ts";

type Options = { input: NodeJS.ReadableStream; signal?: AbortSignal };

/** Splits a stream into lines. A plugin has no terminal, so there are no prompts. */
export class Interface extends EventEmitter {
  readonly input: NodeJS.ReadableStream;
  readonly terminal = false;
  closed = false;
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  #partial = "";
  #afterReturn = false;

  constructor({ input, signal }: Options) {
    super();
    this.input = input;
    input.on("data", this.#onData).on("end", this.#onEnd).on("error", this.#onError);
    signal?.addEventListener("abort", () => this.close(), { once: true });
    input.resume();
  }

  readonly #onData = (chunk: string | Uint8Array): void => {
    const text = typeof chunk === "string" ? chunk : this.#decoder.decode(chunk, { stream: true });
    if (text === "") return;
    // If the last chunk ended in CR, a leading LF is the rest of that line break, and is dropped.
    const lines = text.slice(this.#afterReturn && text[0] === "\n" ? 1 : 0).split(/\r\n?|[\n\u2028\u2029]/);
    this.#afterReturn = text.endsWith("\r");
    lines[0] = this.#partial + lines[0];
    this.#partial = lines.pop() ?? "";
    for (const line of lines) this.emit("line", line);
  };

  readonly #onEnd = (): void => {
    if (this.#partial) this.emit("line", this.#partial);
    this.close();
  };

  readonly #onError = (error: Error): void => void this.emit("error", error);

  pause(): this {
    this.input.pause();
    return this;
  }

  resume(): this {
    this.input.resume();
    return this;
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.input.pause().off("data", this.#onData).off("end", this.#onEnd).off("error", this.#onError);
    this.emit("close");
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<string> {
    if (this.closed) return;
    for await (const [line] of on(this, "line", { close: ["close"] })) yield line as string;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

export const createInterface = (options: Options | NodeJS.ReadableStream): Interface =>
  new Interface("input" in options ? options : { input: options });
