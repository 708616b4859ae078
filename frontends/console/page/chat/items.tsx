import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { isObject } from "../../../../base/json.ts";
import { clip } from "../../../../base/text.ts";
import type { CallItem, Item } from "../../../shared/transcript.ts";
import { duration } from "../format.ts";
import { Code, Value } from "../ui/code.tsx";
import { Diff, extensionOf } from "../ui/diff.tsx";
import { Icon } from "../ui/icon.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { Badge, Callout, Fold, type Parent } from "../ui/parts.tsx";
import { InlineView } from "../ui/view.tsx";

/** The field that says most of a call. Opening its card shows all. */
const TELLING = ["command", "pattern", "url", "query", "description", "path", "file", "name"];

function gist({ input }: CallItem): string {
  const fields = isObject(input) ? input : {};
  const telling = TELLING.map((key) => fields[key]).find((value) => typeof value === "string");
  return clip(telling ?? (Object.keys(fields).length > 0 ? JSON.stringify(input) : ""), 200);
}

const Part = ({ label, children }: { label: string } & Parent): JSX.Element => (
  <div class="stack close">
    <p class="muted small">{label}</p>
    {children}
  </div>
);

function Body({ call, tool, input, state, progress, output, error, diff, view, task }: CallItem): JSX.Element {
  const path = isObject(input) ? input.path : undefined;
  // Pictures are for the model. Their base64 says nothing to a reader.
  const said = isObject(output) && Array.isArray(output.pictures) && "text" in output ? output.text : output;
  const shown =
    diff !== undefined ? (
      <Diff diff={diff} language={extensionOf(String(path))} />
    ) : view ? (
      <InlineView view={view} from={{ tool, input }} place={`call ${call} ${tool}`} />
    ) : (
      task && (
        <div class="lane">
          <Items items={task.items} />
        </div>
      )
    );
  const raw = (): JSX.Element => (
    <div class="stack">
      {input !== null && (
        <Part label="Input">
          <Value value={input} />
        </Part>
      )}
      {progress && state !== "done" && (
        <Part label="Progress">
          <Code text={progress} />
        </Part>
      )}
      {said !== undefined && (
        <Part label="Output">
          <Value value={said} />
        </Part>
      )}
    </div>
  );
  return (
    <div class="call-body stack">
      {error && (
        <Callout tone="bad">
          <span class="lines">{error.message}</span> <span class="code-name">{error.code}</span>
        </Callout>
      )}
      {shown}
      {shown ? (
        <Fold class="small" summary={<span class="muted">Input and output</span>}>
          {raw}
        </Fold>
      ) : (
        raw()
      )}
    </div>
  );
}

function Call({ item }: { item: CallItem }): JSX.Element {
  const { tool, state, nested, task, diff, view, progress, durationMs } = item;
  const isRunning = state === "running";
  const summary = (
    <>
      <span class={state === "failed" ? "state bad" : "state good"} role="img" aria-label={state}>
        {isRunning ? <i class="spinner" /> : <Icon name={state === "done" ? "check" : "close"} />}
      </span>
      <b class="mono">{tool}</b>
      <span class="muted mono grow clip">{gist(item)}</span>
      {task && <Badge tone="accent">sub-agent</Badge>}
      {nested && <Badge>by a plugin</Badge>}
      {durationMs !== undefined && <span class="muted small">{duration(durationMs)}</span>}
    </>
  );
  const hasNews =
    state === "failed" ||
    diff !== undefined ||
    view !== undefined ||
    (isRunning && (task !== undefined || progress !== ""));
  return (
    <Fold class="card call" open={hasNews} summary={summary}>
      {() => <Body {...item} />}
    </Fold>
  );
}

function drawn(item: Item): JSX.Element {
  switch (item.kind) {
    case "user":
      return <p class="said lines">{item.text}</p>;
    case "call":
      return <Call item={item} />;
    case "notice":
      if (item.tone === "info") return <p class="notice muted lines">{item.text}</p>;
      return (
        <Callout tone={item.tone === "error" ? "bad" : "warn"}>
          <span class="lines">{item.text}</span>
        </Callout>
      );
    case "reply": {
      const { text, thinking, done } = item;
      return (
        <div class="reply stack close">
          {thinking && (
            <Fold class="muted" open={!done && !text} summary="Thinking">
              {() => <blockquote class="lines">{thinking}</blockquote>}
            </Fold>
          )}
          {text && <Markdown text={text} />}
        </div>
      );
    }
  }
}

/** Items change in place, so only a new revision draws one again. */
const Step = ({ item }: { item: Item }): JSX.Element => useMemo(() => drawn(item), [item, item.revision]);

export const Items = ({ items }: { items: Item[] }): JSX.Element => (
  <>
    {items.map((item) => (
      <Step key={item.id} item={item} />
    ))}
  </>
);
