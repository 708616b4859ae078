import type { Json } from "../base/json.ts";
import type { FileIndex } from "./modules/stored-files.ts";

/** The kinds of frame that the host process, a worker and a guest exchange. Frames hold only JSON text and bytes. */
export const Kind = {
  // Host to worker.
  /** json: Load. payload: the bundle. */
  load: 1,
  /** json: Run. payload: the input, as JSON text. */
  run: 2,
  /** id: the effect that this replies to. json: Reply. */
  reply: 3,
  /** The time has come for one of the guest's timers. */
  wake: 4,
  abort: 5,
  /** json: the key of an isolate to dispose of. */
  evict: 6,
  /** No job is waiting, so the worker has time to create a spare isolate. */
  prepare: 7,

  // Worker to host.
  ready: 10,
  /** id: chosen by the guest. json: an Effect. */
  effect: 11,
  /** Like `effect`, but the guest runs nothing until the reply comes. */
  blockingEffect: 12,
  /** id: an effect that is no longer wanted. It still gets a reply. */
  cancel: 13,
  /** json: Note. */
  note: 14,
  /** The guest has nothing to run. id: frames received in this job. json: ms until its next timer, or -1 for none. */
  idle: 15,
  /** json: End. payload: the output, as JSON text. id: 1 if the isolate was kept. */
  end: 16,
  /** json: the hash of a chunk of the build's files. The host answers with this kind, and the chunk as its payload. */
  chunk: 17,

  // Between a worker and its guest.
  /**
   * Turns the guest's event loop by one step. id: 1 if a timer or an immediate may run, and not only ticks. json: the
   * Rejection that the last step left, or "".
   */
  step: 20,
  /** The guest asks that its isolate isn't used again after this job. */
  retire: 21,
} as const;

/** A guest's answer to `step` if it ran something. Any other answer is the ms until its next timer, or -1 for none. */
export const RAN_CALLBACK = -2;

/** The message of the error that isolated-vm throws once it has interrupted a guest. */
export const TIMED_OUT = "Script execution timed out.";

/** What isolated-vm tells of a promise that was rejected with no handler. Only an error has a name and a stack. */
export type Rejection = { message: string; name?: string; stack?: string };

export const describeRejection = ({ message }: Rejection): string =>
  `A promise was rejected with no handler: ${message}`;

export type Payload = string | Uint8Array;

export interface Frame {
  kind: number;
  id: number;
  json: string;
  payload?: Payload;
  /** The worker interrupts the guest after this long, to get a stack trace. 0 means never. */
  interruptMs?: number;
}

export interface Load {
  key: string;
  memoryMb: number;
  cwd: string;
  files?: FileIndex;
  environment: Environment;
}

export type Job =
  | { type: "declare" }
  | { type: "validate"; schema: object }
  | { type: "tool"; name: string }
  | { type: "gate"; index: number }
  | { type: "event"; index: number };

/** A time zone and a locale, as `TZ` and `LC_ALL` would name them. */
export interface Region {
  /** Absent if the system's zone has no name. */
  timeZone?: string;
  locale: string;
}

/** A time that a job read from its clock, and how many times in a row it read that time. */
export type ClockReading = [time: number, count: number];
export const MAX_CLOCK_READINGS = 200;

/** The clock, the region and the randomness that a job sees. */
export interface Environment {
  /** Seeds `Math.random`. */
  seed: number;
  /** Where the clock starts, if not at the real time. Text with no offset is a time in the job's region. */
  now?: number | string;
  /** Defaults to the user's region. */
  region?: Region;
  /** For a replay: the times that the original call read. `Date.now()` returns these in turn, then runs on. */
  clock?: ClockReading[];
}

export interface Run {
  key: string;
  job: Job;
  environment: Environment;
}

/** An error of Node's shape: `code` is `denied`, `ENOENT` and so on. */
export interface EffectError {
  code: string;
  message: string;
  errno?: number;
  syscall?: string;
  path?: string;
  dest?: string;
  /** SQLite's number and words for the error. */
  errcode?: number;
  errstr?: string;
  /** The plugin lacks the permission, but `code` says ENOENT, since a package was probing for the file. */
  isRefusal?: boolean;
}

export type Reply = { value: Json } | { error: EffectError };

export type LogLevel = "debug" | "info" | "warn" | "error";
export type Note = { type: "log"; level: LogLevel; text: string } | { type: "progress"; text: string };

export interface End {
  /** `error` is a ToolError or a failed effect. `crash` is any other throw, or an exceeded limit. */
  status: "ok" | "error" | "crash";
  code?: string;
  message?: string;
  stack?: string;
  clock?: ClockReading[];
  /** When a timer that the job left unfired would be due. From then on, the isolate's state is not what Node's would be. */
  staleInMs?: number;
}

/** The read-only folder in which a plugin sees the files of its build. It exists only inside a guest. */
export const BUILD_ROOT = "/rho-build";

/** The name under which a bundle appears in stack traces. */
export const BUNDLE_FILE = "rho-plugin.js";

/** What `os.tmpdir()` returns in every call. It stands for a folder that is that call's own: see `TempFolder`. */
export const TEMP_ROOT = "/tmp/rho-private";
