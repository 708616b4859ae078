import type { Failure, Json } from "../kernel/errors.ts";

declare module "../kernel/events.ts" {
  interface Events {
    /** What a screen can show of a call beyond its output, such as an edit's diff. No model reads it. */
    "tool.details": { call: number; tool: string; details: { diff?: string; [name: string]: Json | undefined } };
    /** `model` is the chosen model's label. */
    "agent.start": { prompt: string; model: string };
    /** A piece of a reply, as it streams in. */
    "agent.delta": { text: string };
    /** A reply has ended, even one that was cut short. `toolCalls` names the tools that it goes on to call. */
    "agent.message": { text: string; toolCalls: string[] };
    "agent.end": { ok: boolean; error?: Failure };
  }
}
