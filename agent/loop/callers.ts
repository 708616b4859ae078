// Lets a tool reach the conversation that called it, through the call's origin.
import { denied, type Result } from "../../base/errors.ts";
import type { Call, Context } from "../../kernel/capability.ts";
import type { Origin } from "../../kernel/origin.ts";
import type { ConsultResult, Question } from "../consult/question.ts";
import type { UsageTotal } from "../models/usage-total.ts";
import type { Todo } from "./todos.ts";

export interface Task {
  prompt: string;
  description: string;
  tools?: string[];
}

/** What a tool or a gate may know of the conversation that calls it. */
export interface Caller {
  /** The context through which the conversation makes its own calls. */
  readonly ctx: Context;
  readonly history: {
    todos: readonly Todo[];
    readonly sessionId: string | undefined;
    /** When the conversation began or, if it was resumed, when its last message was written. */
    readonly lastActiveAt: number;
  };
  /** Results longer than this are shortened before the model gets them. */
  readonly maxResultChars: number;
  /** Searches the tools that the conversation may call, and returns text for its model. */
  searchTools(query: string): string;
  delegate(task: Task, call: Call): Promise<Result>;
  consult(question: Question, call: Call): Promise<ConsultResult>;
  /** Records in the session what a tool spent on a model. */
  spent(kind: string, spent: UsageTotal): void;
}

/** The origin of the calls that rho's own agent, a sub-agent or a consulted model makes. */
export class AgentOrigin implements Origin {
  readonly kind = "agent";
  readonly name: string;
  readonly allows: (tool: string) => boolean;
  readonly conversation: Caller;

  /** `id` is undefined for the main agent. */
  constructor(id: string | undefined, allows: (tool: string) => boolean, conversation: Caller) {
    this.name = id ?? "rho";
    this.allows = allows;
    this.conversation = conversation;
  }
}

/** Returns the conversation that made a call, or `undefined` if a person, program, MCP client or plugin made it. */
export const findCaller = ({ origin }: Call): Caller | undefined =>
  origin instanceof AgentOrigin ? origin.conversation : undefined;

/** Like `findCaller`, for a tool that is of no use outside a conversation. */
export function requireCaller(call: Call, tool: string, remedy = "Give `rho` a prompt."): Caller {
  const caller = findCaller(call);
  if (caller) return caller;
  throw denied(`${tool} is part of a conversation, so only rho's own agent can call it.`, remedy);
}
