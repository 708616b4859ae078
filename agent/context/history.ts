import type { AssistantMessage, Message, Usage } from "@earendil-works/pi-ai";
import { TODO_ENTRY, type Todo } from "../loop/todos.ts";
import type { OpenSession, SessionLog } from "../sessions/log.ts";
import { summaryText, userMessage } from "../sessions/messages.ts";
import { type Item, restore } from "../sessions/restore.ts";
import { getAuthor, RELAYED_ENTRY } from "./relayed.ts";

interface Compaction {
  summary: string;
  /** How many of the oldest messages the summary replaces. */
  replaces: number;
  tokensBefore: number;
  usage: Usage;
}

/** The messages that a model gets. Each change is also appended to the session, so resuming restores the same list. */
export class History {
  readonly sessionId: string | undefined;
  /** When the conversation began or, if it was resumed, when its last message was written. */
  readonly lastActiveAt: number;
  readonly #log: SessionLog | undefined;
  #items: Item[];
  #todos: readonly Todo[];

  constructor(session?: OpenSession) {
    const { items, todos, missing } = restore(session?.entries ?? []);
    this.sessionId = session?.log.id;
    this.lastActiveAt = items.at(-1)?.message.timestamp ?? Date.now();
    this.#log = session?.log;
    this.#items = items;
    this.#todos = todos;
    for (const result of missing) this.add(result);
  }

  get messages(): Message[] {
    return this.#items.map(({ message }) => message);
  }

  get todos(): readonly Todo[] {
    return this.#todos;
  }

  set todos(todos: readonly Todo[]) {
    this.#todos = todos;
    this.#log?.append("custom", { customType: TODO_ENTRY, data: { items: todos } });
  }

  add(message: Message): void {
    const from = getAuthor(message);
    const relayed = { customType: RELAYED_ENTRY, content: message.content, display: true, details: from };
    const id = from ? this.#log?.append("custom_message", relayed) : this.#log?.append("message", { message });
    this.#items.push({ id, message });
  }

  /** Adds a message from rho itself. The model gets it in the user's role, but the session stores it as rho's. */
  note(kind: string, text: string): void {
    const fields = { customType: `rho.${kind}`, content: text, display: false };
    this.#items.push({ id: this.#log?.append("custom_message", fields), message: userMessage(text) });
  }

  /** Writes an interrupted reply to the session, without ever sending it to the model. */
  record(broken: AssistantMessage): void {
    this.#log?.append("message", { message: broken });
  }

  /** Removes a message from later requests. The session keeps it, and gains an entry that cancels it. */
  forget(message: Message): void {
    const place = this.#items.findLastIndex((item) => item.message === message);
    const [item] = place < 0 ? [] : this.#items.splice(place, 1);
    if (item) this.#log?.append("context_edit", { targetId: item.id, replacement: null });
  }

  compact({ summary, replaces, tokensBefore, usage }: Compaction): void {
    const kept = this.#items.slice(replaces);
    const id = this.#log?.append("compaction", (own: string) => ({
      summary,
      firstKeptEntryId: kept[0]?.id ?? own,
      tokensBefore,
      usage,
    }));
    this.#items = [{ id, message: userMessage(summaryText(summary)) }, ...kept];
  }

  /** Retries any session writes that failed, and throws if they fail again. */
  flush(): void {
    this.#log?.flush();
  }
}
