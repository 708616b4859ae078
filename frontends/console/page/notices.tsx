// What a person should notice from any page.
import type { JSX } from "preact";
import type { ProjectStatus, Question } from "../api.ts";
import { api } from "./data/client.ts";
import { useAction, useSteady } from "./data/hooks.ts";
import { useKept } from "./data/kept.ts";
import { chat, link } from "./data/live.ts";
import { dismiss, news } from "./data/news.ts";
import { useStore } from "./data/store.ts";
import { Icon } from "./ui/icon.tsx";
import { Callout, ICONS, Message, Problem, Scroll } from "./ui/parts.tsx";

function EmptyNotice({ text }: { text: string }): JSX.Element | null {
  const dismissed = useKept("dismissed notice", "");
  const close = (
    <button type="button" onClick={() => dismissed.set(text)}>
      Dismiss
    </button>
  );
  return dismissed.value === text ? null : (
    <Callout tone="warn" role="status" action={close}>
      <Message text={text} />
    </Callout>
  );
}

export function Banners({ status }: { status: ProjectStatus }): JSX.Element {
  const { safeMode, safeModeReason = "", notice } = status;
  const { busy, error, run } = useAction();
  const disabled = !useSteady() || busy;
  const turnOff = (
    <button type="button" disabled={disabled} onClick={() => run(() => api("POST /api/safe-mode", { on: false }))}>
      Turn safe mode off
    </button>
  );
  return (
    <>
      {useStore(link) === "lost" && (
        <Callout tone="bad" role="alert">
          <b>Disconnected from rho.</b> This page may be out of date, and keeps trying. If <code>rho console</code> has
          stopped, start it and open its new address.
        </Callout>
      )}
      {notice && <EmptyNotice text={notice} />}
      {safeMode && (
        <Callout tone="warn" role="status" action={turnOff}>
          <b>Safe mode is on, so no plugin runs.</b> <Message text={safeModeReason} />
        </Callout>
      )}
      {safeMode && <Problem error={error} />}
    </>
  );
}

function Asked({ question: { id, text }, waiting }: { question: Question; waiting: number }): JSX.Element {
  const { busy, error, run } = useAction();
  const disabled = !useSteady() || busy;
  const answer = (yes: boolean) => () => run(() => api("POST /api/answer", { id, yes }));
  const buttons = (
    <div class="actions">
      <button type="button" disabled={disabled} onClick={answer(false)}>
        No
      </button>
      <button type="button" class="primary" disabled={disabled} onClick={answer(true)}>
        Yes
      </button>
    </div>
  );
  return (
    <Callout tone="accent" role="alert" action={buttons}>
      <b>A call waits for your answer{waiting > 1 && ` (1 of ${waiting})`}</b>
      <Scroll label="The question">
        <p class="lines">{text}</p>
      </Scroll>
      <Problem error={error} />
    </Callout>
  );
}

/** One at a time, so that an answer never slides under the pointer. */
export function Questions(): JSX.Element | null {
  const { questions = [] } = useStore(chat) ?? {};
  const [first] = questions;
  return first ? <Asked key={first.id} question={first} waiting={questions.length} /> : null;
}

export const Toasts = (): JSX.Element => (
  <div class="toasts" role="log" aria-label="News">
    {useStore(news).map(({ topic, tone, title, text, link: to }) => (
      <div key={topic} class={`toast ${tone}`}>
        <Icon name={ICONS[tone]} />
        <b>{title}</b>
        <button type="button" class="quiet square" aria-label="Dismiss" onClick={() => dismiss(topic)}>
          <Icon name="close" />
        </button>
        {text && <p class="muted">{text}</p>}
        {to && (
          <a href={to.href} onClick={() => dismiss(topic)}>
            {to.label}
          </a>
        )}
      </div>
    ))}
  </div>
);
