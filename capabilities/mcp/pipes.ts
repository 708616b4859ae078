import { spawn } from "node:child_process";
import { once } from "node:events";
import { homedir } from "node:os";
import { delimiter, isAbsolute, resolve } from "node:path";
import { PassThrough } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { MB } from "../../base/bytes.ts";
import { errorMessage } from "../../base/errors.ts";
import { LineRewriter } from "../../base/line-rewriter.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { killGroup } from "../../base/processes.ts";
import { keepDigits } from "./digits.ts";
import type { Launch, ProgramIo } from "./options.ts";

export const MAX_MESSAGE_BYTES: number = 16 * MB;
const GRACE_MS = 1000;
const KEPT_STDERR_CHARS = 20_000;
const INHERITED = ["HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TMPDIR", "TZ"];

/**
 * Launches one of the user's own servers, unconfined. Nothing that the agent can write may decide what runs, so unless
 * `cwd` is set it starts outside the project, where `npx` or `python -m` would prefer the project's files.
 */
export const launchAsUser =
  (root: string, env: NodeJS.ProcessEnv): Launch =>
  async ({ command = "", args, env: own, cwd }, { input, onOutput, signal }) => {
    const isOutside = (folder: string): boolean => isAbsolute(folder) && !isWithin(root, realPath(folder));
    const folders = (env.PATH ?? "").split(delimiter).filter(isOutside);
    const inherited = Object.fromEntries(INHERITED.map((name) => [name, env[name]]));
    const child = spawn(command, args ?? [], {
      cwd: cwd === undefined ? homedir() : resolve(root, cwd),
      env: { ...inherited, PATH: folders.join(delimiter), ...own },
      detached: true, // Its own process group avoids Ctrl-C, and can be killed as a whole.
    });
    const kill = (): void => void (child.pid && killGroup(child.pid));
    signal.addEventListener("abort", kill);
    process.once("exit", kill);
    input.pipe(child.stdin).on("error", () => undefined);
    for (const name of ["stdout", "stderr"] as const) child[name].on("data", (chunk) => onOutput(name, chunk));
    const drained = new Promise((done) => child.on("close", done));
    try {
      const [code, killedBy] = await once(child, "exit");
      kill();
      // A process that left the group could hold the pipes open for ever.
      await Promise.race([drained, sleep(GRACE_MS, undefined, { ref: false })]);
      return code ?? killedBy;
    } finally {
      signal.removeEventListener("abort", kill);
      process.off("exit", kill);
      for (const stream of child.stdio) stream?.destroy();
    }
  };

/** MCP over a program's stdin and stdout. The library's transport can't run it confined, or kill what it started. */
export class PipeTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the program ended, once it has. */
  endReason: string | undefined;
  /** The end of stderr. More is kept than is shown, so that a secret is redacted before the text is cut. */
  stderr = "";
  readonly #run: (io: ProgramIo) => ReturnType<Launch>;
  readonly #input = new PassThrough();
  readonly #stop = new AbortController();
  readonly #buffer = new ReadBuffer({ maxBufferSize: MAX_MESSAGE_BYTES });
  readonly #lines = new LineRewriter(keepDigits, MAX_MESSAGE_BYTES);
  #ended: Promise<void> | undefined;

  constructor(run: (io: ProgramIo) => ReturnType<Launch>) {
    this.#run = run;
  }

  async start(): Promise<void> {
    const onOutput: ProgramIo["onOutput"] = (stream, chunk) => {
      if (stream === "stdout") for (const line of this.#lines.push(Buffer.from(chunk))) this.#receive(line);
      else this.stderr = (this.stderr + Buffer.from(chunk)).slice(-KEPT_STDERR_CHARS);
    };
    this.#ended = this.#run({ input: this.#input, onOutput, signal: this.#stop.signal })
      .then((status) => `it ended with status ${status}`, errorMessage)
      .then((endReason) => {
        this.endReason ??= endReason;
        this.onclose?.();
      });
  }

  #receive(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch {
      this.endReason ??= `it sent a message of over ${MAX_MESSAGE_BYTES / MB} MB`;
      this.#stop.abort();
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // Some servers log to stdout, so a line that is not a message is skipped.
      }
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (!this.#input.writableEnded) this.#input.write(serializeMessage(message));
  }

  /** Closing stdin asks the server to exit. It is killed if it doesn't. */
  async close(): Promise<void> {
    this.#input.end();
    using _timer = setTimeout(() => this.#stop.abort(), GRACE_MS);
    await this.#ended;
  }
}
