// Stores for what the server pushes to every page: the project's status and the conversation.
import { type Item, Transcript } from "../../../shared/transcript.ts";
import type { Chat, Messages, ProjectStatus } from "../../api.ts";
import { listen, signIn } from "./client.ts";
import type { Credentials } from "./route.ts";
import { Store, throttle } from "./store.ts";
import { announceEvent, announceStatusChange } from "./toasts.ts";

const DRAW_MS = 40;
const ACTIVITY = ["tool.end", "model.end", "checkpoint.restored"];

export const connection = new Store<"connecting" | "live" | "lost">("connecting");
export const status = new Store<ProjectStatus | undefined>(undefined);
export const chat = new Store<Chat | undefined>(undefined);
/** Items are mutated in place. `epoch` rises when the whole list is replaced, because item ids then restart. */
export const conversation = new Store<{ epoch: number; items: Item[] }>({ epoch: 0, items: [] });
/** Counts the calls, model requests and undos that have ended, so that pages know when to refresh. */
export const activity = new Store(0);

let listening: AbortController | undefined;

export async function connect(entry: Credentials): Promise<void> {
  listening?.abort();
  listening = new AbortController();
  const { signal } = listening;
  if (!(await signIn(entry))) return;
  let transcript = new Transcript();
  const draw = throttle(DRAW_MS, () => conversation.set(conversation.value));
  const setStatus = (now: ProjectStatus): void => {
    const before = status.value;
    status.set(now);
    if (before) void announceStatusChange(before, now);
  };
  await listen<Messages>("/api/events", {}, signal, {
    lost: () => connection.set("lost"),
    on: {
      hello(hello) {
        transcript = new Transcript(hello.items);
        conversation.set({ epoch: conversation.value.epoch + 1, items: transcript.items });
        chat.set(hello.chat);
        setStatus(hello.status);
        connection.set("live");
      },
      status: setStatus,
      chat: (now) => chat.set(now),
      event(event) {
        transcript.apply(event);
        announceEvent(event);
        if (ACTIVITY.includes(event.type)) activity.set(activity.value + 1);
        draw();
      },
    },
  });
}
