import type { AgentOptions } from "../../agent/options.ts";
import type { Checkpointer } from "../../generations/checkpointer.ts";
import type { Ask } from "../../kernel/capability.ts";
import type { Bounds } from "../../sandbox/effects/files/rules.ts";
import type { LaunchContext } from "./locate.ts";
import type { AgentSpec } from "./settings.ts";

/** The agent that rho drives, as the origin of its tool calls. */
export interface DrivenAgent {
  name: string;
  ask: Ask;
  allows(tool: string): boolean;
  /** Returns a signal that aborts when the agent's turn ends. Between turns it is already aborted. */
  signal(): AbortSignal;
}

export interface AcpOptions extends LaunchContext {
  agents: AgentSpec[];
  bounds: Bounds;
  pluginsFolder: string;
  /** Text that is sent ahead of a session's first prompt. */
  instructions: string;
  /** The only tools that the agent may use. */
  tools?: string[];
  /** The agent's commands may run without a person's approval. */
  unconfined: boolean;
  ask: Ask;
  checkpoint: Checkpointer;
  /** Serves the plugins and the authoring tools over MCP, on that Unix socket. */
  serveTools?: (socket: string, agent: DrivenAgent) => Promise<AsyncDisposable>;
  attaching?: Pick<AgentOptions, "pdfReader" | "resolveAttachment" | "clock">;
}
