import type { Call } from "../kernel/capability.ts";

/** Work that is about to change the project's files. */
export interface FileWork {
  /** What a person would call it: a tool's name, or "a subscriber of notes". */
  by: string;
  /** The call that it is part of, if there is one. */
  call?: Call;
  /** The real paths that it may change, with all that is under them. Without a list, it may change any. */
  paths?: readonly string[];
}

/**
 * Keeps what the work may change, so that it can be undone. Await it before the first change, and dispose the result
 * after the last. It rejects if no copy can be kept, and the work must then not start.
 */
export type Checkpointer = (work: FileWork) => Promise<AsyncDisposable>;
