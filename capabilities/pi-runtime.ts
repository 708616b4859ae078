import type { Conversation } from "../agent/conversation.ts";
import type {} from "../agent/events.ts";
import type { ModelClient } from "../agent/model-client.ts";
import type { AgentOptions } from "../agent/options.ts";
import type { Capability } from "../kernel/capability.ts";
import { failureOf, type Result } from "../kernel/errors.ts";

export type { AgentOptions, Script, ScriptReply, ScriptTurn } from "../agent/options.ts";

const failed = (code: string, message: string): Result => ({ ok: false, error: { code, message } });

/** Fills the runtime slot with pi's agent loop. The model is chosen, and pi imported, at the first prompt. */
export function piRuntime(options: AgentOptions): Capability {
  return {
    name: "pi-runtime",
    setup(ctx) {
      const unloaded = new AbortController();
      let conversation: Conversation | undefined;
      let client: ModelClient | undefined;
      let running: Promise<Result> | undefined;

      /** Rejects only if there is no model, and so no start. */
      async function run(prompt: string, signal: AbortSignal): Promise<Result> {
        client ??= await (await import("../agent/model-client.ts")).openModel(ctx, options);
        ctx.emit("agent.start", { prompt, model: client.label });
        let result: Result;
        try {
          conversation ??= new (await import("../agent/conversation.ts")).Conversation(ctx, client, options);
          result = await conversation.prompt(prompt, signal);
        } catch (thrown) {
          result = { ok: false, error: failureOf(thrown, "model_error") };
        }
        ctx.emit("agent.end", result.ok ? { ok: true } : result);
        return result;
      }

      ctx.runtime({
        name: "pi",
        async prompt(text, { signal }) {
          if (running) return failed("busy", "The agent is still at work on a prompt. Wait for it, or stop it.");
          if (!text.trim()) return failed("invalid_input", "The prompt is empty. Say what the agent should do.");
          try {
            running = run(text, AbortSignal.any(signal ? [signal, unloaded.signal] : [unloaded.signal]));
            return await running;
          } catch (thrown) {
            return { ok: false, error: failureOf(thrown, "model_error") };
          } finally {
            running = undefined;
          }
        },
      });
      ctx.defer(async () => {
        unloaded.abort();
        await Promise.allSettled([running]);
      });
    },
  };
}
