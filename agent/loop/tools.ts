import type { ToolCall, ToolResultMessage } from "@earendil-works/pi-ai";
import pLimit, { type LimitFunction } from "p-limit";
import { unlessAborted } from "../../base/abort.ts";
import { type Clock, Deadline } from "../../base/clock.ts";
import { type Failure, type Result, RhoError } from "../../base/errors.ts";
import type { Ask, Call, ToolInfo } from "../../kernel/capability.ts";
import type { Origin } from "../../kernel/origin.ts";
import type {} from "../events.ts";
import { resultMessage } from "../sessions/messages.ts";
import { formatResult, type ResultLimits } from "./results.ts";
import type { Toolbox } from "./toolbox.ts";

export const MAX_PARALLEL_CALLS = 8;

const DEFAULT_TIMEOUT_MS = 120_000;

const timedOut = (tool: string, limitMs: number): Failure => ({
  code: "timeout",
  message: `${tool} did not end within ${limitMs / 1000} s. It may have taken effect. Check, and ask for less at a time.`,
});

const NOT_RUN: Result = {
  ok: false,
  error: { code: "cancelled", message: "The agent was stopped before this call began." },
};
const ABANDONED: Failure = {
  code: "cancelled",
  message: "The agent was stopped before this call ended. It may still take effect.",
};

interface CallOutcome {
  /** The tool that ran. For `tool_call`, this is the tool that it named. */
  tool: string;
  message: ToolResultMessage;
}

/** A call's result, and the tool that produced it, if that tool ran to its end. */
type CallEnd = [Result, ToolInfo?];

export interface CallContext extends ResultLimits {
  toolbox: Toolbox;
  ask: Ask;
  clock: Clock | undefined;
  /** The queue for exclusive calls. The agent and all its sub-agents share it, so only one such call runs at a time. */
  exclusively: LimitFunction;
  origin: Origin;
}

/** Creates an input that the kernel refuses with `reason`, whatever the tool's schema allows. */
const notJson = (reason: string): object => ({
  toJSON(): never {
    throw new RhoError("invalid_input", { problem: reason });
  },
});

/**
 * Starts a reply's calls, and returns their outcomes in call order. Calls run in parallel, except that an exclusive
 * call runs alone, in its turn. No promise rejects, and each settles promptly once `signal` aborts.
 */
export function startCalls(
  context: CallContext,
  calls: readonly ToolCall[],
  signal: AbortSignal,
): Promise<CallOutcome>[] {
  const limit = pLimit(MAX_PARALLEL_CALLS);
  let lastExclusive: Promise<unknown> = Promise.resolve();
  let since: Promise<unknown>[] = [];
  return calls.map(async (call) => {
    const given = call.argumentsError ? notJson(call.argumentsError) : call.arguments;
    const { name, input, info } = context.toolbox.resolve(call.name, given);
    const run = (): Promise<CallEnd> => runCall(context, name, input, signal);
    let ended: Promise<CallEnd>;
    // An unknown tool counts as exclusive: an earlier call may add it, and it may change files.
    if (!info || info.hints?.exclusive) {
      const before = Promise.all([lastExclusive, ...since]);
      ended = before.then(async () => (await runWhenFree(context.exclusively, run, signal)) ?? [NOT_RUN]);
      [lastExclusive, since] = [ended, []];
    } else {
      ended = lastExclusive.then(() => limit(run));
      since.push(ended);
    }
    const [result, ran] = await ended;
    const content = await formatResult(result, ran?.hints?.pictures === true, context);
    return { tool: name, message: resultMessage(call, content, !result.ok) };
  });
}

/** Runs `work` once the queue is free. If `signal` aborts before then, it returns `undefined` at once. */
export async function runWhenFree<T>(
  queue: LimitFunction,
  work: () => Promise<T>,
  signal: AbortSignal,
): Promise<T | undefined> {
  let started: Promise<T> | undefined;
  const done = queue(() => {
    if (!signal.aborted) started = work();
    return started;
  });
  return (await unlessAborted(done, signal)) ?? started;
}

async function runCall(context: CallContext, name: string, input: unknown, stop: AbortSignal): Promise<CallEnd> {
  if (stop.aborted) return [NOT_RUN];
  const { ctx, toolbox, origin } = context;
  const { info } = toolbox.resolve(name, undefined);
  const limitMs = info?.hints?.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  using deadline = new Deadline(limitMs, context.clock);
  const signal = AbortSignal.any([stop, deadline.signal]);
  let id: number | undefined;
  const ask: Ask = (...question) => deadline.pausedFor(() => context.ask(...question));
  const onCreated = (call: Call): void => {
    id = call.id;
  };
  const result = await unlessAborted(ctx.call(name, input, { origin, signal, ask, onCreated }), signal);
  const timeout = deadline.signal.aborted && !stop.aborted ? timedOut(name, limitMs) : undefined;
  // A tool that is cut short reports a cancellation, so its error is replaced by the timeout that caused it.
  if (result) return [timeout && !result.ok ? { ok: false, error: timeout } : result, info];
  const error = timeout ?? ABANDONED;
  if (id !== undefined) ctx.emit("tool.abandoned", { call: id, tool: name, error });
  return [{ ok: false, error }];
}
