import type { Failure } from "../kernel/errors.ts";

declare module "../kernel/events.ts" {
  interface Events {
    /** `model` is the chosen model's label. */
    "agent.start": { prompt: string; model: string };
    /** A piece of a reply, as it streams in. */
    "agent.delta": { text: string };
    /** A reply has ended, even one that was cut short. `toolCalls` names the tools that it goes on to call. */
    "agent.message": { text: string; toolCalls: string[] };
    "agent.end": { ok: boolean; error?: Failure };
  }
}
