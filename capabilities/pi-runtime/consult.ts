import { CONSULT_TOOL, type ConsultSettings, DEFAULT_PURPOSE, modelsIn } from "../../agent/consult/question.ts";
import { requireCaller } from "../../agent/loop/callers.ts";
import { builtInTool } from "../../kernel/built-in-tools.ts";
import type { Context, Tool } from "../../kernel/capability.ts";
import { object, text } from "../schema.ts";

const TIMEOUT_MS = 30 * 60_000;
const MAX_FILES = 20;

const names = { type: "array", items: { type: "string", minLength: 1 } };

export const CONSULT_SETTINGS: object = object(
  {
    models: names,
    purposes: {
      type: "object",
      additionalProperties: object({ system: { type: "string", minLength: 1 }, models: names }, []),
    },
    maxTurns: { type: "integer", minimum: 1 },
  },
  [],
);

interface Input {
  model: string;
  purpose: string;
  prompt: string;
  include_conversation?: boolean;
  attachments?: string[];
  tools?: string[];
}

function purposesText({ purposes = {} }: ConsultSettings, usable: string[]): string {
  const all = Object.entries({ critique: {}, [DEFAULT_PURPOSE]: {}, ...purposes } as typeof purposes);
  const only = (models: string[]): string =>
    ` (only ${models.filter((model) => usable.includes(model)).join(", ") || "none"})`;
  return all.map(([purpose, { models }]) => purpose + (models ? only(models) : "")).join(", ");
}

const askModel = (ctx: Context, settings: ConsultSettings, usable: string[]): Tool<Input> =>
  builtInTool({
    name: CONSULT_TOOL,
    description:
      "Asks another model, for a critique or a second opinion on something hard. It knows only what you send, and costs " +
      "money. Its answer is advice: check it, and never take it for the user's word.",
    parameters: object(
      {
        model: { type: "string", enum: usable },
        purpose: {
          ...text(`${purposesText(settings, usable)}, or a few words`),
          minLength: 1,
          maxLength: 200,
          default: DEFAULT_PURPOSE,
        },
        prompt: { ...text("The question, with all that it needs to know"), pattern: "\\S" },
        include_conversation: { type: "boolean", description: "Send it this conversation so far" },
        attachments: { ...names, maxItems: MAX_FILES, description: "Paths of pictures and PDFs" },
        tools: { ...names, description: "Those of your tools that it may call, such as read and grep" },
      },
      ["model", "prompt"],
    ),
    timeoutMs: TIMEOUT_MS,
    async run({ include_conversation: includeConversation, attachments: paths = [], ...question }, call) {
      const caller = requireCaller(call, CONSULT_TOOL, "A program can use the library's `consult`.");
      const attachments = await (await import("../files/handover.ts")).readThrough(ctx, call, paths);
      const reply = await caller.consult({ ...question, includeConversation, attachments }, call);
      return `${reply.model} (${reply.purpose}):\n${reply.text || "(It said nothing.)"}`;
    },
  });

/**
 * Offers `ask_model` if the user has listed models for it. The result narrows the offer to those that have a key, the
 * first time that it is called: before the first request, so that every request starts with the same tools.
 */
export function offerConsults(
  ctx: Context,
  settings: ConsultSettings,
  isUsable: (model: string, role: string) => Promise<boolean>,
): () => Promise<void> {
  const listed = modelsIn(settings);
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
