import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { clip } from "../../../../base/text.ts";
import type { ProjectStatus } from "../../api.ts";
import { Undo } from "../checkpoints/undo.tsx";
import { api } from "../data/client.ts";
import { useAction } from "../data/hooks.ts";
import { conversation, chat as liveChat } from "../data/live.ts";
import { linkTo } from "../data/route.ts";
import { useStore } from "../data/store.ts";
import { Questions } from "../notices.tsx";
import { reflows } from "../parsing/queue.ts";
import { Icon } from "../ui/icon.tsx";
import { Callout, Empty, Head, Loading, Message, Problem, usePaged } from "../ui/parts.tsx";
import { Composer } from "./composer.tsx";
import { Items } from "./items.tsx";
import { Sessions } from "./sessions.tsx";

/** A reader who is within this of the end is following it. */
const NEAR_PX = 80;

/** Keeps the end in sight as the page grows, unless the reader has scrolled up or has just opened something. */
function useFollowing(epoch: number, isRunning: boolean): void {
  const following = useRef(true);
  const { items } = useStore(conversation);
  useStore(reflows);
  const prompts = items.findLast(({ kind }) => kind === "user")?.id;
  useLayoutEffect(() => {
    let last = scrollY;
    const note = (): void => {
      const isNear = document.documentElement.scrollHeight - scrollY - innerHeight < NEAR_PX;
      if (isNear || scrollY < last) following.current = isNear;
      last = scrollY;
    };
    addEventListener("scroll", note);
    return () => removeEventListener("scroll", note);
  }, []);
  useLayoutEffect(() => {
    following.current = true;
  }, [epoch, prompts]);
  useLayoutEffect(() => {
    following.current ||= isRunning; // A compaction starts with no prompt.
  }, [isRunning]);
  useLayoutEffect(() => {
    requestAnimationFrame(() => following.current && scrollTo(0, document.documentElement.scrollHeight));
  });
}

export function ChatPage({ status: { proposal, project } }: { status: ProjectStatus }): JSX.Element {
  const chat = useStore(liveChat);
  const { epoch, items } = useStore(conversation);
  const [isPicking, setPicking] = useState(false);
  const [undoing, setUndoing] = useState<{ checkpoint?: number }>();
  const [newest, more] = usePaged(items.toReversed(), 100, "earlier steps");
  const { error, run } = useAction();
  useFollowing(epoch, chat?.running ?? false);
  if (!chat) return <Loading />;
  const { running, modelProblem } = chat;
  const review = (
    <a class="button primary" href={linkTo("review")}>
      Review
    </a>
  );
  return (
    <div class="page chat">
      <Head title="Chat">
        <button type="button" onClick={() => setUndoing({})}>
          <Icon name="undo" />
          Undo…
        </button>
        <button type="button" onClick={() => setPicking(true)}>
          <Icon name="audit" />
          Sessions
        </button>
        <button
          type="button"
          disabled={running || items.length === 0}
          onClick={() => run(() => api("POST /api/session", {}))}
        >
          <Icon name="plus" />
          New
        </button>
      </Head>
      <section class="thread" aria-label="Conversation">
        {more}
        <Items key={epoch} items={newest.toReversed()} />
        {items.length === 0 && (
          <Empty icon="chat" title={`What should happen in ${project.name}?`}>
            The agent reads, edits and runs things here. It can also write itself a tool or a screen, which waits for
            your review.
          </Empty>
        )}
        {running && (
          <p class="row muted" role="status">
            <i class="spinner" />
            Working…
          </p>
        )}
        {!running &&
          chat.error &&
          (chat.error.code === "cancelled" ? <p class="notice muted">Stopped.</p> : <Problem error={chat.error} />)}
      </section>
      <div class="dock">
        <Problem error={error} />
        {modelProblem && (
          <Callout tone="warn">
            <Message text={modelProblem} />
          </Callout>
        )}
        {proposal && (
          <Callout tone="accent" role="status" action={review}>
            <b>A proposal waits:</b> {clip(proposal.plugins.join(", "), 120)}
          </Callout>
        )}
        <Questions />
        <Composer chat={chat} onUndo={(checkpoint) => setUndoing({ checkpoint })} />
      </div>
      {undoing && <Undo {...undoing} onClose={() => setUndoing(undefined)} />}
      {isPicking && <Sessions chat={chat} onClose={() => setPicking(false)} />}
    </div>
  );
}
