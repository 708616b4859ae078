// The events that this folder emits.
import { errorMessage, type Failure } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import type { Context } from "../kernel/capability.ts";
import type { Problem } from "../sandbox/compile/problem.ts";
import type { Cause } from "./lifecycle/state.ts";

export interface Crash {
  time: number;
  plugin: string;
  version: string;
  /** A tool's name, `gate` or `subscriber`. */
  in: string;
  error: Failure;
  /** The file in which the crash happened, relative to the project's root. */
  file?: string;
  line?: number;
  /** The text of that line. */
  source?: string;
  input: Json;
}

export interface RecheckResult {
  plugin: string;
  /** `postponed` means that the test could not run just now, and will be tried again. */
  result: "passed" | "rebuilt" | "paused" | "postponed";
  reason?: string;
}

interface Trial {
  by: "person" | "agent";
  plugin: string;
  sourceHash: string;
}

declare module "../kernel/events.ts" {
  interface Events {
    /** The plugins folder was read, and what had changed in it was built. */
    "folder.read": { built: string[]; problems: Problem[]; held: { plugin: string; why: string }[] };
    "proposal.made": { generation: number; digest: string; plugins: string[] };
    "proposal.rejected": { generation: number; digest: string; plugins: string[]; reason?: string };
    /** For an approval, `digest` is the one that was approved. */
    "generation.activated": Cause & { generation: number; digest?: string };
    /** A plugin's files were copied into the plugins folder. That approves nothing. */
    "plugin.added": { plugin: string; source: string };
    "plugin.crashed": Omit<Crash, "time">;
    /** A plugin crashed a third time on probation, but was not reverted, since no earlier build is better. */
    "plugin.kept": { plugin: string; version: string; reason: string };
    "plugin.paused": { plugin: string; reason: string };
    /** A build from another version of rho was tested under this one. */
    "plugin.rechecked": RecheckResult;
    "plugin.resumed": { plugin: string };
    "safe-mode.changed": { on: boolean; reason?: string };
    /** Recorded calls were erased: those of `plugin`, or every plugin's if it is absent. */
    "records.cleared": { plugin?: string };
    "policy.changed": { policy: string };
    "secret.changed": { name: string; set: boolean };
    /** `live` means that a person let the trial make real requests, run programs and call tools. */
    "trial.start": Trial & { tool: string; input: Json; live: boolean };
    /** `files` are those that a real call would have changed. */
    "trial.end": Trial & { tool: string; ok: boolean; error?: Failure; files: string[]; withheld: string[] };
    "trial.examples": Trial & { ok: boolean };
    /** A background task failed, and the work that it belonged to carried on. */
    "upkeep.failed": { task: string; message: string };
  }
}

export type Emitter = Pick<Context, "emit">;

export const reportFailure = (events: Emitter, task: string, error: unknown): undefined =>
  void events.emit("upkeep.failed", { task, message: errorMessage(error) });
