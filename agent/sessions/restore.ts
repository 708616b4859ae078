import type { Message, ToolCall } from "@earendil-works/pi-ai";
import { isObject } from "../../base/json.ts";
import { parseTodos, TODO_ENTRY, type Todo } from "../loop/todos.ts";
import { activeBranch, type Entry } from "./format.ts";
import { entryToMessage, resultMessage } from "./messages.ts";

/** A message, with the id of its entry in the session's file if it has one. */
export interface Item {
  id?: string;
  message: Message;
}

export interface RestoredSession {
  items: Item[];
  todos: Todo[];
  /** Error results for the calls that were still running when the file ended. They are not among `items`. */
  missing: Message[];
}

const INTERRUPTED = "cancelled: rho ended before this call did. It may have taken effect: check before you repeat it.";

/** Returns the latest compaction's summary, the entries that it kept, and those that came after it. */
function sinceCompaction(branch: Entry[]): Entry[] {
  const place = branch.findLastIndex(({ type, summary }) => type === "compaction" && typeof summary === "string");
  const compaction = branch[place];
  if (!compaction) return branch;
  const firstKept = branch.findIndex(({ id }) => id === compaction.firstKeptEntryId);
  const rest = branch.slice(firstKept < 0 ? place : Math.min(firstKept, place));
  return [compaction, ...rest.filter(({ type }) => type !== "compaction")];
}

function toItems(entries: Entry[]): Item[] {
  const edits = new Map(entries.filter(({ type }) => type === "context_edit").map((e) => [e.targetId, e.replacement]));
  return entries.flatMap((entry) => {
    const edit = edits.get(entry.id);
    const message = edit === null ? undefined : entryToMessage(entry, isObject(edit) ? edit : undefined);
    return message ? [{ id: entry.id, message }] : [];
  });
}

/** Adds missing results and drops stray ones, since providers require one result for each call, right after it. */
function pairCallsWithResults(given: Item[]): Pick<RestoredSession, "items" | "missing"> {
  const items: Item[] = [];
  let open: ToolCall[] = [];
  const missingResults = (): Message[] =>
    open.map((call) => resultMessage(call, [{ type: "text", text: INTERRUPTED }], true));
  for (const item of given) {
    const { message } = item;
    if (message.role === "toolResult") {
      const place = open.findIndex(({ id }) => id === message.toolCallId);
      if (place < 0) continue;
      open.splice(place, 1);
    } else {
      for (const result of missingResults()) items.push({ message: { ...result, timestamp: message.timestamp } });
      open = message.role === "assistant" ? message.content.filter((block) => block.type === "toolCall") : [];
    }
    items.push(item);
  }
  return { items, missing: missingResults() };
}

/** Rebuilds the conversation as it was at the last entry, in linear time. */
export function restore(entries: readonly Entry[]): RestoredSession {
  const branch = activeBranch(entries);
  const list = branch.findLast(({ type, customType }) => type === "custom" && customType === TODO_ENTRY)?.data;
  return {
    ...pairCallsWithResults(toItems(sinceCompaction(branch))),
    todos: parseTodos(isObject(list) ? list.items : undefined),
  };
}
