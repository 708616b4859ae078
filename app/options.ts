// The options that open rho. A front end imports this file before it opens rho, so it loads nothing heavy.
import type { LoopOptions, ModelOptions } from "../agent/options.ts";
import type { AcpOptions } from "../capabilities/acp/options.ts";
import type { Ask } from "../kernel/capability.ts";
import type { Event } from "../kernel/events.ts";
import type { RhoOptions } from "./library/schemas.ts";

export { THINKING_LEVELS } from "../agent/options.ts";

/** The library's options, plus those that only rho's own front ends can set. */
export interface ServiceOptions
  extends Omit<RhoOptions, "agent">,
    NonNullable<RhoOptions["agent"]>,
    LoopOptions,
    Omit<ModelOptions, "env" | "modelOverride" | "modelsFile"> {
  dailyTokens?: number;
  /** `Infinity` removes the default limit. */
  dailyUsd?: number;
  /** The agent will run, so the project's settings, skills and slash commands are read. */
  agent?: boolean;
  /** rho, claude, codex, pi, a name from the settings, or a command line. */
  runtime?: string;
  /** The name of a command or flag that needs rho's own agent, because only there does every call pass the gates. */
  ownAgentFor?: string;
  /** The MCP server is a front end, so a front end supplies it. Without it another agent gets none of rho's tools. */
  serveTools?: AcpOptions["serveTools"];
  /** Text for the end of the system prompt. */
  systemAppend?: string;
  /** Files for the first prompt. */
  attach?: string[];
  unconfined?: boolean;
  /** How long `plugin_wait` waits by default. */
  waitSeconds?: number;
  /** Which kinds of the project's commands the agent runs during a prompt. The default is both. */
  hookKinds?: ("hook" | "validation")[];
  ask?: Ask;
  /** Receives every event, from before the first capability loads. */
  onEvent?(event: Event): void;
}
