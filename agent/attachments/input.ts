// Attachments as a caller passes them in, and their limits.
import { MB } from "../../base/bytes.ts";

/** A picture or a PDF. Its kind is judged by its content. `name` is what the model and the person see. */
export type Attachment = { name?: string } & (
  | { /** From the folder that rho was opened in. */ path: string }
  | { data: Uint8Array }
  | { /** Your own id for it. The session keeps this, and never the bytes. */ ref: string }
);

/** Gives the bytes that a `ref` stands for. `signal` aborts at a stop, and when rho has given up waiting. */
export type ResolveAttachment = (
  ref: string,
  call: { signal: AbortSignal; sessionId: string | undefined },
) => Uint8Array | Promise<Uint8Array>;

/** For one request, with all that earlier prompts attached. */
export const MAX_ATTACHED = { pages: 100, bytes: 20 * MB, files: 100 } as const;

export const RESOLVE_TIMEOUT_MS = 30_000;

/** Rounded up, so that a file just over a limit doesn't look as if it met it. */
export const formatMegabytes = (bytes: number): string => `${Math.ceil((bytes / MB) * 100) / 100} MB`;
