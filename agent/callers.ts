import type { Call, ToolInfo } from "../kernel/capability.ts";
import type { Result } from "../kernel/errors.ts";
import type { Todo } from "./todos.ts";

export interface Task {
  prompt: string;
  description: string;
  tools?: string[];
}

/** What a tool or a gate may know of the conversation that calls it. */
export interface Caller {
  readonly history: { todos: readonly Todo[] };
  /** The longest result that its model reads whole. */
  readonly maxResultChars: number;
  /** Throws if it may not call that tool. */
  admit(tool: string, call: Call): void;
  /** The tools that it may call, and that a search can find. */
  searchable(): ToolInfo[];
  delegate(task: Task, call: Call): Promise<Result>;
}

/** The loop makes a signal for each call, and the kernel hands that very signal on: so it names the caller. */
const callers = new WeakMap<AbortSignal, Caller>();

export const setCaller = (signal: AbortSignal, caller: Caller): void => void callers.set(signal, caller);

/** `undefined` for a call that a person, a program or a plugin made. */
export const callerOf = (call: Call): Caller | undefined => (call.parent ? undefined : callers.get(call.signal));
