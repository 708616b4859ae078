import { closest } from "fastest-levenshtein";
import { callerOf } from "../agent/callers.ts";
import type { Conversation } from "../agent/conversation.ts";
import type {} from "../agent/events.ts";
import { Inbox } from "../agent/inbox.ts";
import type { ModelClient } from "../agent/model-client.ts";
import type { AgentOptions } from "../agent/options.ts";
import { findSession } from "../agent/sessions/find.ts";
import type { Opened } from "../agent/sessions/log.ts";
import type {} from "../generations/events.ts";
import type { Capability, Context } from "../kernel/capability.ts";
import { failureOf, messageOf, type Result, RhoError } from "../kernel/errors.ts";

export type { AgentOptions, Script, ScriptReply, ScriptTurn } from "../agent/options.ts";

const failed = (code: string, message: string): Result => ({ ok: false, error: { code, message } });

/** A misspelt name would leave the agent without that tool, and nobody the wiser. */
function requireTools(ctx: Context, allowed: readonly string[]): void {
  const names = ctx.tools().map(({ name }) => name);
  const unknown = allowed.find((name) => !names.includes(name));
  if (unknown === undefined) return;
  throw new RhoError("unknown_tool", {
    problem: `--tools names "${unknown}", and there is no such tool.`,
    remedy: `${names.length > 0 ? `The nearest is "${closest(unknown, names)}". ` : ""}\`rho tools\` lists them.`,
  });
}

/** Fills the runtime slot with pi's agent loop. The model is chosen, and pi imported, at the first prompt. */
export function piRuntime(options: AgentOptions): Capability {
  return {
    name: "pi-runtime",
    setup(ctx) {
      const { sessions, redact = (text) => text } = options;
      const resumed = sessions && findSession(sessions, options);
      const unloaded = new AbortController();
      let session: Opened | undefined;
      let started: { client: ModelClient; conversation: Conversation } | undefined;
      let running: { done: Promise<Result>; inbox: Inbox } | undefined;

      async function start(): Promise<NonNullable<typeof started>> {
        const { openModel, otherModel } = await import("../agent/model-client.ts");
        const client = await openModel(ctx, options);
        if (options.fallbackModel !== undefined) {
          // Now, and not after minutes of waiting out a rate limit.
          await openModel(ctx, otherModel(options, options.fallbackModel)).catch((error) =>
            ctx.emit("upkeep.failed", { task: "looking up the fallback model", message: messageOf(error) }),
          );
        }
        const { Conversation } = await import("../agent/conversation.ts");
        requireTools(ctx, options.tools ?? []);
        if (sessions) {
          session = (await import("../agent/sessions/log.ts")).openSession(sessions, resumed, redact);
          const { log, copiedFrom } = session;
          const copy = copiedFrom && { copiedFrom };
          ctx.emit("agent.session", { id: log.id, file: log.file, resumed: resumed !== undefined, ...copy });
        }
        return { client, conversation: Conversation.start(ctx, client, options, session) };
      }

      /** Rejects only if there is no model or no session, and so no start. */
      async function run(prompt: string, inbox: Inbox, signal: AbortSignal): Promise<Result> {
        started ??= await start();
        ctx.emit("agent.start", { prompt, model: started.client.label });
        const result = await started.conversation.prompt(prompt, inbox, signal);
        const unread = inbox.close();
        ctx.emit("agent.end", { ...(result.ok ? { ok: true } : result), ...(unread.length > 0 && { unread }) });
        return result;
      }

      ctx.gate("*", ({ tool }, call) => callerOf(call)?.admit(tool, call));
      ctx.runtime({
        name: "pi",
        async prompt(text, { signal }) {
          if (running) return failed("busy", "The agent is still at work on a prompt. Wait for it, or stop it.");
          if (!text.trim()) return failed("invalid_input", "The prompt is empty. Say what the agent should do.");
          const inbox = new Inbox();
          const stop = AbortSignal.any(signal ? [signal, unloaded.signal] : [unloaded.signal]);
          // A step later, so that a listener of the first event already finds it running.
          running = { inbox, done: Promise.resolve().then(() => run(text, inbox, stop)) };
          try {
            return await running.done;
          } catch (thrown) {
            return { ok: false, error: failureOf(thrown, "model_error") };
          } finally {
            running = undefined;
          }
        },
        steer: (text) => running?.inbox.add(text, "steer") ?? false,
        followUp: (text) => running?.inbox.add(text, "follow_up") ?? false,
      });
      ctx.defer(async () => {
        unloaded.abort();
        await Promise.allSettled([running?.done]);
        session?.log[Symbol.dispose]();
      });
    },
  };
}
