import type { Capability } from "../kernel/capability.ts";
import { RhoError } from "../kernel/errors.ts";
import type { Usage } from "../kernel/events.ts";

declare module "../kernel/events.ts" {
  interface Events {
    "budget.spent": { spentTokens: number; limitTokens: number };
  }
}

export const DEFAULT_BUDGET_TOKENS = 5_000_000;

/** With less room than this, a request would pay for its input and get no useful reply. */
export const MIN_REPLY_TOKENS = 256;

const figure = (tokens: number): string => tokens.toLocaleString("en");
const total = (usage: Usage): number =>
  usage.inputTokens + usage.outputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;

/** Limits the tokens that this process spends. A call reserves the most it can cost, and settles when it ends. */
export function budget({ tokens: limitTokens = DEFAULT_BUDGET_TOKENS }: { tokens?: number } = {}): Capability {
  if (!Number.isSafeInteger(limitTokens) || limitTokens < 0) {
    throw new RhoError("invalid_input", {
      problem: `${limitTokens} is not a number of tokens.`,
      remedy: "Give --budget-tokens a whole number, such as 200000.",
    });
  }
  return {
    name: "budget",
    setup(ctx) {
      const reservations = new Map<number, number>();
      let spentTokens = 0;

      // Synchronous, so that no other call comes between the check and the reservation.
      ctx.gateModel((request) => {
        const reservedTokens = reservations.values().reduce((sum, tokens) => sum + tokens, 0);
        const roomTokens = limitTokens - spentTokens - reservedTokens - request.inputTokens;
        const leastReplyTokens = Math.min(request.maxOutputTokens, MIN_REPLY_TOKENS);
        if (roomTokens < leastReplyTokens) {
          const held = reservedTokens > 0 ? `, ${figure(reservedTokens)} are held for calls under way` : "";
          throw new RhoError("budget_exceeded", {
            problem:
              `The budget of ${figure(limitTokens)} tokens doesn't cover the next model call: ` +
              `${figure(spentTokens)} are spent${held}, and it needs room for ` +
              `${figure(request.inputTokens + leastReplyTokens)}. It was not sent.`,
            remedy: "Raise the limit with --budget-tokens N.",
          });
        }
        request.maxOutputTokens = Math.min(request.maxOutputTokens, roomTokens);
        reservations.set(request.id, request.inputTokens + request.maxOutputTokens);
      });

      ctx.on("model.refused", ({ request }) => reservations.delete(request));
      ctx.on("model.end", ({ request, usage }) => {
        // Where nothing is known of a call, it may have cost all that it was allowed.
        spentTokens += usage ? total(usage) : (reservations.get(request) ?? 0);
        reservations.delete(request);
        ctx.emit("budget.spent", { spentTokens, limitTokens });
      });
    },
  };
}
