// Attachments as a caller passes them in, and their limits.
import { MB } from "../../base/bytes.ts";

/** A picture or a PDF, told apart by content. `name` is what the model and the person see. */
export type Attachment = { name?: string } & (
  | { /** Relative to the folder that rho was opened in. */ path: string }
  | { data: Uint8Array }
  | { /** Your own id for the file. The session keeps this, and never the bytes. */ ref: string }
);

/** Returns the bytes that a `ref` stands for. `signal` aborts when the agent is stopped, or rho gives up waiting. */
export type ResolveAttachment = (
  ref: string,
  call: { signal: AbortSignal; sessionId: string | undefined },
) => Uint8Array | Promise<Uint8Array>;

/** The limits for one request, which includes the attachments of earlier prompts. */
export const MAX_ATTACHED = { pages: 100, bytes: 20 * MB, files: 100 } as const;

export const RESOLVE_TIMEOUT_MS = 30_000;

/** Rounds up, so that a file just over a limit doesn't look as if it met it. */
export const formatMegabytes = (bytes: number): string => `${Math.ceil((bytes / MB) * 100) / 100} MB`;
