import type { AgentOptions } from "../../agent/options.ts";
import type { Checkpointer } from "../../generations/checkpointer.ts";
import type { Ask } from "../../kernel/capability.ts";
import type { Bounds } from "../../sandbox/effects/files/rules.ts";
import type { Place } from "./locate.ts";
import type { Spec } from "./settings.ts";

/** The agent to which rho's tools are served. */
export interface DrivenAgent {
  /** The caller that its calls have. */
  name: string;
  /** Reaches rho's own person. The agent is never asked. */
  ask: Ask;
  allows(tool: string): boolean;
  /** Aborts when its turn ends. Between turns it already has. */
  signal(): AbortSignal;
}

/** Serves the plugins and the authoring tools over MCP, on that Unix socket. */
export type ServeTools = (socket: string, agent: DrivenAgent) => Promise<AsyncDisposable>;

export interface AcpOptions extends Place {
  agents: Spec[];
  bounds: Bounds;
  pluginsFolder: string;
  /** Goes before a session's first prompt. */
  instructions: string;
  /** The only tools that it may use. */
  tools?: string[];
  /** Its commands need no person's word. */
  unconfined: boolean;
  ask: Ask;
  checkpoint: Checkpointer;
  serveTools?: ServeTools;
  attaching?: Pick<AgentOptions, "pdfReader" | "resolveAttachment" | "clock">;
  redact<T>(value: T): T;
  unfinishedSecretAt(text: string): number;
}
