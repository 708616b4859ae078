import type { Clock } from "../base/clock.ts";
import type { Json } from "../base/json.ts";
import type { Ask } from "../kernel/capability.ts";
import type { ResolveAttachment } from "./attachments/input.ts";
import type { ConsultSettings } from "./consult/question.ts";
import type { Artifacts } from "./context/artifacts.ts";
import type { LoopExtension } from "./loop/extensions.ts";
import type { CredentialStore } from "./models/credentials.ts";
import type { ModelsFile } from "./models/entry.ts";
import type { SessionChoice, SessionLocation } from "./sessions/find.ts";

export const SCRIPT_LABEL = "scripted model";

export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export type Thinking = (typeof THINKING_LEVELS)[number];

export interface ModelOptions {
  /** `provider/ID`, an id, a short name or an id in models.toml. With `baseUrl`, the name is sent unchanged. */
  model?: string;
  /** A second model, such as a fallback. `model` stays set, to show which provider `apiKey` belongs to. */
  modelOverride?: string;
  /** The URL of an OpenAI-compatible server. */
  baseUrl?: string;
  apiKey?: string;
  /** A model that lacks this level gets its nearest one. By default, requests don't ask for thinking. */
  thinking?: Thinking;
  /** The only environment that keys and endpoints are read from. */
  env: NodeJS.ProcessEnv;
  modelsFile?: ModelsFile;
  credentials?: CredentialStore;
  /** A function that plays the model, with no network. */
  script?: Script;
}

/** Returns the options for a second model, such as a fallback. `apiKey` goes only to the first model's provider. */
export const otherModel = <T extends ModelOptions>(options: T, model: string | undefined): T =>
  model === undefined ? options : { ...options, modelOverride: model };

export interface LoopOptions extends SessionChoice {
  /** The only tools that the agent and its sub-agents are offered, and may call. */
  tools?: string[];
  /** The model that takes over when the first stays rate limited or keeps failing. */
  fallbackModel?: string;
  /** The share of the context window, above 0 and at most 1, past which the conversation is compacted. */
  compactThreshold?: number;
  /** The model calls that a prompt may make before it has to wrap up. */
  maxTurns?: number;
  /** How many times a request is retried after a temporary failure. */
  maxRetries?: number;
  /** How long one request may wait out rate limits, in all. */
  rateLimitWaitMs?: number;
}

export interface AgentOptions extends ModelOptions, LoopOptions {
  /** The start of the system prompt. The extensions' sections follow it. */
  instructions: string;
  /** The user's own text, added at the end of the system prompt. */
  systemAppend?: string;
  /** Where sessions are stored. If absent, the conversation is kept only in memory. */
  sessions?: SessionLocation;
  /** Where long results are stored. If absent, the middle of a result that is too long is lost. */
  artifacts?: Artifacts;
  ask?: Ask;
  /** The folder that an attachment's path is relative to. */
  cwd?: string;
  /** The program that takes the text out of a PDF. */
  pdfReader?: string;
  resolveAttachment?: ResolveAttachment;
  consult?: ConsultSettings;
  /** Measures the time limits of tool calls. */
  clock?: Clock;
  /** Pauses before a retry, and ends early if `signal` aborts. */
  sleep?(ms: number, signal: AbortSignal): Promise<unknown>;
  extensions?: Iterable<LoopExtension>;
}

export type Script = (turn: ScriptTurn) => ScriptReply | Promise<ScriptReply>;

export interface ScriptTurn {
  /** The number of this model request, from 0 and across prompts. Each sub-agent has its own count. */
  index: number;
  /** The prompts, steering and reminders since the previous reply. */
  said: string[];
  /** The results of the previous reply's calls, as a model would read them. */
  results: { tool: string; text: string; isError: boolean }[];
}

export interface ScriptReply {
  text?: string;
  calls?: { tool: string; input: Json }[];
}
