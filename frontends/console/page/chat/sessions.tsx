import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { SessionInfo } from "../../../../app/project/sessions.ts";
import { count } from "../../../../base/text.ts";
import type { Chat } from "../../api.ts";
import { api } from "../data/client.ts";
import { useAction, useApi, useDebounced } from "../data/hooks.ts";
import { Search } from "../ui/controls.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { Await, Badge, Callout, Problem, Timestamp, usePaged } from "../ui/parts.tsx";

function List(props: { sessions: SessionInfo[]; chat: Chat; onPick(id: string): void }): JSX.Element {
  const { sessions, chat, onPick } = props;
  const [shown, more] = usePaged(sessions, 30, "sessions");
  return (
    <div>
      {shown.map(({ id, title, updatedAt, messages, match }) => (
        <button key={id} type="button" class="quiet session" disabled={chat.running} onClick={() => onPick(id)}>
          <span class="grow">
            <b class="clip">{title || "Untitled"}</b>
            <span class="muted small clip">{match ?? count(messages, "message")}</span>
          </span>
          {id === chat.session && <Badge tone="accent">Open</Badge>}
          <Timestamp time={updatedAt} />
        </button>
      ))}
      {more}
    </div>
  );
}

export function Sessions({ chat, onClose }: { chat: Chat; onClose(): void }): JSX.Element {
  const [typed, setTyped] = useState("");
  const search = useDebounced(typed.trim()) || undefined;
  const loaded = useApi("GET /api/sessions", { search });
  const { error, run } = useAction();
  const open = (id: string): unknown =>
    id === chat.session ? onClose() : run(() => api("POST /api/session", { id }).then(onClose));
  return (
    <Dialog title="Sessions" onClose={onClose}>
      <Search label="Search what was said" value={typed} onChange={setTyped} />
      {chat.running && (
        <Callout tone="plain">The agent is at work. Stop it, or let it finish, to open another session.</Callout>
      )}
      <Problem error={error} />
      <Await loaded={loaded}>
        {({ sessions }) =>
          sessions.length > 0 ? (
            <List sessions={sessions} chat={chat} onPick={open} />
          ) : (
            <p class="muted">{search ? "No session has those words." : "Your first prompt starts a session."}</p>
          )
        }
      </Await>
    </Dialog>
  );
}
