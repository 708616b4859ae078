// Runs a program to its end, and replies with all that it printed: `call.exec`, and `execSync` and its like.

import type { Exit } from "../../confine/job.ts";
import { tooMuchOutput } from "../../confine/run.ts";
import { MAX } from "../../limits.ts";
import type { EffectContext, EffectReply, Handler } from "../handler.ts";
import type { Invocation, OutputStream } from "./command.ts";
import type { Collected, ProgramEffectOf } from "./requests.ts";

export type CheckedCommand = Omit<Invocation, "onOutput" | "onStart" | "wasSteered">;

/** Runs the command, and keeps the output that `filter` lets through. Too much of it ends the program. */
async function collect(
  handler: Handler<Invocation, Exit>,
  invocation: Omit<Invocation, "onOutput">,
  context: EffectContext,
  limitBytes: number,
  filter = (_stream: OutputStream, chunk: Buffer): Buffer => chunk,
): Promise<Exit & Record<OutputStream, Buffer>> {
  const output: Record<OutputStream, Buffer[]> = { stdout: [], stderr: [] };
  const overflow = new AbortController();
  let bytes = 0;
  const onOutput: Invocation["onOutput"] = (stream, given) => {
    const chunk = filter(stream, given);
    bytes += chunk.length;
    if (bytes > limitBytes) overflow.abort(tooMuchOutput(limitBytes));
    else if (chunk.length > 0) output[stream].push(chunk);
    return undefined;
  };
  const signal = AbortSignal.any([context.signal, overflow.signal]);
  const exit = await handler({ ...invocation, onOutput }, { ...context, signal });
  overflow.signal.throwIfAborted();
  return { ...exit, stdout: Buffer.concat(output.stdout), stderr: Buffer.concat(output.stderr) };
}

export async function collectText(
  handler: Handler<Invocation, Exit>,
  command: CheckedCommand,
  context: EffectContext,
): Promise<EffectReply> {
  const invocation = { ...command, onStart: () => {}, wasSteered: () => false };
  const { code, notice, stdout, stderr } = await collect(handler, invocation, context, MAX.commandOutputBytes);
  return { value: { code, stdout: stdout.toString(), stderr: stderr.toString(), ...(notice && { notice }) } };
}

/** As Node's `spawnSync` does, it sends the program a signal when its time is up, or when it has printed too much. */
export async function collectBytes(
  handler: Handler<Invocation, Exit>,
  command: CheckedCommand,
  options: ProgramEffectOf<"exec.collect">,
  context: EffectContext,
): Promise<EffectReply> {
  let stoppedBy: Collected["stoppedBy"];
  let kill: ((signal: NodeJS.Signals) => void) | undefined;
  let pipedBytes = 0;
  using timers = new DisposableStack();
  const stop = (reason: typeof stoppedBy): void => {
    if (!stoppedBy) kill?.(options.signal);
    stoppedBy ??= reason;
  };
  const onStart: Invocation["onStart"] = (given) => {
    kill = given;
    if (stoppedBy) kill(options.signal);
    if (options.timeoutMs > 0) timers.use(setTimeout(stop, Math.min(options.timeoutMs, MAX.timeoutMs), "ETIMEDOUT"));
  };
  const filter = (stream: OutputStream, chunk: Buffer): Buffer => {
    if (options[stream] !== "pipe") return options[stream] === "ignore" ? chunk.subarray(0, 0) : chunk;
    if (stoppedBy === "ENOBUFS") return chunk.subarray(0, 0);
    pipedBytes += chunk.length;
    if (pipedBytes > options.maxBytes) stop("ENOBUFS");
    return chunk;
  };
  const invocation = { ...command, onStart, wasSteered: () => stoppedBy !== undefined };
  const { stdout, stderr, code, signal, notice } = await collect(
    handler,
    invocation,
    context,
    MAX.responseBytes,
    filter,
  );
  const value: Collected = { code, signal, notice, stoppedBy, stdoutBytes: stdout.length };
  return { value, payload: Buffer.concat([stdout, stderr]) };
}
