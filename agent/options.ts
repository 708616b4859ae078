import type { Json } from "../kernel/errors.ts";

export interface ModelOptions {
  /** `ID` or `provider/ID`. With `baseUrl`, it is sent as it is. */
  model?: string;
  /** An endpoint that speaks Chat Completions. */
  baseUrl?: string;
  apiKey?: string;
  /** The only environment that keys and endpoints are read from. */
  env: NodeJS.ProcessEnv;
  /** Stands in for a model, with no socket. */
  script?: Script;
}

export interface AgentOptions extends ModelOptions {
  /** The system prompt. */
  instructions: string;
  /** Applied to all text that is sent to a model. */
  redact?(text: string): string;
}

export type Script = (turn: ScriptTurn) => ScriptReply | Promise<ScriptReply>;

export interface ScriptTurn {
  /** Counts from 0, across prompts. */
  index: number;
  /** What the previous turn's calls gave, as a model would read it. */
  results: { tool: string; text: string; isError: boolean }[];
}

export interface ScriptReply {
  text?: string;
  calls?: { tool: string; input: Json }[];
}
