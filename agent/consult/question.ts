import * as Type from "typebox/type";
import { dictionary, strictObject } from "../../base/schema.ts";
import type { Usage } from "../../kernel/events.ts";
import type { Attachment } from "../attachments/input.ts";

export const CONSULT_TOOL = "ask_model";
export const DEFAULT_PURPOSE = "second_opinion";

export interface Question {
  /** Any name that `--model` takes. */
  model: string;
  prompt: string;
  /** Picks the system prompt: "critique", "second_opinion" (the default), one from your settings, or free text. */
  purpose?: string;
  /** Replaces the purpose's system prompt. */
  system?: string;
  /** Sends the agent's conversation so far, as a transcript. */
  includeConversation?: boolean;
  attachments?: readonly Attachment[];
  /** The tools that the model may call. None by default. */
  tools?: readonly string[];
}

export interface ConsultResult {
  text: string;
  model: string;
  purpose: string;
  /** The total of the consult's requests. `usd` is null if the model has no price. */
  usage: Omit<Usage, "billedUsd"> & { usd: number | null };
}

const text = Type.String({ minLength: 1 });
const models = Type.Optional(Type.Array(text));

/** Read from the user's settings, never a project's. A purpose's `models` replace the top-level `models`. */
export const CONSULT_SETTINGS = strictObject({
  models,
  purposes: Type.Optional(dictionary(strictObject({ system: Type.Optional(text), models }))),
  maxTurns: Type.Optional(Type.Integer({ minimum: 1 })),
});

export type ConsultSettings = Type.Static<typeof CONSULT_SETTINGS>;

export const listConsultModels = ({ models = [], purposes = {} }: ConsultSettings): string[] => [
  ...new Set([...models, ...Object.values(purposes).flatMap((purpose) => purpose.models ?? [])]),
];
