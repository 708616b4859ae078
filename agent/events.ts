import type { Failure } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import type { ConsultResult } from "./consult/question.ts";
import type { Author } from "./context/relayed.ts";
import type { CompactionResult } from "./runtime.ts";

/** Says whose event this is. `agent` is an id such as "task-1" or "consult-1", and is absent for the main agent. */
export type Attribution = { agent?: string };

type Attributed<T> = T & Attribution;

type Outcome = { ok: boolean; error?: Failure };

declare module "../kernel/events.ts" {
  interface Events {
    /** Extra details of a call for a front end to show, such as an edit's diff. No model reads them. */
    "tool.details": { call: number; tool: string; details: { diff?: string; [name: string]: Json | undefined } };
    /** The loop has stopped waiting for a call that ignores its signal. Its `tool.end` comes later, or never. */
    "tool.abandoned": { call: number; tool: string; error: Failure };
    /** Precedes a session's first `agent.start`. `copiedFrom` is the original, if that was in use or read-only. */
    "agent.session": { id: string; file: string; resumed: boolean; copiedFrom?: string };
    /** `model` is a label. With `from`, that model wrote `prompt`, and `instruction` is what the user added. */
    "agent.start": { prompt: string; model: string; from?: Author; instruction?: string };
    /** A file was attached to a prompt. With `ref`, the file isn't fetched yet, so `bytes` and `pages` are absent. */
    "attachment.added": Attributed<{ name: string; ref?: string; bytes?: number; pages?: number }>;
    /** The model gets only part of a file, or none of it, and its prompt says so. The turn goes on. */
    "attachment.problem": Attributed<{ name: string; message: string }>;
    /** A person has chosen another model. */
    "agent.model": { model: string };
    "agent.delta": Attributed<{ text: string }>;
    "agent.thinking": Attributed<{ text: string }>;
    /** A reply has ended, even one that was cut short. `toolCalls` names the tools that it goes on to call. */
    "agent.message": Attributed<{ text: string; toolCalls: string[] }>;
    /** Text was added to the conversation in the middle of a turn. */
    "agent.input": Attributed<{ text: string; from: "steer" | "follow_up" | "hook" | "todo" | "tools" | "limit" }>;
    /**
     * A request failed, and will be sent to `model` after `delayMs`. Listeners should drop the deltas of the failed
     * request. `discarded` says whether there were any.
     */
    "agent.retry": Attributed<{
      reason: "transient" | "rate_limit" | "overflow" | "fallback";
      model: string;
      delayMs: number;
      discarded: boolean;
      error: Failure;
    }>;
    /** A summary has replaced the older part of the conversation. The figures are estimates. */
    "agent.compacted": Attributed<{ reason: "threshold" | "overflow" | "asked" } & CompactionResult>;
    /** `unread` is what the person typed during the run that never reached the model. */
    "agent.end": Outcome & { unread?: string[] };
    /** This call of `task` has started a sub-agent. The sub-agent's calls have its id as their `caller`. */
    "task.start": { agent: string; call: number; description: string; parent?: string };
    /** A call of `ask_model`, or a program, consults a model. That model's calls have `agent` as their `caller`. */
    "consult.start": { agent: string; model: string; purpose: string; prompt: string; call?: number; parent?: string };
    "consult.end": Outcome & Omit<ConsultResult, "text"> & { agent: string; call?: number };
    "task.end": Outcome & { agent: string; call: number };
  }
}
