// Keep the MCP SDK out of this file: rho's published types import it, and the SDK isn't installed with rho.
import type { Readable } from "node:stream";
import type { ServerSettings } from "./settings.ts";

export interface ProgramIo {
  input: Readable;
  onOutput(stream: "stdout" | "stderr", chunk: Uint8Array): void;
  /** Aborting it kills the program, and all that the program started. */
  signal: AbortSignal;
}

/** Runs a server's program, and resolves to its exit status once it has ended. */
export type Launch = (settings: ServerSettings, io: ProgramIo) => Promise<number | string>;

/** One configured server. */
export interface Source {
  name: string;
  settings: ServerSettings;
  /** Set for a project's server. Says whether a person has accepted it, and asks if need be. */
  isAccepted?(signal: AbortSignal): Promise<boolean>;
  /** Set for a project's server, to run its program confined. */
  launch?: Launch;
}

export interface McpOptions {
  /** Lists the user's servers before the project's, so that the user's win when names collide. */
  sources(): Source[] | Promise<Source[]>;
  /** The only tools that the agent may use, if it is limited to some. */
  wanted?: string[];
  root: string;
  env: NodeJS.ProcessEnv;
}
