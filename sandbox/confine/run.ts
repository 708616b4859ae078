// Runs one command through a watchdog process (watchdog.ts): passes its input and output on, and reads its report.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { tmpdir } from "node:os";
import { Readable } from "node:stream";
import { formatBytes, KB, MB } from "../../base/bytes.ts";
import { errorMessage, invalidInput, RhoError, toError, tooLarge } from "../../base/errors.ts";
import { killGroup } from "../../base/processes.ts";
import type { Endpoint } from "../effects/http/hosts.ts";
import type { CommandResult } from "../effects/programs/command.ts";
import { MAX } from "../limits.ts";
import type { Payload } from "../protocol.ts";
import type { HostReply, HostRequest, Job, Report } from "./job.ts";

/** These limits are within what both Linux and macOS accept. */
const MAX_ARGUMENT_BYTES = 127 * KB;
const MAX_COMMAND_BYTES = MB / 2;

export interface Streams {
  stdin?: Payload | Readable;
  signal: AbortSignal;
  /** Receives the output as it comes. The result's stdout and stderr are then empty, and no size limit applies. */
  onOutput?(stream: "stdout" | "stderr", chunk: Buffer): void;
  /** Resolves to the reason why a shell command may not reach this host, or to undefined if it may. */
  checkHost?(endpoint: Required<Endpoint>): Promise<string | undefined>;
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
  if (total > MAX_COMMAND_BYTES || sizes.some((size) => size > MAX_ARGUMENT_BYTES)) {
    throw tooLarge(
      `An argument may be ${formatBytes(MAX_ARGUMENT_BYTES)} long, and all together ${formatBytes(MAX_COMMAND_BYTES)}.`,
      "Pass long data as stdin.",
    );
  }
}

/** Runs a job under a watchdog. By the time that this settles, the watchdog has ended the program and tidied up. */
export async function runJob(job: Job, streams: Streams): Promise<CommandResult | NotStarted> {
  const { stdin, signal, onOutput, checkHost = async () => "no host is allowed" } = streams;
  const { WATCHDOG } = await import("./watchdog.ts");
  const overflow = new AbortController();
  const stop = AbortSignal.any([signal, overflow.signal]);
  stop.throwIfAborted();
  // The watchdog has its own process group: the host handles Ctrl-C, and the watchdog must survive a kill of the host's
  // group in order to clean up.
  const watchdog = spawn(process.execPath, ["--no-warnings", WATCHDOG], {
    cwd: "/",
    env: { PATH: job.env.PATH, TMPDIR: tmpdir() },
    detached: true,
    stdio: ["pipe", "pipe", "pipe", "ipc"],
  });
  const output = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  let bytes = 0;
  for (const stream of ["stdout", "stderr"] as const) {
    watchdog[stream]?.on("data", (chunk: Buffer) => {
      if (onOutput) return onOutput(stream, chunk);
      bytes += chunk.length;
      if (bytes <= MAX.commandOutputBytes) return void output[stream].push(chunk);
      const problem = `The program printed more than ${formatBytes(MAX.commandOutputBytes)}.`;
      overflow.abort(tooLarge(problem, "Ask it for less, or have it write to a file."));
    });
  }
  let report: Report | undefined;
  watchdog.on("message", async (message: Report | HostRequest) => {
    if (message.type !== "host") {
      report = message;
      return;
    }
    const { id, host, port } = message;
    const reply: HostReply = { id, refusal: await checkHost({ host, port }).catch(errorMessage) };
    if (watchdog.connected) watchdog.send(reply, () => {});
  });
  watchdog.on("exit", () => watchdog.pid && killGroup(watchdog.pid));
  const end = (): void => {
    watchdog.kill("SIGTERM");
    // The pipes are closed here, since an unconfined program's leftover child could keep them open forever.
    for (const stream of [watchdog.stdin, watchdog.stdout, watchdog.stderr]) stream?.destroy();
  };
  stop.addEventListener("abort", end);
  // Errors in sending are ignored. A dead watchdog is reported below, and a program may end without reading its input.
  if (watchdog.connected) watchdog.send(job, () => {});
  const input = watchdog.stdin?.on("error", () => {});
  if (!(stdin instanceof Readable)) input?.end(stdin);
  else if (input) stdin.pipe(input);
  await once(watchdog, "close").finally(() => stop.removeEventListener("abort", end));
  stop.throwIfAborted();

  const [stdout, stderr] = [Buffer.concat(output.stdout).toString(), Buffer.concat(output.stderr).toString()];
  if (report?.type === "ended") return { code: report.code, stdout, stderr };
  if (report?.type === "failed") throw toError(report.error);
  const lastOutput = stderr.trim().slice(-KB);
  if (report) return { reason: report.reason ?? (lastOutput || "it ended without saying why") };
  throw new RhoError("exec_failed", {
    problem: `The process that watched over the program died. ${lastOutput}`.trim(),
  });
}
