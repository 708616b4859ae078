import type { ToolCallUpdate } from "@agentclientprotocol/sdk/unstable";
import { type Failure, type Result, toError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { unifiedDiff } from "../../generations/review/diff.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import { type Action, isServed, toActions } from "./actions.ts";
import type { ActionGuard } from "./guard.ts";
import type { AcpOptions, DrivenAgent } from "./options.ts";

/** Some agents report a call as running before they ask permission, so rho waits this long before it records one. */
const MAY_YET_ASK_MS = 1500;
const MAX_OUTPUT_CHARS = 100_000;

/** Another agent, as the main agent or as a sub-agent. Its calls and events go through `ctx`. */
export interface AgentIdentity extends Omit<DrivenAgent, "signal"> {
  ctx: Context;
  /** A sub-agent's id. */
  agent?: string;
}

interface TrackedCall {
  call: ToolCallUpdate;
  /** What the call's terminal has printed. */
  printed: string;
  /** Whether the call has been passed to the kernel. */
  isRecorded: boolean;
  timer?: NodeJS.Timeout;
  end: PromiseWithResolvers<Result>;
}

function toResult({ call: { status, content, rawOutput }, printed }: TrackedCall): Result {
  const texts = (content ?? []).flatMap((part) =>
    part.type === "content" && part.content.type === "text" ? part.content.text : [],
  );
  // Raw output is preferred, because `content` is formatted for display, such as in a code fence.
  const plain = typeof rawOutput === "string" && rawOutput;
  const output = printed || plain || texts.join("\n") || (rawOutput ? JSON.stringify(rawOutput) : "");
  return status === "completed"
    ? { ok: true, output }
    : { ok: false, error: { code: "tool_error", message: output || "It failed." } };
}

/** Passes one turn's tool calls to the kernel. Gates apply if the agent asks first; other calls are only logged. */
export class Calls {
  readonly #self: AgentIdentity;
  readonly #options: AcpOptions;
  readonly #guard: ActionGuard;
  readonly #signal: AbortSignal;
  readonly #tracked = new Map<string, TrackedCall>();
  readonly #running: Promise<Result>[] = [];
  refusal: Failure | undefined;

  /** `signal` aborts when the turn ends. */
  constructor(self: AgentIdentity, options: AcpOptions, guard: ActionGuard, signal: AbortSignal) {
    this.#self = self;
    this.#options = options;
    this.#guard = guard;
    this.#signal = signal;
  }

  /** Merges an update into its call, since an update holds only the fields that changed. */
  #merge(update: ToolCallUpdate): TrackedCall {
    const fresh = (): TrackedCall => ({ call: update, printed: "", isRecorded: false, end: Promise.withResolvers() });
    const tracked = this.#tracked.get(update.toolCallId) ?? fresh();
    this.#tracked.set(update.toolCallId, tracked);
    tracked.call = {
      ...tracked.call,
      ...Object.fromEntries(Object.entries(update).filter(([, value]) => value != null)),
    };
    return tracked;
  }

  /** Applies an update, and returns the names of rho's tools that the call corresponds to. */
  update(update: ToolCallUpdate): string[] {
    const tracked = this.#merge(update);
    const terminal = update._meta?.terminal_output ?? update._meta?.terminal_output_delta;
    if (isObject(terminal) && tracked.printed.length < MAX_OUTPUT_CHARS) tracked.printed += String(terminal.data ?? "");
    if (update.status === "in_progress") tracked.timer ??= setTimeout(() => this.#record(tracked), MAY_YET_ASK_MS);
    if (update.status === "completed" || update.status === "failed") this.#end(tracked, toResult(tracked));
    return toActions(tracked.call, this.#options.root).map(({ tool }) => tool);
  }

  /** Whether the gates and the guard allow every action of the call. */
  async permits(request: ToolCallUpdate): Promise<boolean> {
    const tracked = this.#merge(request);
    if (isServed(tracked.call)) return true;
    tracked.isRecorded = true;
    const refused = Promise.withResolvers<Result>();
    const end = Promise.race([tracked.end.promise, refused.promise]);
    for (const action of toActions(tracked.call, this.#options.root)) {
      const allowed = Promise.withResolvers<undefined>();
      const done = this.#call(action, tracked, end, async (call) => {
        await this.#guard(action, call);
        allowed.resolve(undefined);
      });
      const early = await Promise.race([allowed.promise, done]);
      if (early === undefined || early.ok) continue;
      this.refusal = early.error;
      refused.resolve({ ok: false, error: { code: "cancelled", message: "Another part of this call was refused." } });
      return false;
    }
    return !this.#signal.aborted;
  }

  /** Records a call that the agent made without asking. */
  #record(tracked: TrackedCall): void {
    if (tracked.isRecorded || isServed(tracked.call)) return;
    tracked.isRecorded = true;
    for (const action of toActions(tracked.call, this.#options.root))
      void this.#call(action, tracked, tracked.end.promise);
  }

  #end(tracked: TrackedCall, result: Result): void {
    clearTimeout(tracked.timer);
    this.#record(tracked);
    tracked.end.resolve(result);
  }

  #call(
    action: Action,
    tracked: TrackedCall,
    end: Promise<Result>,
    check?: (call: Call) => Promise<void>,
  ): Promise<Result> {
    const { ctx, ask, name, allows } = this.#self;
    const { tool, input } = action;
    const clipped = (text: string): string => ctx.redact(text).slice(0, MAX_OUTPUT_CHARS).toWellFormed();
    const run = async (call: Call): Promise<string> => {
      await check?.(call);
      const result = await end;
      if (!result.ok) throw toError({ ...result.error, message: clipped(result.error.message) });
      const path = String(input.path);
      const diff = (tracked.call.content ?? [])
        .flatMap((part) => (part.type === "diff" && part.path.endsWith(path) ? [part] : []))
        .map(({ oldText, newText }) => unifiedDiff(ctx.redact(oldText ?? ""), ctx.redact(newText)))
        .join("\n");
      if (diff) ctx.emit("tool.details", { call: call.id, tool, details: { path, diff: clipped(diff) } });
      return clipped(String(result.output));
    };
    const origin = { kind: "agent", name, allows } as const;
    const done = check
      ? ctx.external.call({ tool, input }, run, { origin, ask, signal: this.#signal })
      : ctx.external.record({ tool, input }, run, { origin });
    this.#running.push(done);
    return done;
  }

  /** Ends the calls that the agent left open. */
  async close(): Promise<void> {
    const message = "The agent's turn ended before this call did. It may have taken effect.";
    const error = { code: "cancelled", message };
    for (const tracked of this.#tracked.values()) this.#end(tracked, { ok: false, error });
    await Promise.all(this.#running);
  }
}
