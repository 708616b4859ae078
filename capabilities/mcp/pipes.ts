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
import type { Launch, Plumbing } from "./launch.ts";
import type { ServerSettings } from "./settings.ts";

export const MAX_MESSAGE_BYTES: number = 16 * MB;
const GRACE_MS = 1000;
const STDERR_CHARS = 1000;
const INHERITED = ["HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TMPDIR", "TZ"];

/**
 * For the user's own servers, which run as the user. So nothing that the agent can write may decide what runs: unless
 * `cwd` says otherwise they start outside the project, where `npx` or `python -m` would prefer its files.
 */
export const launchAsUser =
  (root: string, env: NodeJS.ProcessEnv): Launch =>
  async ({ command = "", args, env: own, cwd }, { input, onOutput, signal }) => {
    const folders = (env.PATH ?? "")
      .split(delimiter)
      .filter((one) => isAbsolute(one) && !isWithin(root, realPath(one)));
    const inherited = Object.fromEntries(INHERITED.map((name) => [name, env[name]]));
    const child = spawn(command, args ?? [], {
      cwd: cwd === undefined ? homedir() : resolve(root, cwd),
      env: { ...inherited, PATH: folders.join(delimiter), ...own },
      detached: true, // A group of its own: Ctrl-C doesn't reach it, and one signal ends all of it.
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
      // Something that left the group could hold the pipes for ever.
      await Promise.race([drained, sleep(GRACE_MS, undefined, { ref: false })]);
      return code ?? killedBy;
    } finally {
      signal.removeEventListener("abort", kill);
      process.off("exit", kill);
      for (const stream of child.stdio) stream?.destroy();
    }
  };

/** MCP over a program's stdin and stdout. The library's own can't run it confined, nor end what it started. */
export class Pipes implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why it ended, once it has. */
  ending: string | undefined;
  readonly #run: (plumbing: Plumbing) => ReturnType<Launch>;
  readonly #input = new PassThrough();
  readonly #stop = new AbortController();
  readonly #buffer = new ReadBuffer({ maxBufferSize: MAX_MESSAGE_BYTES });
  readonly #lines = new LineRewriter(keepDigits, MAX_MESSAGE_BYTES);
  #ended: Promise<void> | undefined;
  #stderr = "";

  constructor(launch: Launch, settings: ServerSettings) {
    this.#run = (plumbing) => launch(settings, plumbing);
  }

  /** Its last words. Some more is kept, so that a secret among them is redacted before the cut. */
  lastWords(redact: (text: string) => string): string {
    return redact(this.#stderr).slice(-STDERR_CHARS).trim();
  }

  async start(): Promise<void> {
    const onOutput: Plumbing["onOutput"] = (stream, chunk) => {
      if (stream === "stdout") for (const line of this.#lines.push(Buffer.from(chunk))) this.#receive(line);
      else this.#stderr = (this.#stderr + Buffer.from(chunk)).slice(-20 * STDERR_CHARS);
    };
    this.#ended = this.#run({ input: this.#input, onOutput, signal: this.#stop.signal })
      .then((status) => `it ended with status ${status}`, errorMessage)
      .then((ending) => {
        this.ending ??= ending;
        this.onclose?.();
      });
  }

  #receive(chunk: Buffer): void {
    try {
      this.#buffer.append(chunk);
    } catch {
      this.ending ??= `it sent a message of over ${MAX_MESSAGE_BYTES / MB} MB`;
      this.#stop.abort();
    }
    for (;;) {
      try {
        const message = this.#buffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // Servers do log to stdout. That line is passed over.
      }
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (!this.#input.writableEnded) this.#input.write(serializeMessage(message));
  }

  /** The end of its input asks a server to leave. */
  async close(): Promise<void> {
    this.#input.end();
    using _patience = setTimeout(() => this.#stop.abort(), GRACE_MS);
    await this.#ended;
  }
}
