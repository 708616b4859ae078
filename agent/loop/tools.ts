import type { ToolCall, ToolResultMessage } from "@earendil-works/pi-ai";
import pLimit, { type LimitFunction } from "p-limit";
import { unlessAborted } from "../../base/abort.ts";
import { type Clock, Deadline } from "../../base/clock.ts";
import { type Failure, type Result, RhoError } from "../../base/errors.ts";
import type { Ask, Call, Context, ToolInfo } from "../../kernel/capability.ts";
import type { Origin } from "../../kernel/origin.ts";
import type {} from "../events.ts";
import { resultMessage } from "../sessions/messages.ts";
import { contentOf, type Reading } from "./results.ts";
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

export interface Answer {
  /** The tool that ran, which `tool_call` only names. */
  tool: string;
  message: ToolResultMessage;
}

export interface Bench {
  ctx: Context;
  toolbox: Toolbox;
  reading: Reading;
  ask: Ask;
  clock: Clock | undefined;
  /** Shared with every sub-agent: of all their exclusive calls, one runs at a time. */
  exclusively: LimitFunction;
  origin: Origin;
}

/** The kernel refuses it, on the record, whatever the tool's schema allows. */
const notJson = (reason: string): object => ({
  toJSON(): never {
    throw new RhoError("invalid_input", { problem: reason });
  },
});

/**
 * Starts a reply's calls, and gives their answers in call order. They run side by side, but an exclusive one waits for
 * those before it, and those after it wait for it. No answer rejects, and after a stop each comes promptly.
 */
export function startCalls(bench: Bench, calls: readonly ToolCall[], signal: AbortSignal): Promise<Answer>[] {
  const limit = pLimit(MAX_PARALLEL_CALLS);
  let lastExclusive: Promise<unknown> = Promise.resolve();
  let since: Promise<unknown>[] = [];
  return calls.map(async (call) => {
    const given = call.argumentsError ? notJson(call.argumentsError) : call.arguments;
    const { name, input, info } = bench.toolbox.resolve(call.name, given);
    const run = (): Promise<[Result, ToolInfo?]> => runCall(bench, name, input, signal);
    let ended: Promise<[Result, ToolInfo?]>;
    // A tool that isn't there may be by its turn, and nothing says that it changes nothing.
    if (!info || info.hints?.exclusive) {
      const before = Promise.all([lastExclusive, ...since]);
      ended = before.then(async () => (await inTurn(bench.exclusively, run, signal)) ?? [NOT_RUN]);
      [lastExclusive, since] = [ended, []];
    } else {
      ended = lastExclusive.then(() => limit(run));
      since.push(ended);
    }
    const [result, ran] = await ended;
    const content = await contentOf(result, ran?.hints?.pictures === true, bench.reading);
    return { tool: name, message: resultMessage(call, content, !result.ok) };
  });
}

/** Does `work` when its turn comes. A stop before then ends the wait, and gives `undefined`. */
export async function inTurn<T>(
  turns: LimitFunction,
  work: () => Promise<T>,
  signal: AbortSignal,
): Promise<T | undefined> {
  let started: Promise<T> | undefined;
  const done = turns(() => {
    if (!signal.aborted) started = work();
    return started;
  });
  return (await unlessAborted(done, signal)) ?? started;
}

async function runCall(bench: Bench, name: string, input: unknown, stop: AbortSignal): Promise<[Result, ToolInfo?]> {
  if (stop.aborted) return [NOT_RUN];
  const { ctx, toolbox, origin } = bench;
  const { info } = toolbox.resolve(name, undefined);
  const limitMs = info?.hints?.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  using deadline = new Deadline(limitMs, bench.clock);
  const signal = AbortSignal.any([stop, deadline.signal]);
  let id: number | undefined;
  const ask: Ask = (...question) => deadline.pausedFor(() => bench.ask(...question));
  const onCreated = (call: Call): void => {
    id = call.id;
  };
  const result = await unlessAborted(ctx.call(name, input, { origin, signal, ask, onCreated }), signal);
  const timeout = deadline.signal.aborted && !stop.aborted ? timedOut(name, limitMs) : undefined;
  // What a tool says when it is cut short is of the stop, not of the deadline that caused it.
  if (result) return [timeout && !result.ok ? { ok: false, error: timeout } : result, info];
  const error = timeout ?? ABANDONED;
  if (id !== undefined) ctx.emit("tool.abandoned", { call: id, tool: name, error });
  return [{ ok: false, error }];
}
