// The banners, questions and toasts that appear on every page.
import type { JSX } from "preact";
import type { ProjectStatus, Question } from "../api.ts";
import { api } from "./data/client.ts";
import { useDraftStore } from "./data/drafts.ts";
import { useAction, useSteady } from "./data/hooks.ts";
import { chat, connection } from "./data/live.ts";
import { useStore } from "./data/store.ts";
import { dismiss, toasts } from "./data/toasts.ts";
import { Button } from "./ui/controls.tsx";
import { Icon } from "./ui/icon.tsx";
import { Callout, ICONS, Message, Problem, Scroll, Warning } from "./ui/parts.tsx";

function EmptyNotice({ text }: { text: string }): JSX.Element | null {
  const dismissed = useDraftStore("dismissed notice", "");
  const close = <Button label="Dismiss" onClick={() => dismissed.set(text)} />;
  return dismissed.value === text ? null : <Warning text={text} role="status" action={close} />;
}

export function Banners({ status }: { status: ProjectStatus }): JSX.Element {
  const { safeMode, safeModeReason = "", notice } = status;
  const { busy, error, run } = useAction();
  const disabled = !useSteady() || busy;
  const turnOff = (
    <Button
      label="Turn safe mode off"
      disabled={disabled}
      onClick={() => run(() => api("POST /api/safe-mode", { on: false }))}
    />
  );
  return (
    <>
      {useStore(connection) === "lost" && (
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

function QuestionBanner({ question: { id, text }, waiting }: { question: Question; waiting: number }): JSX.Element {
  const { busy, error, run } = useAction();
  const disabled = !useSteady() || busy;
  const answer = (yes: boolean) => () => run(() => api("POST /api/answer", { id, yes }));
  const buttons = (
    <div class="actions">
      <Button label="No" disabled={disabled} onClick={answer(false)} />
      <Button label="Yes" class="primary" disabled={disabled} onClick={answer(true)} />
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

/** Shows one question at a time, so that buttons don't move during a click. */
export function Questions(): JSX.Element | null {
  const { questions = [] } = useStore(chat) ?? {};
  const [first] = questions;
  return first ? <QuestionBanner key={first.id} question={first} waiting={questions.length} /> : null;
}

export const Toasts = (): JSX.Element => (
  <div class="toasts" role="log" aria-label="News">
    {useStore(toasts).map(({ topic, tone, title, text, link: to }) => (
      <div key={topic} class={`toast ${tone}`}>
        <Icon name={ICONS[tone]} />
        <b>{title}</b>
        <Button icon="close" class="quiet square" aria-label="Dismiss" onClick={() => dismiss(topic)} />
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
