import type { Attachment } from "../attachments/given.ts";

export const CONSULT_TOOL = "ask_model";
export const DEFAULT_PURPOSE = "second_opinion";

export interface Question {
  /** Named as `--model` would name it. */
  model: string;
  prompt: string;
  /** "critique", "second_opinion" (the default), one of your settings' or any other. It picks the system prompt. */
  purpose?: string;
  /** Takes the place of the purpose's system prompt. */
  system?: string;
  /** Sends the agent's conversation so far, as a transcript. */
  includeConversation?: boolean;
  attachments?: readonly Attachment[];
  /** The tools that it may call. None by default. */
  tools?: readonly string[];
}

export interface Consulted {
  text: string;
  model: string;
  purpose: string;
  /** Of all its requests. `usd` is null if the model has no price. */
  usage: {
    inputTokens: number;
    outputTokens: number;
    cacheReadTokens: number;
    cacheWriteTokens: number;
    usd: number | null;
  };
}

/** The user's own. No project's file has a say in them. */
export interface ConsultSettings {
  models?: string[];
  /** A purpose's `models` take the place of the general ones. */
  purposes?: Record<string, { system?: string; models?: string[] }>;
  maxTurns?: number;
}

export const purposeIn = (
  { purposes = {} }: ConsultSettings,
  purpose: string,
): { system?: string; models?: string[] } => (Object.hasOwn(purposes, purpose) && purposes[purpose]) || {};

/** Every model that the settings name. */
export const modelsIn = ({ models = [], purposes = {} }: ConsultSettings): string[] => [
  ...new Set([...models, ...Object.values(purposes).flatMap((purpose) => purpose.models ?? [])]),
];
