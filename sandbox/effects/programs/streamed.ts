// The programs that a plugin talks to while they run: `spawn`, and what Node builds on it.
import { once } from "node:events";
import { PassThrough } from "node:stream";
import pLimit from "p-limit";
import { KB } from "../../../base/bytes.ts";
import { invalidInput } from "../../../base/errors.ts";
import type { Exit } from "../../confine/job.ts";
import { byteSize } from "../../frames.ts";
import { MAX } from "../../limits.ts";
import type { Payload } from "../../protocol.ts";
import type { EffectContext, EffectReply, Handler } from "../handler.ts";
import type { CheckedCommand } from "./collect.ts";
import type { Invocation, OutputStream } from "./command.ts";
import type { ProgramEffect, ProgramEffectOf } from "./requests.ts";

/** Once this much of a stream is unread, the program waits. */
const UNREAD_BYTES = 256 * KB;

/** Holds one stream's output until the plugin asks for it. */
class Outlet {
  /** Resolves once the plugin has read the end, or has closed the stream. */
  readonly finished = Promise.withResolvers<void>();
  #chunks: Buffer[] = [];
  #bytes = 0;
  #state: "open" | "ended" | "closed" = "open";
  #changed = Promise.withResolvers<void>();

  #notify(): void {
    this.#changed.resolve();
    this.#changed = Promise.withResolvers();
  }

  push(chunk: Buffer): Promise<void> | undefined {
    if (this.#state === "closed") return Promise.reject(new Error("The plugin has stopped reading."));
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    this.#notify();
    return this.#bytes < UNREAD_BYTES ? undefined : this.#changed.promise;
  }

  async read(): Promise<Buffer | undefined> {
    while (this.#bytes === 0 && this.#state === "open") await this.#changed.promise;
    if (this.#bytes === 0) return void this.finished.resolve();
    const bytes = Buffer.concat(this.#chunks);
    [this.#chunks, this.#bytes] = [[], 0];
    this.#notify();
    return bytes;
  }

  /** The program has ended. */
  end(): void {
    if (this.#state === "open") this.#state = "ended";
    this.#notify();
  }

  /** The plugin wants no more. */
  close(): void {
    [this.#chunks, this.#bytes, this.#state] = [[], 0, "closed"];
    this.finished.resolve();
    this.#notify();
  }
}

class StreamedProgram {
  readonly outlets = { stdout: new Outlet(), stderr: new Outlet() };
  readonly started = Promise.withResolvers<(signal: NodeJS.Signals) => void>();
  readonly exit: Promise<Exit>;
  /** Resolves once the plugin has asked how the program ended. */
  readonly awaited = Promise.withResolvers<void>();
  wasSteered = false;
  wasSignalled = false;
  readonly #input: PassThrough | undefined;
  readonly #ended = new AbortController();
  #hasPrinted = false;

  constructor(run: (invocation: Invocation) => Promise<Exit>, command: CheckedCommand, hasInput: boolean) {
    this.#input = hasInput ? new PassThrough() : undefined;
    const onOutput = (stream: OutputStream, chunk: Buffer): Promise<void> | undefined =>
      // Node closes the pipes and then signals. Closing is quicker here, and would end the program another way.
      this.outlets[stream].push(chunk)?.catch((error) => (this.wasSignalled ? undefined : Promise.reject(error)));
    const pipes = { input: this.#input, onOutput, onStart: this.started.resolve, wasSteered: () => this.wasSteered };
    this.exit = run({ ...command, ...pipes }).finally(() => {
      this.#ended.abort();
      for (const outlet of Object.values(this.outlets)) outlet.end();
    });
    this.exit.catch(this.started.reject);
  }

  /** What is written to a program that has ended is dropped. */
  async write(chunk: Payload | undefined): Promise<void> {
    if (byteSize(chunk) > MAX.programWriteBytes) throw invalidInput("A write to a program must be sent in parts.");
    const input = this.#input;
    if (!input?.writable || this.#ended.signal.aborted) return;
    if (chunk === undefined) return void input.end();
    this.wasSteered ||= this.#hasPrinted;
    if (!input.write(chunk)) await once(input, "drain", { signal: this.#ended.signal }).catch(() => undefined);
  }

  async read(stream: OutputStream): Promise<Buffer | undefined> {
    const bytes = await this.outlets[stream].read();
    this.#hasPrinted ||= bytes !== undefined;
    return bytes;
  }
}

/** One call's programs. Each holds its place until the plugin has taken all its output, which bounds what is buffered. */
export class StreamedPrograms {
  readonly #handler: Handler<Invocation, Exit>;
  readonly #running = new Map<number, StreamedProgram>();
  readonly #places = pLimit(MAX.streamedPrograms);

  constructor(handler: Handler<Invocation, Exit>, ended: AbortSignal) {
    this.#handler = handler;
    ended.addEventListener("abort", () => {
      this.#places.clearQueue();
      for (const { outlets } of this.#running.values()) for (const outlet of Object.values(outlets)) outlet.close();
    });
  }

  start(command: CheckedCommand, effect: ProgramEffectOf<"exec.start">, context: EffectContext): Promise<EffectReply> {
    const reply = Promise.withResolvers<EffectReply>();
    this.#places(async () => {
      context.signal.throwIfAborted();
      if (this.#running.has(effect.id)) throw invalidInput("A running program already has this id.");
      const program = new StreamedProgram((one) => this.#handler(one, context), command, effect.hasInput);
      this.#running.set(effect.id, program);
      try {
        await program.started.promise;
        reply.resolve({});
        const { stdout, stderr } = program.outlets;
        await Promise.all([program.awaited, stdout.finished, stderr.finished].map(({ promise }) => promise));
      } finally {
        this.#running.delete(effect.id);
      }
    }).catch(reply.reject);
    return reply.promise;
  }

  async perform(effect: Exclude<Extract<ProgramEffect, { id: number }>, { op: "exec.start" }>): Promise<EffectReply> {
    const program = this.#running.get(effect.id);
    if (!program) return {};
    if (effect.op === "exec.read") return { payload: await program.read(effect.stream) };
    if (effect.op === "exec.wait") {
      const { code, signal, notice } = await program.exit.finally(program.awaited.resolve);
      return { value: { code, ...(signal && { signal }), ...(notice && { notice }) } };
    }
    if (effect.op === "exec.write") await program.write(effect.payload);
    else {
      program.wasSteered = true;
      program.wasSignalled ||= effect.op === "exec.kill";
      if (effect.op === "exec.close") program.outlets[effect.stream].close();
      else (await program.started.promise)(effect.signal);
    }
    return {};
  }
}
