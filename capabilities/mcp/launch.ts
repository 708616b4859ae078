// Apart from pipes.ts, because the library's types reach these, and the MCP SDK is not installed with rho.
import type { Readable } from "node:stream";
import type { ServerSettings } from "./settings.ts";

export interface Plumbing {
  input: Readable;
  onOutput(stream: "stdout" | "stderr", chunk: Uint8Array): void;
  /** Ends the program, and all that it started. */
  signal: AbortSignal;
}

/** Runs a server's program, and resolves to its status once it has ended. */
export type Launch = (settings: ServerSettings, plumbing: Plumbing) => Promise<number | string>;
