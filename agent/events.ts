import type { Failure } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import type { ConsultResult } from "./consult/question.ts";
import type { Author } from "./context/relayed.ts";
import type { CompactionResult } from "./runtime.ts";

/** `agent` is a sub-agent's id, such as "task-1", or a consult's, such as "consult-1". It is absent for the agent itself. */
type Attributed<T> = T & { agent?: string };

type Outcome = { ok: boolean; error?: Failure };

declare module "../kernel/events.ts" {
  interface Events {
    /** What a screen can show of a call beyond its output, such as an edit's diff. No model reads it. */
    "tool.details": { call: number; tool: string; details: { diff?: string; [name: string]: Json | undefined } };
    /** The loop has stopped waiting for a call that ignores its signal. Its `tool.end` comes later, or never. */
    "tool.abandoned": { call: number; tool: string; error: Failure };
    /** Before a session's first `agent.start`. `copiedFrom` is the session that was asked for, if it couldn't be had. */
    "agent.session": { id: string; file: string; resumed: boolean; copiedFrom?: string };
    /** `model` is the chosen model's label. With `from`, the prompt is that model's, and `instruction` the user's. */
    "agent.start": { prompt: string; model: string; from?: Author; instruction?: string };
    /** A prompt has taken a file. Of a reference, only the name is known by then. */
    "attachment.added": Attributed<{ name: string; ref?: string; bytes?: number; pages?: number }>;
    /** The model gets less than the whole file, and its prompt says so. The run goes on. */
    "attachment.problem": Attributed<{ name: string; message: string }>;
    /** A person has chosen another model. */
    "agent.model": { model: string };
    /** A piece of a reply, as it streams in. */
    "agent.delta": Attributed<{ text: string }>;
    /** A piece of the model's thinking, as it streams in. */
    "agent.thinking": Attributed<{ text: string }>;
    /** A reply has ended, even one that was cut short. `toolCalls` names the tools that it goes on to call. */
    "agent.message": Attributed<{ text: string; toolCalls: string[] }>;
    /** Text has joined the conversation in the middle of a run. */
    "agent.input": Attributed<{ text: string; from: "steer" | "follow_up" | "hook" | "todo" | "tools" | "limit" }>;
    /**
     * A request failed, and goes again to `model` after `delayMs`. Every delta since that request began is void:
     * `discarded` says whether there were any.
     */
    "agent.retry": Attributed<{
      reason: "transient" | "rate_limit" | "overflow" | "fallback";
      model: string;
      delayMs: number;
      discarded: boolean;
      error: Failure;
    }>;
    /** The older part of the conversation has given way to a summary. The figures are estimates. */
    "agent.compacted": Attributed<{ reason: "threshold" | "overflow" | "asked" } & CompactionResult>;
    /** `unread` is the steering and the follow-ups that the model never got. */
    "agent.end": Outcome & { unread?: string[] };
    /** A sub-agent, started by this call of `task`. Its own calls have its id as their `caller`. */
    "task.start": { agent: string; call: number; description: string; parent?: string };
    /** Another model is asked: by this call of `ask_model`, or else by a program. Its calls have `agent` as `caller`. */
    "consult.start": { agent: string; model: string; purpose: string; prompt: string; call?: number; parent?: string };
    "consult.end": Outcome & Omit<ConsultResult, "text"> & { agent: string; call?: number };
    "task.end": Outcome & { agent: string; call: number };
  }
}
