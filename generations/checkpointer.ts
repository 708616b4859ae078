import type { Json } from "../base/json.ts";
import type { Call } from "../kernel/capability.ts";

/** The call that a gate or a subscriber was called about, and when. It may have ended since. */
export interface Subject {
  call: number;
  tool: string;
  input?: Json;
  time: number;
}

/** Work that is about to change the project's files. */
export interface FileWork {
  /** What a person would call it: a tool's name, or "a subscriber of notes". */
  by: string;
  /** The call that it is part of, if there is one. */
  call?: Call;
  /** The call that it reacts to. The two share a checkpoint. */
  subject?: Subject;
  /** The real paths that it may change, with all that is under them. Without a list, it may change any. */
  paths?: readonly string[];
  /** Earlier work that it goes on with, or takes back. The two share a checkpoint. */
  continues?: WorkStart;
}

/** The moment at which some work began. It can be stored, and used by another process. */
export interface WorkStart {
  cause: { id: string; kind: "turn" | "call" | "undo"; by: string; time: number };
  lastChange: number;
}

/** What was at a path before some work changed it. `writeTo` makes a new file with the old bytes and mode. */
export type Earlier =
  | { kind: "absent" }
  | { kind: "folder"; mode: number }
  | { kind: "symlink"; target: string }
  | { kind: "file"; writeTo(path: string): Promise<void> };

export interface Kept extends AsyncDisposable {
  readonly start: WorkStart;
  /**
   * By real path, what some work that has ended, or died, had found. It leaves out a path that has changed again since,
   * and one of which no copy could be kept.
   */
  changedSince(start: WorkStart): Map<string, Earlier>;
}

/**
 * Keeps what the work may change, so that it can be undone. Await it before the first change, and dispose the result
 * after the last. It rejects if no copy can be kept, and the work must then not start.
 */
export type Checkpointer = (work: FileWork) => Promise<Kept>;
