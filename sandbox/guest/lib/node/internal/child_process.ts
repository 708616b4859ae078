// What Node's own child_process.js builds on. That file checks the arguments, and provides exec, execFile, timeouts,
// abort signals and errors. Here a process is an effect.
import { EventEmitter } from "node:events";
import { Readable, Writable } from "node:stream";
import type { Exit } from "../../../../confine/job.ts";
import type { Collected, ProgramEffect } from "../../../../effects/programs/requests.ts";
import { MAX } from "../../../../limits.ts";
import { log, perform, performSync } from "../../../bridge.ts";
import { nextTick } from "../../../timers.ts";
import { createErrno, type SpawnOptions, toCommand, toSignalName, toSpawnError } from "../../child-process/command.ts";
import {
  openSink,
  openSource,
  parseStdio,
  readInput,
  type Stdio,
  stdioStringToArray,
} from "../../child-process/stdio.ts";

export { stdioStringToArray };

/** A program has no id that would mean anything to the plugin, so each gets a number from here on. */
const FIRST_PID = 1000;
let lastId = 0;

export class ChildProcess extends EventEmitter {
  connected = false;
  killed = false;
  exitCode: number | null = null;
  signalCode: NodeJS.Signals | null = null;
  pid: number | undefined;
  spawnfile: string | null = null;
  spawnargs: string[] = [];
  stdin: Writable | null = null;
  stdout: Readable | null = null;
  stderr: Readable | null = null;
  stdio: [Writable | null, Readable | null, Readable | null] = [null, null, null];
  readonly #id = ++lastId;
  /** Resolves to whether the program started. */
  #started: Promise<boolean> = Promise.resolve(false);
  #isRunning = false;
  /** Each asks the host for more of one output stream. */
  readonly #fetchers: (() => void)[] = [];

