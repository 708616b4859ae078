import type { ToolCallUpdate } from "@agentclientprotocol/sdk/unstable";
import { type Failure, type Result, toError } from "../../base/errors.ts";
import { isObject } from "../../base/json.ts";
import { unifiedDiff } from "../../generations/review/diff.ts";
import type { Ask, Call, Context } from "../../kernel/capability.ts";
import { type Action, actionsOf, isServed } from "./actions.ts";
import type { Judge } from "./judge.ts";
import type { AcpOptions } from "./options.ts";

/** Some agents say that a call is running, and only then ask whether it may. */
const MAY_YET_ASK_MS = 1500;
const MAX_OUTPUT_CHARS = 100_000;

/** The agent, or a sub-agent, as the kernel knows it. */
export interface Member {
  name: string;
  ctx: Context;
  /** A sub-agent's id. */
  agent?: string;
  ask: Ask;
  allows(tool: string): boolean;
}

interface Reported {
  call: ToolCallUpdate;
  /** What its terminal has printed. */
  printed: string;
  /** Whether it is in rho's stream yet. */
  isTold: boolean;
  timer?: NodeJS.Timeout;
  end: PromiseWithResolvers<Result>;
}

function resultOf({ call: { status, content, rawOutput }, printed }: Reported): Result {
  const texts = (content ?? []).flatMap((one) =>
    one.type === "content" && one.content.type === "text" ? one.content.text : [],
  );
  // Its content is dressed for display, as in a code fence.
  const plain = typeof rawOutput === "string" && rawOutput;
  const output = printed || plain || texts.join("\n") || (rawOutput ? JSON.stringify(rawOutput) : "");
  return status === "completed"
    ? { ok: true, output }
    : { ok: false, error: { code: "tool_error", message: output || "It failed." } };
}

/** One turn's tool calls. Each takes the kernel's path: through the gates if the agent asks, and else only onto the record. */
export class Calls {
  readonly #self: Member;
  readonly #options: AcpOptions;
  readonly #judge: Judge;
  readonly #signal: AbortSignal;
  readonly #reported = new Map<string, Reported>();
  readonly #running: Promise<Result>[] = [];
  /** The latest request that was refused. */
  refusal: Failure | undefined;

  /** `signal` aborts when the turn ends. */
  constructor(self: Member, options: AcpOptions, judge: Judge, signal: AbortSignal) {
    this.#self = self;
    this.#options = options;
    this.#judge = judge;
    this.#signal = signal;
  }

  /** An update holds only what has changed. */
  #merge(update: ToolCallUpdate): Reported {
    const fresh = (): Reported => ({ call: update, printed: "", isTold: false, end: Promise.withResolvers() });
    const one = this.#reported.get(update.toolCallId) ?? fresh();
    this.#reported.set(update.toolCallId, one);
    one.call = { ...one.call, ...Object.fromEntries(Object.entries(update).filter(([, value]) => value != null)) };
    return one;
  }

  /** Gives the names of the tools that it stands for. */
  update(update: ToolCallUpdate): string[] {
    const one = this.#merge(update);
    const terminal = update._meta?.terminal_output ?? update._meta?.terminal_output_delta;
    if (isObject(terminal) && one.printed.length < MAX_OUTPUT_CHARS) one.printed += String(terminal.data ?? "");
    if (update.status === "in_progress") one.timer ??= setTimeout(() => this.#tell(one), MAY_YET_ASK_MS);
    if (update.status === "completed" || update.status === "failed") this.#end(one, resultOf(one));
    return actionsOf(one.call, this.#options.root).map(({ tool }) => tool);
  }

  /** Whether every gate and rule lets each part of it through. */
  async permits(request: ToolCallUpdate): Promise<boolean> {
    const one = this.#merge(request);
    if (isServed(one.call)) return true;
    one.isTold = true;
    const refused = Promise.withResolvers<Result>();
    const end = Promise.race([one.end.promise, refused.promise]);
    for (const action of actionsOf(one.call, this.#options.root)) {
      const allowed = Promise.withResolvers<undefined>();
      const done = this.#call(action, one, end, async (call) => {
        await this.#judge.require(action, call);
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

  /** Puts a call that the agent made without asking on the record. */
  #tell(one: Reported): void {
    if (one.isTold || isServed(one.call)) return;
    one.isTold = true;
    for (const action of actionsOf(one.call, this.#options.root)) void this.#call(action, one, one.end.promise);
  }

  #end(one: Reported, result: Result): void {
    clearTimeout(one.timer);
    this.#tell(one);
    one.end.resolve(result);
  }

  #call(action: Action, one: Reported, end: Promise<Result>, check?: (call: Call) => Promise<void>): Promise<Result> {
    const { ctx, ask, name, allows } = this.#self;
    const { tool, input } = action;
    const { redact } = this.#options;
    const clipped = (text: string): string => redact(text).slice(0, MAX_OUTPUT_CHARS).toWellFormed();
    const run = async (call: Call): Promise<string> => {
      await check?.(call);
      const result = await end;
      if (!result.ok) throw toError({ ...result.error, message: clipped(result.error.message) });
      const path = String(input.path);
      const diff = (one.call.content ?? [])
        .flatMap((part) => (part.type === "diff" && part.path.endsWith(path) ? [part] : []))
        .map(({ oldText, newText }) => unifiedDiff(redact(oldText ?? ""), redact(newText)))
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

  /** Ends those that the agent left open. */
  async close(): Promise<void> {
    const error = {
      code: "cancelled",
      message: "The agent's turn ended before this call did. It may have taken effect.",
    };
    for (const one of this.#reported.values()) this.#end(one, { ok: false, error });
    await Promise.all(this.#running);
  }
}
