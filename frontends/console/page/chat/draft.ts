// The text in the chat's box, and the ways in which words that were sent come back to it.
import type { Chat } from "../../api.ts";
import { api, locked } from "../data/client.ts";
import { keptStore } from "../data/kept.ts";
import { chat } from "../data/live.ts";
import type { Store } from "../data/store.ts";

export const draftStore = (): Store<string> => keptStore("draft", "");

/** Before what has been typed since. */
function putBack(texts: string[]): void {
  const draft = draftStore();
  draft.set([...texts, draft.value].filter(Boolean).join("\n\n"));
}

let isSending = false;

/** Empties the box for as long as `send` runs, and for good if it succeeds. */
export async function sendDraft(send: (text: string) => Promise<void>): Promise<void> {
  const [draft, sending] = [draftStore(), keptStore("sending", "")];
  const text = draft.value;
  isSending = true;
  sending.set(text);
  draft.set("");
  try {
    await send(text.trim());
  } catch (failure) {
    putBack([text]);
    throw failure;
  } finally {
    sending.set("");
    isSending = false;
  }
}

/** Puts in the box what the agent never read, and what was still on its way when the page was reloaded. */
export function takeBack(unread: Chat["unread"]): void {
  const [sending, taken] = [keptStore("sending", ""), keptStore<string[]>("taken", [])];
  if (sending.value && !isSending) {
    putBack([sending.value]);
    sending.set("");
  }
  if (unread.length === 0) return;
  const ids = unread.map(({ id }) => id);
  putBack(unread.filter(({ id }) => !taken.value.includes(id)).map(({ text }) => text));
  taken.set(ids);
  // rho forgets them only once this tab has them. If this request fails, `taken` keeps them from coming twice.
  api("POST /api/unread/clear", { ids }).catch(() => undefined);
}

/** A token that stops working means that rho was started anew, and its queue is gone. */
export function takeBackQueueOnRestart(): void {
  locked.subscribe(() => {
    const before = chat.value;
    if (!locked.value || !before?.queued.length) return;
    putBack(before.queued);
    chat.set({ ...before, queued: [] });
  });
}