  spawn(options: SpawnOptions & { stdio?: unknown }): void {
    const [input, ...outputs] = parseStdio(options.stdio);
    const command = toCommand(options);
    const source = openSource(input);
    [this.spawnfile, this.spawnargs, this.pid] = [options.file, options.args, FIRST_PID + this.#id];
    this.#isRunning = true;
    const start = perform({ op: "exec.start", ...command, id: this.#id, hasInput: input.type === "pipe" || !!source });
    this.#started = start.then(
      () => true,
      () => false,
    );
    const stdin = this.#createInput();
    source?.pipe(stdin);
    const streams = (["stdout", "stderr"] as const).map((name) => this.#createOutput(name));
    const [stdout = null, stderr = null] = streams.map((stream, index) => {
      const output = outputs[index] as Stdio;
      return output.type === "pipe" ? stream : void stream.on("data", openSink(output));
    });
    this.stdio = [input.type === "pipe" ? stdin : null, stdout, stderr];
    [this.stdin, this.stdout, this.stderr] = this.stdio;
    void this.#follow(start, options, stdin, streams);
  }

  /** Sends an effect that has no result, once the program has started. */
  #send(effect: ProgramEffect): void {
    void this.#started.then((hasStarted) => void (hasStarted && perform(effect)));
  }

  #createInput(): Writable {
    const id = this.#id;
    const send = async (bytes?: Buffer): Promise<void> => {
      if (!(await this.#started) || !this.#isRunning) return;
      if (!bytes) return void (await perform({ op: "exec.write", id }));
      for (let at = 0; at < bytes.length; at += MAX.programWriteBytes)
        await perform({ op: "exec.write", id }, bytes.subarray(at, at + MAX.programWriteBytes));
    };
    const finish = (work: Promise<void>, done: (error?: Error) => void): void =>
      void work.then(
        () => nextTick(done),
        (error) => nextTick(done, error),
      );
    return new Writable({
      writev: (chunks, done) => finish(send(Buffer.concat(chunks.map(({ chunk }) => chunk))), done),
      final: (done) => finish(send(), done),
      destroy: (error, done) => {
        void send().catch(() => undefined);
        done(error);
      },
    });
  }

  #createOutput(stream: "stdout" | "stderr"): Readable {
    const id = this.#id;
    let [isReading, hasEnded] = [false, false];
    const read = async (): Promise<void> => {
      if (isReading || hasEnded) return;
      isReading = true;
      const { payload } = (await this.#started) ? await perform({ op: "exec.read", id, stream }) : {};
      // An error in a listener must be an uncaught exception, as in Node, so listeners don't run inside this promise.
      nextTick(() => {
        [isReading, hasEnded] = [false, hasEnded || !(payload instanceof Uint8Array)];
        readable.push(
          payload instanceof Uint8Array ? Buffer.from(payload.buffer, payload.byteOffset, payload.length) : null,
        );
        // The host keeps the program's place until all is read, so what an ended program left is fetched at once.
        if (!this.#isRunning) fetchMore();
      });
    };
    const fetchMore = (): void => void read().catch((error) => readable.destroy(error));
    const readable = new Readable({
      read: fetchMore,
      destroy: (error, done) => {
        if (!hasEnded) this.#send({ op: "exec.close", id, stream });
        hasEnded = true;
        done(error);
      },
    });
    readable.read(0);
    this.#fetchers.push(fetchMore);
    return readable;
  }

  /** Emits the program's events, in Node's order. */
  async #follow(start: Promise<unknown>, options: SpawnOptions, stdin: Writable, streams: Readable[]): Promise<void> {
    const closed = Promise.all(streams.map((stream) => new Promise((resolve) => stream.once("close", resolve))));
    const emit = (...event: Parameters<EventEmitter["emit"]>): void => nextTick(() => this.emit(...event));
    const end = (): void => {
      this.#isRunning = false;
      stdin.destroy();
      for (const fetchMore of this.#fetchers) fetchMore();
    };
    // As in Node, output that nobody has started to read is dropped, so that "close" comes.
    const drain = (): void => {
      for (const stream of streams) if (stream.listenerCount("readable") === 0) stream.resume();
    };
    try {
      await start;
      emit("spawn");
      const { code, signal, notice } = (await perform<Exit>({ op: "exec.wait", id: this.#id })).value;
      if (notice) log("warn", notice);
      [this.exitCode, this.signalCode] = signal ? [null, signal] : [code, null];
      end();
      emit("exit", this.exitCode, this.signalCode);
    } catch (thrown) {
      const hasStarted = await this.#started;
      const error = hasStarted ? thrown : toSpawnError(thrown, "spawn", options);
      this.exitCode = (error as NodeJS.ErrnoException).errno ?? 1;
      if (!hasStarted) this.pid = undefined;
      end();
      emit("error", error);
      if (hasStarted) emit("exit", this.exitCode, null);
    }
    nextTick(drain);
    await closed;
    emit("close", this.exitCode, this.signalCode);
  }

  kill(signal: NodeJS.Signals | number = "SIGTERM"): boolean {
    const name = signal === 0 ? undefined : toSignalName(signal);
    if (!this.#isRunning) return false;
    if (name) this.#send({ op: "exec.kill", id: this.#id, signal: name });
    this.killed = true;
    return true;
  }

  [Symbol.dispose](): void {
    if (!this.killed) this.kill();
  }

  /** These two change nothing: a program never keeps its call from ending, and ends with it. */
  ref(): void {}
  unref(): void {}
}

export const getValidStdio = (stdio: unknown): { stdio: Stdio[] } => ({ stdio: parseStdio(stdio) });

interface SyncOptions extends SpawnOptions {
  stdio: [Stdio, Stdio, Stdio];
  encoding?: BufferEncoding | "buffer" | null;
  timeout?: number | null;
  maxBuffer?: number | null;
  killSignal?: number;
}

export function spawnSync(options: SyncOptions): object {
  const { stdio, encoding, timeout, maxBuffer, killSignal = "SIGTERM" } = options;
  const [input, ...outputs] = stdio;
  const [stdout = "pipe", stderr = "pipe"] = outputs.map(({ type }) => (type === "target" ? "inherit" : type));
  const limits = {
    maxBytes: Math.floor(Math.min(maxBuffer || Infinity, Number.MAX_SAFE_INTEGER)),
    timeoutMs: timeout ?? 0,
    signal: toSignalName(killSignal),
  };
  const effect = { op: "exec.collect", ...toCommand(options), stdout, stderr, ...limits } as const;
  let reply: { value: Collected; payload?: unknown };
  try {
    reply = performSync<Collected>(effect, readInput(input));
  } catch (thrown) {
    const error = toSpawnError(thrown, "spawnSync", options);
    // Callers often look at nothing but `status` or `stdout`, so only Node's own errors may be returned.
    if (error === thrown) throw error;
    return { error, status: null, signal: null, output: null, pid: 0, stdout: undefined, stderr: undefined };
  }
  const { code, signal = null, notice, stdoutBytes, stoppedBy } = reply.value;
  if (notice) log("warn", notice);
  const bytes = Buffer.from((reply.payload as Uint8Array | undefined) ?? []);
  const texts = [bytes.subarray(0, stdoutBytes), bytes.subarray(stdoutBytes)].map((part, index) => {
    const output = outputs[index] as Stdio;
    if (output.type === "pipe") return encoding && encoding !== "buffer" ? part.toString(encoding) : part;
    if (part.length > 0) openSink(output)(part);
    return null;
  });
  return {
    ...(stoppedBy && { error: createErrno(stoppedBy, "spawnSync", options) }),
    status: signal ? null : code,
    signal,
    output: [null, ...texts],
    pid: FIRST_PID + ++lastId,
    stdout: texts[0],
    stderr: texts[1],
  };
}
