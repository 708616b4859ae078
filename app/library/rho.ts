// The library's public interface. docs/reference/library.md describes it.

import type { Static } from "typebox";
import type { ConsultResult, Question } from "../../agent/consult/question.ts";
import type { AgentPromptOptions } from "../../agent/runtime.ts";
import type { Result } from "../../base/errors.ts";
import type { ToolInfo } from "../../kernel/capability.ts";
import type { Checkpoint, UndoChoice, Undone, UndoPlan } from "../service/checkpoints.ts";
import type { History, Pruned, RollbackOptions, RollbackPlan, Status } from "../service/generations.ts";
import type {
  AddResult,
  LogLine,
  PluginDetails,
  Recordings,
  RestoreResult,
  TestResults,
  TrialResult,
} from "../service/plugins.ts";
import type {
  GenerationDiff,
  Policy,
  ProposeOptions,
  ProposeResult,
  RecordedInput,
  Rejected,
  Review,
} from "../service/proposals.ts";
import type { Secrets } from "../service/secrets.ts";
import type * as schemas from "./schemas.ts";

/** Each method returns what its command prints with `--json`, or rejects with an error that has a `code`. */
export interface Rho extends AsyncDisposable {
  /** Proposes what is in the plugins folder. Problems in a plugin are returned, not thrown. */
  propose(options?: ProposeOptions): Promise<ProposeResult>;
  review(): Promise<Review>;
  /** The whole input of a past call, by the `id` that a review gives it. */
  recordedInput(id: number): Promise<RecordedInput>;
  /** Given a whole review, it fails as `stale` if newer calls have made that review's replay worse. */
  approve(choice: Static<typeof schemas.APPROVE>): Promise<Status>;
  reject(choice?: Static<typeof schemas.REJECT>): Promise<Rejected>;
  /** Never rejects: a failed call is a result. */
  call(tool: string, input?: unknown, options?: { signal?: AbortSignal }): Promise<Result>;
  /** A plugin writes its own `parameters`. Don't validate with that schema: a `pattern` could hang your process. */
  tools(): Promise<{ tools: Omit<ToolInfo, "hints">[] }>;
  /** Runs the agent. All prompts share one conversation. Never rejects, and the output is the agent's last message. */
  prompt(text: string, options?: Omit<AgentPromptOptions, "model">): Promise<Result>;
  /** Asks another model, also while a prompt runs. Its cost counts in the session and the budget. */
  consult(question: Question & { signal?: AbortSignal }): Promise<ConsultResult>;
  status(): Promise<Status>;
  generations(): Promise<History>;
  diff(from: number, to: number): Promise<GenerationDiff>;
  /** What `rollback` would do. It changes nothing. */
  planRollback(options?: RollbackOptions): Promise<RollbackPlan>;
  rollback(options?: RollbackOptions): Promise<Status>;
  safeMode(on: boolean): Promise<Status>;
  /** Returns the project's saved approval policy, after setting it if one is given. */
  policy(policy?: Policy): Promise<{ policy: Policy }>;
  /** Prunes old builds, copies of storage and checkpoints. */
  gc(options?: Static<typeof schemas.GC>): Promise<Pruned>;
  /** Copies a plugin into the plugins folder, and proposes it. */
  add(source: string, options?: Static<typeof schemas.ADD>): Promise<AddResult>;
  /** Runs a tool as it is in the plugins folder. Only with `live` are its requests, secrets and programs real. */
  try(tool: string, input?: unknown, options?: Static<typeof schemas.TRY>): Promise<TrialResult>;
  /** Checks one plugin in the folder, or all of them, and runs their examples. */
  test(plugin?: string, options?: Static<typeof schemas.TEST>): Promise<TestResults>;
  /** A plugin's permissions, calls, failures, latency and last crash. */
  show(plugin: string): Promise<PluginDetails>;
  logs(plugin: string): Promise<{ logs: LogLine[] }>;
  disable(plugin: string): Promise<Status>;
  enable(plugin: string): Promise<Status>;
  /** Puts a plugin's source back in the folder, by default from the last generation that held it. */
  restore(plugin: string, generation?: number): Promise<RestoreResult>;
  /** Counts the calls that are recorded for replay, after turning recording on or off if `recording` is given. */
  records(options?: Static<typeof schemas.RECORDS>): Promise<Recordings>;
  /** Erases one plugin's recorded calls, or every plugin's. */
  clearRecords(plugin?: string): Promise<Recordings>;
  /** Lists the secrets' names. No method returns their values. */
  secrets(): Promise<Secrets>;
  setSecret(name: string, value: string): Promise<Secrets>;
  removeSecret(name: string): Promise<Secrets>;
  /** The points that the project's files can go back to, oldest first. */
  checkpoints(): Promise<{ checkpoints: Checkpoint[] }>;
  /** What `undo` would do, with a diff of each file. It changes nothing. */
  planUndo(choice?: Omit<UndoChoice, "digest">): Promise<UndoPlan>;
  undo(choice?: UndoChoice): Promise<Undone>;
  /** Cancels running calls, gives plugins' event subscribers time to finish, and leaves nothing running. */
  close(): Promise<void>;
}
