// The contract between code that changes a project's files and capabilities/checkpoints, which makes that undoable.
import type { Json } from "../base/json.ts";
import type { Call } from "../kernel/capability.ts";

/** The call that triggered a gate or a subscriber, and when it did. The call may have ended since. */
export interface SubjectCall {
  call: number;
  tool: string;
  input?: Json;
  time: number;
}

/** Work that is about to change the project's files. */
export interface FileWork {
  /** The work's name as a person sees it: a tool's name, or "a subscriber of notes". */
  by: string;
  /** The call that the work is part of, if any. */
  call?: Call;
  /** For a gate or a subscriber, the call that triggered it. One `rho undo` takes back the writes of both. */
  subject?: SubjectCall;
  /** The real paths that the work may change, including everything under them. By default it may change any path. */
  paths?: readonly string[];
  /** Earlier work that this work continues or undoes. Both share one checkpoint. */
  continues?: WorkStart;
}

/** Marks where some work began in the checkpoints' history. It is plain JSON, so another process can use it. */
export interface WorkStart {
  cause: { id: string; kind: "turn" | "call" | "undo"; by: string; time: number };
  lastChange: number;
}

/** What was at a path before some work changed it. `writeTo` makes a new file with the old bytes and mode. */
export type EarlierEntry =
  | { kind: "absent" }
  | { kind: "folder"; mode: number }
  | { kind: "symlink"; target: string }
  | { kind: "file"; writeTo(path: string): Promise<void> };

export interface CheckpointHandle extends AsyncDisposable {
  readonly start: WorkStart;
  /**
   * Returns the earlier contents, by real path, of what the work changed, whether it finished or was killed. A path is
   * left out if it has changed again since, or if no copy of it could be kept.
   */
  changedSince(start: WorkStart): Map<string, EarlierEntry>;
}

/**
 * Copies what the work may change, so that it can be undone. Await this before the first change, and dispose the result
 * after the last. It rejects if no copy can be kept, and the work must then not start.
 */
export type Checkpointer = (work: FileWork) => Promise<CheckpointHandle>;
