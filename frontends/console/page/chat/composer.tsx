import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { toError } from "../../../../base/errors.ts";
import { clip } from "../../../../base/text.ts";
import type { Chat } from "../../api.ts";
import { PAGE_COMMANDS } from "../../page-commands.ts";
import { api } from "../data/client.ts";
import { useAction, useApi } from "../data/hooks.ts";
import { useStore } from "../data/store.ts";
import { announce } from "../data/toasts.ts";
import { formatCompact, formatUsd } from "../format.ts";
import { Button, Choice } from "../ui/controls.tsx";
import { Problem, Scroll } from "../ui/parts.tsx";
import { noteKeyPress } from "../ui/repeats.tsx";
import { type OnUndo, runPageCommand } from "./commands.ts";
import { getMessageDraft, restoreUnread, sendDraft } from "./draft.ts";

const STEER_HINT = "Type to steer. Alt+Enter saves it for afterwards, and Esc stops.";

async function deliver(text: string, running: boolean, followUp: boolean): Promise<void> {
  const steered = running ? await api("POST /api/steer", { text, followUp }) : undefined;
  if (steered?.taken) {
    const title = followUp ? "The agent turns to this when it is done" : "The agent reads this after its current step";
    return announce({ topic: "steer", tone: "plain", title, text: clip(steered.text, 120) });
  }
  const result = await api("POST /api/prompt", { text, wait: false });
  if (!result.ok) throw toError(result.error);
}

function ModelPicker({ chat: { model, running }, onPick }: { chat: Chat; onPick(model: string): void }): JSX.Element {
  const ready = useApi("GET /api/models", {}).data?.models.flatMap(({ name, ready }) => (ready ? name : [])) ?? [];
  const names = [...new Set([...(ready.includes(model ?? "") ? [] : [model ?? ""]), ...ready])];
  return (
    <fieldset disabled={running}>
      <Choice
        label="Model"
        value={model ?? ""}
        options={names.map((name) => [name, name || "No model"])}
        onChange={onPick}
      />
    </fieldset>
  );
}

export function Composer({ chat, onUndo }: { chat: Chat; onUndo: OnUndo }): JSX.Element {
  const { running, spent, commands, queued, unread } = chat;
  const draft = getMessageDraft();
  const text = useStore(draft);
  const box = useRef<HTMLTextAreaElement>(null);
  const { busy, error, run } = useAction();
  const stopping = useAction();
  useLayoutEffect(() => {
    if (matchMedia("(pointer: fine)").matches) box.current?.focus({ preventScroll: true });
  }, []);
  useLayoutEffect(() => restoreUnread(unread), [unread]);
  const stop = (): unknown => running && stopping.run(() => api("POST /api/stop", {}));
  const submit = async (typed: string, followUp: boolean): Promise<void> => {
    if (!(await runPageCommand(typed, onUndo))) await deliver(typed, running, followUp);
  };
  const send = (followUp: boolean): unknown =>
    draft.value.trim() && run(() => sendDraft((typed) => submit(typed, followUp)));
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.isComposing) return;
    if (event.key === "Escape") stop();
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    if (event.repeat) return;
    noteKeyPress();
    send(event.altKey);
  };
  const complete = (name: string): void => {
    draft.set(`/${name} `);
    box.current?.focus();
  };
  const suggestions = /^\/\S*$/.test(text)
    ? [...PAGE_COMMANDS, ...commands].filter(({ name }) => name.startsWith(text.slice(1))).slice(0, 8)
    : [];
  return (
    <>
      <Problem error={error ?? stopping.error} />
      {queued.length > 0 && (
        <Scroll label="Queued messages">
          {queued.map((message, index) => (
            <p key={index} class="muted small lines">
              Queued: {message}
            </p>
          ))}
        </Scroll>
      )}
      <div class="composer">
        <textarea
          ref={box}
          rows={1}
          aria-label="Message"
          placeholder={running ? STEER_HINT : "Ask for a change, or for a tool…"}
          value={text}
          onInput={({ currentTarget }) => draft.set(currentTarget.value)}
          onKeyDown={onKeyDown}
        />
        {suggestions.map(({ name, description }) => (
          <button key={name} type="button" class="quiet command" onClick={() => complete(name)}>
            <b class="mono">/{name}</b>
            <span class="muted clip">{description}</span>
          </button>
        ))}
        <div class="composer-foot bar">
          <ModelPicker chat={chat} onPick={(model) => run(() => api("POST /api/model", { model }))} />
          <span class="muted small grow clip">
            {spent.tokens > 0 &&
              `${formatCompact(spent.tokens)}${spent.limitTokens === null ? "" : ` of ${formatCompact(spent.limitTokens)}`} tokens · ${formatUsd(spent.usd)}`}
          </span>
          {running && <Button icon="stop" label="Stop" onClick={stop} />}
          <Button
            icon="send"
            label={running ? "Steer" : "Send"}
            class="primary"
            aria-disabled={busy || !text.trim()}
            onClick={() => send(false)}
          />
        </div>
      </div>
    </>
  );
}
