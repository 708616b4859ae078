import { PassThrough, Readable } from "node:stream";
import { type AnyMessage, ndJsonStream, type Stream } from "@agentclientprotocol/sdk/unstable";
import { MB } from "../../base/bytes.ts";
import { errorMessage } from "../../base/errors.ts";
import type { Context } from "../../kernel/capability.ts";
import { runJob } from "../../sandbox/confine/run.ts";
import type { Launch } from "./locate.ts";

const MAX_MESSAGE_BYTES = 32 * MB;
/** Allows for a banner. With more non-protocol lines than this in one start or turn, the program is killed. */
const MAX_JUNK_LINES = 20;
const GRACE_MS = 1000;
const SHOWN_CHARS = 600;
/** The start of the error that the ACP library sends back for a line that is not a message. */
const COMPLAINT = '{"jsonrpc":"2.0","id":null,"error"';

/** An agent's process. A watchdog process ends it and its children, even if rho is killed. */
export class Program {
  readonly stream: Stream;
  /** Resolves to how the process ended, once it and its children are gone. */
  readonly ended: Promise<string>;
  junkLines = 0;
  readonly #input = new PassThrough();
  readonly #stop = new AbortController();
  /** The end of each stream. More is kept than is shown, so that cutting to `SHOWN_CHARS` can follow redaction. */
  readonly #printed = { stdout: "", stderr: "" };

  /** The process starts in `scratch`, which is removed when it ends. */
  constructor({ argv, env }: Launch, scratch: string) {
    const output = new PassThrough();
    const onOutput = (name: "stdout" | "stderr", chunk: Buffer): void => {
      this.#printed[name] = (this.#printed[name] + chunk).slice(-20 * SHOWN_CHARS);
      if (name === "stdout") output.write(chunk);
    };
    output.on("error", () => undefined); // Fires once the ACP library has stopped reading.
    const job = { argv, env, cwd: scratch, asUser: { scratch } };
    this.ended = runJob(job, { stdin: this.#input, signal: this.#stop.signal, onOutput })
      .then((end) => ("code" in end ? `it ended with status ${end.code}` : end.reason), errorMessage)
      .finally(() => output.end());

    const write = (line: Uint8Array): void => {
      if (Buffer.from(line.subarray(0, COMPLAINT.length)).toString() === COMPLAINT) this.#junk();
      else if (!this.#input.writableEnded) this.#input.write(line);
    };
    const lines = Readable.toWeb(output) as ReadableStream;
    const limits = { maxMessageBytes: MAX_MESSAGE_BYTES };
    const { readable, writable } = ndJsonStream(new WritableStream({ write }), lines, limits);
    // Without this filter, the library would log any other JSON to rho's own stderr.
    const messagesOnly = new TransformStream<AnyMessage, AnyMessage>({
      transform: (message, next) => (message.jsonrpc === "2.0" ? next.enqueue(message) : this.#junk()),
    });
    this.stream = { writable, readable: readable.pipeThrough(messagesOnly) };
  }

  #junk(): void {
    if (++this.junkLines > MAX_JUNK_LINES) void this.kill("it keeps printing what is not the Agent Client Protocol");
  }

  lastOutput(ctx: Context): string {
    const { stdout, stderr } = this.#printed;
    const junk = this.junkLines > 0 ? stdout.replace(/^.*"jsonrpc".*\n?/gm, "") : "";
    return ctx.redact(`${junk}${stderr}`).slice(-SHOWN_CHARS).toWellFormed().trim();
  }

  kill(why: string): Promise<string> {
    this.#stop.abort(why);
    return this.ended;
  }

  /** Closes the agent's input, which asks it to exit, and kills it if it doesn't. */
  async close(why: string): Promise<string> {
    this.#input.end();
    using _patience = setTimeout(() => this.kill(why), GRACE_MS);
    return await this.ended;
  }
}
