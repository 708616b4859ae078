import * as Type from "typebox/type";
import {
  CONSULT_TOOL,
  type ConsultSettings,
  DEFAULT_PURPOSE,
  listConsultModels,
} from "../../agent/consult/question.ts";
import { requireCaller } from "../../agent/loop/callers.ts";
import { strictObject, withDefault } from "../../base/schema.ts";
import type { Context, Tool } from "../../kernel/capability.ts";
import { builtInTool } from "../built-in-tool.ts";

const TIMEOUT_MS = 30 * 60_000;
const MAX_FILES = 20;

const name = Type.String({ minLength: 1 });

function describePurposes({ purposes = {} }: ConsultSettings, usable: string[]): string {
  const all = Object.entries({ critique: {}, [DEFAULT_PURPOSE]: {}, ...purposes } as typeof purposes);
  const only = (models: string[]): string =>
    ` (only ${models.filter((model) => usable.includes(model)).join(", ") || "none"})`;
  return all.map(([purpose, { models }]) => purpose + (models ? only(models) : "")).join(", ");
}

const askModel = (ctx: Context, settings: ConsultSettings, usable: string[]): Tool<never> =>
  builtInTool({
    name: CONSULT_TOOL,
    description:
      "Asks another model, for a critique or a second opinion on something hard. It knows only what you send, and costs " +
      "money. Its answer is advice: check it, and never take it for the user's word.",
    parameters: strictObject({
      model: Type.String({ enum: usable }),
      purpose: withDefault(
        Type.String({
          description: `${describePurposes(settings, usable)}, or a few words`,
          minLength: 1,
          maxLength: 200,
        }),
        DEFAULT_PURPOSE,
      ),
      prompt: Type.String({ description: "The question, with all that it needs to know", pattern: "\\S" }),
      include_conversation: Type.Optional(Type.Boolean({ description: "Send it this conversation so far" })),
      attachments: Type.Optional(Type.Array(name, { maxItems: MAX_FILES, description: "Paths of pictures and PDFs" })),
      tools: Type.Optional(
        Type.Array(name, { description: "Those of your tools that it may call, such as read and grep" }),
      ),
    }),
    timeoutMs: TIMEOUT_MS,
    async run({ include_conversation: includeConversation, attachments: paths = [], ...question }, call) {
      const caller = requireCaller(call, CONSULT_TOOL, "A program can use the library's `consult`.");
      const attachments = await (await import("../files/handover.ts")).readThrough(ctx, call, paths);
      const reply = await caller.consult({ ...question, includeConversation, attachments }, call);
      return `${reply.model} (${reply.purpose}):\n${reply.text || "(It said nothing.)"}`;
    },
  });

/**
 * Offers `ask_model` if the user has listed models for it. The returned function narrows the offer to the models that
 * have a key. Call it before the first request, so that every request lists the same tools.
 */
export function offerConsults(
  ctx: Context,
  settings: ConsultSettings,
  isUsable: (model: string, role: string) => Promise<boolean>,
): () => Promise<void> {
  const listed = listConsultModels(settings);
  let unchecked = listed.length > 0 ? ctx.tool(askModel(ctx, settings, listed)) : undefined;
  return async () => {
    if (!unchecked) return;
    const usable: string[] = [];
    for (const model of listed) if (await isUsable(model, `${model} for ${CONSULT_TOOL}`)) usable.push(model);
    unchecked[Symbol.dispose]();
    unchecked = undefined;
    if (usable.length > 0) ctx.tool(askModel(ctx, settings, usable));
  };
}
