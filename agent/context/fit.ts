// Keeps each request within the model's context window, by compacting the conversation when it must.

import { contentText } from "@earendil-works/pi-ai";
import { type Failure, toError } from "../../base/errors.ts";
import type { Context } from "../../kernel/capability.ts";
import type { Event } from "../../kernel/events.ts";
import type { Attachments } from "../attachments/attachments.ts";
import type { Attribution } from "../events.ts";
import { formatTodos, openTodos } from "../loop/todos.ts";
import type { Reply } from "../models/client.ts";
import { discardReply, type Sender, wasStreamed } from "../models/retry.ts";
import type { CompactionResult } from "../runtime.ts";
import { estimateTokens, findCutPoint, formatTranscript, summarize, tokenLimit } from "./compaction.ts";
import type { Request } from "./estimate.ts";
import type { History } from "./history.ts";

/** A second compaction leaves little but the summary, so a third would gain nothing. */
const MAX_COMPACTIONS_FOR_ONE_REQUEST = 2;

export interface RequestContext {
  ctx: Context;
  history: History;
  attachments: Attachments;
  sender: Sender;
  threshold: number | undefined;
  by: Attribution;
}

const overflow = (model: string, { message }: Failure): Failure => ({
  code: "context_overflow",
  message:
    `The request doesn't fit ${model}, and compacting the conversation can't make it fit. ` +
    `Send a shorter prompt, offer fewer tools with --tools, or choose a model with a larger window. ${message}`,
});

/** Replaces the oldest messages with a summary, and emits `agent.compacted`. A failure changes nothing. */
export async function shrink(
  requests: RequestContext,
  preamble: Omit<Request, "messages">,
  reason: Event<"agent.compacted">["reason"],
  replaces: number,
  signal: AbortSignal,
): Promise<CompactionResult | Failure> {
  const { ctx, history, attachments, sender, by } = requests;
  const estimate = (): number =>
    sender.client.estimate({ ...preamble, messages: attachments.sendable(history.messages) });
  const tokensBefore = estimate();
  const transcript = formatTranscript(ctx, history.messages.slice(0, replaces));
  const { message, error } = await summarize(sender, transcript, signal);
  const text = contentText(message.content).trim();
  if (error) return error;
  if (!text) return { code: "model_error", message: "The model wrote no summary of the conversation. Try again." };
  const todos = openTodos(history.todos).length > 0 ? `\n\nThe todo list:\n${formatTodos(history.todos)}` : "";
  history.compact({ summary: text + todos, replaces, tokensBefore, usage: message.usage });
  const figures = { tokensBefore, tokensAfter: estimate() };
  ctx.emit("agent.compacted", { reason, ...figures, ...by });
  return figures;
}

/** Gets the next reply. It compacts first if the window is nearly full, and again if the request overflows it. */
export async function nextReply(
  requests: RequestContext,
  preamble: Omit<Request, "messages">,
  signal: AbortSignal,
): Promise<Reply> {
  const { ctx, history, attachments, sender, by } = requests;
  await attachments.prepare(history.messages, sender.client, signal);
  const messages = (): Request["messages"] => attachments.sendable(history.messages);
  const request = (from = 0): Request => ({ ...preamble, messages: messages().slice(from) });
  const limit = (): number => tokenLimit(sender.client.model.contextWindow, requests.threshold);
  const cut = (): number => findCutPoint(messages(), Math.min(limit(), estimateTokens(messages())));
  // Detects a huge newest prompt: summarizing the little that precedes it would lose detail and free no room.
  const isMostlyKept = (replaces: number): boolean =>
    estimateTokens(messages().slice(0, replaces)) <= estimateTokens(messages()) / 20;

  const tokens = Number.isFinite(limit()) ? sender.client.estimate(request()) : 0;
  if (tokens > limit()) {
    const replaces = cut();
    const tokensKept = sender.client.estimate(request(replaces));
    // Skips a summary that frees little, as when tools fill the window: it would be paid for before every request.
    if (replaces > 0 && tokens - tokensKept >= limit() / 5 && tokensKept < sender.client.model.contextWindow) {
      const shrunk = await shrink(requests, preamble, "threshold", replaces, signal);
      if ("code" in shrunk && shrunk.code === "cancelled") throw toError(shrunk); // After any other failure, the request may still fit.
    }
  }

  for (let compactions = 0; ; compactions++) {
    const reply = await sender.send(request(), signal, "turn");
    const { error, retry } = reply;
    if (!error || retry?.kind !== "overflow") return reply;
    const [replaces, model] = [cut(), sender.client.label];
    if (compactions === MAX_COMPACTIONS_FOR_ONE_REQUEST || isMostlyKept(replaces))
      return { ...reply, error: overflow(model, error) };
    ctx.emit("agent.retry", { reason: "overflow", model, delayMs: 0, discarded: wasStreamed(reply), error, ...by });
    const shrunk = await shrink(requests, preamble, "overflow", replaces, signal);
    if ("code" in shrunk) return discardReply(reply, shrunk);
  }
}
