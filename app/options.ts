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
  /** Whether the agent will run. Only then are RHO.md, skills and slash commands read at start. */
  agent?: boolean;
  /** The agent to run: rho, claude, codex, pi, a name under `runtimes` in the settings, or a command line. */
  runtime?: string;
  /** Names a feature, such as "Plan mode", that refuses `runtime` because other agents' calls can bypass the gates. */
  ownAgentFor?: string;
  /** Serves rho's tools to the `runtime` agent over MCP. It is passed in because app/ can't import the MCP server. */
  serveTools?: AcpOptions["serveTools"];
  systemAppend?: string;
  /** Files for the first prompt. */
  attach?: string[];
  unconfined?: boolean;
  /** How long `plugin_wait` waits by default. */
  waitSeconds?: number;
  /** Which of RHO.md's `post_tools_hooks` ("hook") and `validation_commands` run in a prompt. The default is both. */
  hookKinds?: ("hook" | "validation")[];
  ask?: Ask;
  /** Receives every event, from before the first capability loads. */
  onEvent?(event: Event): void;
}
