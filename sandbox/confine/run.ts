// Runs one command through a watchdog process (watchdog.ts): passes its input and output on, and reads its report.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { tmpdir } from "node:os";
import { Readable } from "node:stream";
import { formatBytes, KB, MB } from "../../base/bytes.ts";
import {
  denied,
  errorMessage,
  type Failure,
  invalidInput,
  RhoError,
  toError,
  toFailure,
  tooLarge,
} from "../../base/errors.ts";
import { INSTALLATION } from "../../base/installation.ts";
import { killGroup } from "../../base/processes.ts";
import { codeCacheDir } from "../../bin/locate.js";
import type { Endpoint } from "../effects/http/hosts.ts";
import type { CommandResult, OutputStream } from "../effects/programs/command.ts";
import { MAX } from "../limits.ts";
import type { Payload } from "../protocol.ts";
import type { HostMessage, Job, KeptPaths, Question, Report, WatchdogMessage } from "./job.ts";

/** This limit and `MAX.argumentBytes` are within what both Linux and macOS accept. */
const MAX_COMMAND_BYTES = MB / 2;

export interface Streams {
  stdin?: Payload | Readable;
  signal: AbortSignal;
  /**
   * Receives the output as it comes. The result's stdout and stderr are then empty, and no size limit applies. If it
   * returns a promise, the stream pauses until that resolves, and is closed if it rejects.
   */
  onOutput?(stream: OutputStream, chunk: Buffer): unknown;
  /** Called once the program runs, with the way to send it a signal. */
  onStart?(kill: (signal: NodeJS.Signals) => void): void;
  /** Resolves to the reason why a shell command may not reach this host, or to undefined if it may. */
  checkHost?(endpoint: Required<Endpoint>): Promise<string | undefined>;
  /** Checks these paths and calls `save`, which copies them from the program's view to the project. Or it rejects. */
  keepFiles?(paths: KeptPaths, save: () => Promise<void>): Promise<void>;
}

/** The confinement could not be set up, so the program never ran. */
export interface NotStarted {
  reason: string;
}

export function checkArguments(args: readonly string[]): void {
  if (args.some((arg) => arg.includes("\0")))
    throw invalidInput("An argument can't hold a NUL.", "Pass such data as stdin.");
  // Each argument also costs 9 bytes, for its terminator and its pointer.
  const sizes = args.map((arg) => Buffer.byteLength(arg));
  const total = sizes.reduce((sum, size) => sum + size + 9, 0);
  if (total > MAX_COMMAND_BYTES || sizes.some((size) => size > MAX.argumentBytes)) {
    throw tooLarge(
      `An argument may be ${formatBytes(MAX.argumentBytes)} long, and all together ${formatBytes(MAX_COMMAND_BYTES)}.`,
      "Pass long data as stdin.",
    );
  }
}

export const tooMuchOutput = (limitBytes: number): RhoError =>
  tooLarge(`The program printed more than ${formatBytes(limitBytes)}.`, "Ask it for less, or have it write to a file.");

type Output = Record<OutputStream, Buffer[]> & { lastErrors: string };

/** Passes the watchdog's output to `onOutput`, or else collects it. */
function readOutput(watchdog: ChildProcess, onOutput: Streams["onOutput"], overflow: AbortController): Output {
  const output: Output = { stdout: [], stderr: [], lastErrors: "" };
  let bytes = 0;
  for (const name of ["stdout", "stderr"] as const) {
    const stream = watchdog[name];
    stream?.on("data", (chunk: Buffer) => {
      if (name === "stderr") output.lastErrors = (output.lastErrors + chunk.subarray(-KB)).slice(-KB);
      if (!onOutput) {
        bytes += chunk.length;
        if (bytes <= MAX.commandOutputBytes) output[name].push(chunk);
        else overflow.abort(tooMuchOutput(MAX.commandOutputBytes));
        return;
      }
      const wait = onOutput(name, chunk);
      if (!(wait instanceof Promise)) return;
      // When the watchdog ends, Node resumes the stream for what the pipe still holds.
      if (watchdog.exitCode === null && watchdog.signalCode === null) stream.pause();
      wait.then(
        () => stream.resume(),
        () => stream.destroy(),
      );
    });
  }
  return output;
}

