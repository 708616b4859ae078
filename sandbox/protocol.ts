import type { Json } from "../base/json.ts";

/** What host, worker and guest say to each other. Only JSON text and bytes cross. */
export const Kind = {
  // Host to worker.
  /** json: Load. payload: the bundle. */
  load: 1,
  /** json: Run. payload: the input, as JSON text. */
  run: 2,
  /** id: the effect's. json: Reply. */
  reply: 3,
  /** A timer is due. */
  wake: 4,
  abort: 5,
  /** json: the key of an isolate to dispose of. */
  evict: 6,
  /** Nothing is waiting, so there is time to make the next isolate. */
  prepare: 7,

  // Worker to host.
  ready: 10,
  /** id: chosen by the guest. json: an Effect. */
  effect: 11,
  /** The same, and the guest runs nothing until the reply comes. */
  blockingEffect: 12,
  /** id: an effect that is no longer wanted. It still gets a reply. */
  cancel: 13,
  /** json: Note. */
  note: 14,
  /** The guest waits. id: how many frames it has been given in this job. json: ms until its next timer, or -1. */
  idle: 15,
  /** json: End. payload: the output, as JSON text. id: 1 if the isolate was kept. */
  end: 16,
} as const;

export type Payload = string | Uint8Array;

export interface Frame {
  kind: number;
  id: number;
  json: string;
  payload?: Payload;
  /** From the host: when the worker interrupts the guest by itself, to tell where it was. With 0 it never does. */
  remainingMs?: number;
}

export interface Load {
  key: string;
  memoryMb: number;
  cwd: string;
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

/** The clock, the region and the randomness that a job sees. */
export interface Environment {
  /** Seeds `Math.random`. */
  seed: number;
  /** Where the clock starts, if not at the real time. Text with no offset is a time in the job's region. */
  now?: number | string;
  /** The default is the sandbox's own. */
  region?: Region;
  /** Readings to give first, each as [time, how many times in a row]. */
  clock?: [number, number][];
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
}

export type Reply = { value: Json } | { error: EffectError };

export type LogLevel = "debug" | "info" | "warn" | "error";
export type Note = { type: "log"; level: LogLevel; text: string } | { type: "progress"; text: string };

export interface End {
  /** `error` is a ToolError or an error that the broker raised; `crash` is any other throw, or a limit passed. */
  status: "ok" | "error" | "crash";
  code?: string;
  message?: string;
  stack?: string;
  clock?: [number, number][];
}

/** The name under which a bundle appears in stack traces. */
export const BUNDLE_FILE = "rho-plugin.js";
