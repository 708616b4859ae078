// What rho's own runtimes offer beyond the kernel's `Runtime`, which only takes prompts. All of it is optional for a
// runtime that an embedding program registers.
import { type Failure, type Result, RhoError, toFailure } from "../base/errors.ts";
import type { Ask, Context, PromptOptions, Runtime } from "../kernel/capability.ts";
import type { Attachment } from "./attachments/input.ts";
import type { ConsultResult, Question } from "./consult/question.ts";
import type { Author } from "./context/relayed.ts";
import type { PastStep } from "./sessions/past.ts";

export interface AgentPromptOptions extends PromptOptions {
  attachments?: readonly Attachment[];
  /** The model that wrote the prompt, if the user didn't. */
  from?: Author;
  /** With `from`, what the user adds after the other model's prompt. */
  instruction?: string;
  /** The model for this prompt alone. */
  model?: string;
}

export interface CompactionResult {
  tokensBefore: number;
  tokensAfter: number;
}

export interface SessionView {
  /** Null until a new session has its first prompt. */
  id: string | null;
  past: PastStep[];
}

/** What a person can do to a conversation. During a prompt, `useModel`, `compact` and `openSession` are `busy`. */
export interface ConversationControls {
  /** Adds text that the model reads at its next request. Returns false if no prompt is running. */
  steer(text: string): boolean;
  /** Like `steer`, but the model reads the text only when it would otherwise stop. */
  followUp(text: string): boolean;
  /** Names the outside agent that takes the next prompt, or `undefined` for rho's. Rejects if it isn't installed. */
  describeModel(): Promise<string | undefined>;
  /** Continues the conversation with another model, and returns that model's label. */
  useModel(model: string): Promise<string>;
  compact(signal: AbortSignal): Promise<CompactionResult>;
  /** Leaves this session for the one with that id, or for a new one. */
  openSession(id: string | undefined): Promise<void>;
  /** Returns the session that the next prompt goes to. */
  readSession(): Promise<SessionView>;
}

/** Asks another model a question, also while a prompt runs. */
export interface Consultant {
  consult(question: Question, signal: AbortSignal): Promise<ConsultResult>;
}

/** A sub-agent's task, as passed to a `TaskRunner`. */
export interface TaskJob {
  /** The sub-agent's id, which is also the name of `ctx`. */
  agent: string;
  ctx: Context;
  /** The task's description and prompt, which the `routes` setting is matched against. */
  subject: string;
  /** The full prompt for the sub-agent. */
  prompt: string;
  signal: AbortSignal;
  ask: Ask;
  allows(tool: string): boolean;
  /** Runs the task in rho's own sub-agent, with that model or else the agent's. */
  run(model?: string): Promise<Result>;
}

/** A runtime that can run a sub-agent's task, in a new conversation. */
export interface TaskRunner {
  /** Never rejects. */
  runTask(job: TaskJob, model?: string): Promise<Result>;
}

export interface AgentRuntime extends Runtime {
  prompt(text: string, options: AgentPromptOptions): Promise<Result>;
  /** The controls that the runtime supports. `getControls` fills in the rest. */
  controls: Partial<ConversationControls>;
}

/** Runs `work`, and turns whatever it throws into a failed result. An error with no code gets `fallbackCode`. */
export const catchAsResult = (fallbackCode: string, work: () => Promise<Result>): Promise<Result> =>
  Promise.try(work).catch((thrown): Result => ({ ok: false, error: toFailure(thrown, fallbackCode) }));

/** Drops a result's output, for an event that reports only how something ended. */
export const toOutcome = (result: Result): { ok: boolean; error?: Failure } => (result.ok ? { ok: true } : result);

export const isAgentRuntime = (runtime: Runtime): runtime is AgentRuntime => "controls" in runtime;

export const isTaskRunner = (runtime: Runtime): runtime is Runtime & TaskRunner => "runTask" in runtime;

export const findConsultant = (runtimes: Runtime[]): Consultant | undefined =>
  runtimes.find((runtime): runtime is Runtime & Consultant => "consult" in runtime);

/** Returns a runtime's controls. Those that it lacks do nothing, or reject with `no_runtime`. */
export function getControls(runtime: Runtime | undefined): ConversationControls {
  const refuse = (action: string) => async (): Promise<never> => {
    const problem = runtime ? `The runtime "${runtime.name}" can't ${action}.` : "There is no agent.";
    throw new RhoError("no_runtime", { problem });
  };
  return {
    steer: () => false,
    followUp: () => false,
    describeModel: async () => undefined,
    useModel: refuse("change its model"),
    compact: refuse("compact its conversation"),
    openSession: refuse("change its session"),
    readSession: async () => ({ id: null, past: [] }),
    ...(runtime && isAgentRuntime(runtime) && runtime.controls),
  };
}