/** Runs a job under a watchdog. By the time that this settles, the watchdog has ended the program and tidied up. */
export async function runJob(job: Job, streams: Streams): Promise<CommandResult | NotStarted> {
  const { stdin, signal, onOutput, onStart, checkHost = async () => "no host is allowed" } = streams;
  const { keepFiles = () => Promise.reject(denied("No file may be saved.")) } = streams;
  const { WATCHDOG } = await import("./watchdog.ts");
  const overflow = new AbortController();
  const stop = AbortSignal.any([signal, overflow.signal]);
  stop.throwIfAborted();
  // The watchdog has its own process group: the host handles Ctrl-C, and the watchdog must survive a kill of the host's
  // group in order to clean up.
  const watchdog = spawn(process.execPath, ["--no-warnings", WATCHDOG], {
    cwd: "/",
    env: { PATH: job.env.PATH, TMPDIR: tmpdir(), NODE_COMPILE_CACHE: codeCacheDir(INSTALLATION) },
    detached: true,
    stdio: ["pipe", "pipe", "pipe", "ipc"],
  });
  const closed = once(watchdog, "close");
  const output = readOutput(watchdog, onOutput, overflow);
  // Errors in sending are ignored. A dead watchdog is reported below.
  const send = (message: Job | HostMessage): void => void (watchdog.connected && watchdog.send(message, () => {}));
  const input = watchdog.stdin?.on("error", () => {}); // A program may end without reading its input.
  const answer = async ({ id, ...question }: Question & { id: number }): Promise<void> => {
    const reply = (refusal?: Failure): void => send({ type: "answer", id, refusal });
    if (question.type === "host") {
      const message = await checkHost({ host: question.host, port: question.port }).catch(errorMessage);
      return reply(message === undefined ? undefined : { code: "denied", message });
    }
    const save = async (): Promise<void> => {
      reply();
      await closed;
    };
    kept = keepFiles(question, save).catch((error) => reply(toFailure(error, "exec_failed")));
  };
  let report: Report | undefined;
  let kept: Promise<void> | undefined;
  watchdog.on("message", (message: WatchdogMessage) => {
    if ("id" in message) void answer(message);
    else if (message.type !== "started") report = message;
    else {
      // A stream is read only now, so that an attempt which doesn't start takes nothing from it.
      if (stdin instanceof Readable && input) stdin.pipe(input);
      onStart?.((name) => send({ type: "signal", name }));
    }
  });
  watchdog.on("exit", () => watchdog.pid && killGroup(watchdog.pid));
  const end = (): void => {
    watchdog.kill("SIGTERM");
    // The pipes are closed here, since an unconfined program's leftover child could keep them open forever.
    for (const stream of [watchdog.stdin, watchdog.stdout, watchdog.stderr]) stream?.destroy();
  };
  stop.addEventListener("abort", end);
  send(job);
  if (!(stdin instanceof Readable)) input?.end(stdin);
  await closed.finally(() => stop.removeEventListener("abort", end));
  await kept;
  stop.throwIfAborted();

  if (report?.type === "ended") {
    const { type: _, ...exit } = report;
    return {
      ...exit,
      stdout: Buffer.concat(output.stdout).toString(),
      stderr: Buffer.concat(output.stderr).toString(),
    };
  }
  if (report?.type === "failed") throw toError(report.error);
  const lastOutput = output.lastErrors.trim();
  if (report) return { reason: report.reason ?? (lastOutput || "it ended without saying why") };
  throw new RhoError("exec_failed", {
    problem: `The process that watched over the program died. ${lastOutput}`.trim(),
  });
}
