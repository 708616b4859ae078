import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { clip } from "../../../../base/text.ts";
import type { ProjectStatus } from "../../api.ts";
import { Undo } from "../checkpoints/undo.tsx";
import { api } from "../data/client.ts";
import { useAction } from "../data/hooks.ts";
import { conversation, chat as liveChat } from "../data/live.ts";
import { useStore } from "../data/store.ts";
import { Questions } from "../notices.tsx";
import { reflows } from "../parsing/queue.ts";
import { Button, LinkButton } from "../ui/controls.tsx";
import { Callout, Empty, Head, Loading, Problem, usePaged, Warning } from "../ui/parts.tsx";
import { Composer } from "./composer.tsx";
import { Items } from "./items.tsx";
import { Sessions } from "./sessions.tsx";

/** The page scrolls with new content while the reader is within this distance of its end. */
const NEAR_PX = 80;

/** Scrolls to the end as the conversation grows, unless the reader has scrolled up. A new prompt resumes scrolling. */
function useAutoScroll(epoch: number, isRunning: boolean): void {
  const following = useRef(true);
  const { items } = useStore(conversation);
  useStore(reflows);
  const lastPromptId = items.findLast(({ kind }) => kind === "user")?.id;
  useLayoutEffect(() => {
    let last = scrollY;
    const onScroll = (): void => {
      const isNear = document.documentElement.scrollHeight - scrollY - innerHeight < NEAR_PX;
      if (isNear || scrollY < last) following.current = isNear;
      last = scrollY;
    };
    addEventListener("scroll", onScroll);
    return () => removeEventListener("scroll", onScroll);
  }, []);
  useLayoutEffect(() => {
    following.current = true;
  }, [epoch, lastPromptId]);
  useLayoutEffect(() => {
    following.current ||= isRunning; // Also resumes for /compact, which adds no prompt.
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
  useAutoScroll(epoch, chat?.running ?? false);
  if (!chat) return <Loading />;
  const { running, modelProblem } = chat;
  const review = <LinkButton page="review" label="Review" primary />;
  return (
    <div class="page chat">
      <Head title="Chat">
        <Button icon="undo" label="Undo…" onClick={() => setUndoing({})} />
        <Button icon="audit" label="Sessions" onClick={() => setPicking(true)} />
        <Button
          icon="plus"
          label="New"
          disabled={running || items.length === 0}
          onClick={() => run(() => api("POST /api/session", {}))}
        />
      </Head>
      <section class="thread stack" aria-label="Conversation">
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
      <div class="dock stack">
        <Problem error={error} />
        {modelProblem && <Warning text={modelProblem} />}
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
