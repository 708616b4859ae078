import { isObject } from "../../base/json.ts";

export const TODO_STATUSES = ["pending", "in_progress", "done"] as const;
/** The `customType` of the session entries that hold the list. */
export const TODO_ENTRY = "rho.todo";

export interface Todo {
  text: string;
  status: (typeof TODO_STATUSES)[number];
}

const MARKS: Record<Todo["status"], string> = { pending: "[ ]", in_progress: "[~]", done: "[x]" };

export const formatTodos = (todos: readonly Todo[]): string =>
  todos.map(({ text, status }) => `${MARKS[status]} ${text}`).join("\n");

export const openTodos = (todos: readonly Todo[]): Todo[] => todos.filter(({ status }) => status !== "done");

export function parseTodos(untrusted: unknown): Todo[] {
  const isTodo = (item: unknown): item is Todo =>
    isObject(item) && typeof item.text === "string" && TODO_STATUSES.some((status) => status === item.status);
  return Array.isArray(untrusted) ? untrusted.filter(isTodo) : [];
}
