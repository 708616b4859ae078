// Holds the text in the chat's message box, and restores messages that were sent but never reached the agent.
import type { Chat } from "../../api.ts";
import { api, isTokenRefused } from "../data/client.ts";
import { getDraftStore } from "../data/drafts.ts";
import { chat } from "../data/live.ts";
import type { Store } from "../data/store.ts";

export const getMessageDraft = (): Store<string> => getDraftStore("draft", "");

/** Puts `texts` back in the box, ahead of whatever has been typed since. */
function prependToDraft(texts: string[]): void {
  const draft = getMessageDraft();
  draft.set([...texts, draft.value].filter(Boolean).join("\n\n"));
}

let isSending = false;

/** Empties the box and sends its text. If sending fails, the text is put back. */
export async function sendDraft(send: (text: string) => Promise<void>): Promise<void> {
  const [draft, sending] = [getMessageDraft(), getDraftStore("sending", "")];
  const text = draft.value;
  isSending = true;
  sending.set(text);
  draft.set("");
  try {
    await send(text.trim());
  } catch (failure) {
    prependToDraft([text]);
    throw failure;
  } finally {
    sending.set("");
    isSending = false;
  }
}

/** Restores the messages that the agent never read, and one that was being sent when the page was reloaded. */
export function restoreUnread(unread: Chat["unread"]): void {
  const [sending, taken] = [getDraftStore("sending", ""), getDraftStore<string[]>("taken", [])];
  if (sending.value && !isSending) {
    prependToDraft([sending.value]);
    sending.set("");
  }
  if (unread.length === 0) return;
  const ids = unread.map(({ id }) => id);
  prependToDraft(unread.filter(({ id }) => !taken.value.includes(id)).map(({ text }) => text));
  taken.set(ids);
  // If this request fails, the server sends the messages again, and `taken` stops them from being restored twice.
  api("POST /api/unread/clear", { ids }).catch(() => undefined);
}

/** Moves queued messages back into the message box if the token is refused, as rho has then restarted and lost them. */
export function restoreQueueOnRestart(): void {
  isTokenRefused.subscribe(() => {
    const before = chat.value;
    if (!isTokenRefused.value || !before?.queued.length) return;
    prependToDraft(before.queued);
    chat.set({ ...before, queued: [] });
  });
}
