// The options that open rho. A front end imports this file before it opens rho, so it loads nothing heavy.
import type { ResolveAttachment } from "../agent/attachments/input.ts";
import type { CredentialStore } from "../agent/models/credentials.ts";
import type { LoopOptions, ModelOptions } from "../agent/options.ts";
import type { AcpOptions } from "../capabilities/acp/options.ts";
import type { Policy } from "../generations/lifecycle/policy.ts";
import type { Ask, Capability } from "../kernel/capability.ts";
import type { Event } from "../kernel/events.ts";

export { THINKING_LEVELS } from "../agent/options.ts";

export interface RhoOptions {
  /** A folder in the project. The default is the working directory. */
  cwd?: string;
  /** Where state is kept. The default is `RHO_HOME`, or else `~/.rho`. */
  home?: string;
  /** The plugins folder, if it is not the project's `.rho/plugins`. */
  plugins?: string;
  /** Built-in ones by name and your own, in the order in which they load. With no name, yours join the usual ones. */
  capabilities?: readonly (string | Capability)[];
  /** Proposes whatever is saved in the plugins folder. */
  watch?: boolean;
  /** Takes the place of the project's standing policy, for what this rho proposes. */
  approve?: Policy;
  /** Safe mode, for this rho alone. */
  safe?: boolean;
  /** Keeps model keys and sign-ins, in place of the file in `home`. */
  credentials?: CredentialStore;
  /** Needed for `prompt`, even if it is empty. Each field is the flag of that name. The project's settings are read. */
  agent?: {
    model?: string;
    baseUrl?: string;
    budgetTokens?: number;
    budgetUsd?: number;
    resume?: string;
    /** Gives the bytes of an attachment that has a `ref`, before each model call that sends it. */
    resolveAttachment?: ResolveAttachment;
  };
}

/** What rho's own front ends can set, beyond what any program can. */
export interface ServiceOptions
  extends Omit<RhoOptions, "agent">,
    NonNullable<RhoOptions["agent"]>,
    LoopOptions,
    Omit<ModelOptions, "env" | "standsIn" | "modelsFile" | "unfinishedSecretAt"> {
  dailyTokens?: number;
  /** `Infinity` lifts the default. */
  dailyUsd?: number;
  /** The agent will run, so the project's settings, skills and slash commands are read. */
  agent?: boolean;
  /** rho, claude, codex, pi, a name from the settings, or a command line. */
  runtime?: string;
  /** Names work whose promises hold only if every call passes the gates, and so only with rho's own agent. */
  ownAgentFor?: string;
  /** The MCP server is a front end, so a front end supplies it. Without it another agent gets none of rho's tools. */
  serveTools?: AcpOptions["serveTools"];
  /** Goes at the end of the system prompt. */
  systemAppend?: string;
  /** Files for the first prompt. */
  attach?: string[];
  unconfined?: boolean;
  /** How long `plugin_wait` waits by default. */
  waitSeconds?: number;
  /** The kinds of the project's commands that the agent runs by itself in a prompt. The default is both. */
  hookKinds?: ("hook" | "validation")[];
  ask?: Ask;
  /** Receives every event, from before the first capability loads. */
  onEvent?(event: Event): void;
}
