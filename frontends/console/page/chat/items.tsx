import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { isObject } from "../../../../base/json.ts";
import { clip } from "../../../../base/text.ts";
import type { CallItem, Item } from "../../../shared/transcript.ts";
import { formatMs } from "../format.ts";
import { Value } from "../ui/code.tsx";
import { Diff, getExtension } from "../ui/diff.tsx";
import { Icon } from "../ui/icon.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { Badge, Callout, Fold } from "../ui/parts.tsx";
import { InlineView } from "../ui/view.tsx";

/** A call's card shows the first of these input fields that it has. Opening the card shows the whole input. */
const SUMMARY_FIELDS = ["command", "pattern", "url", "query", "description", "path", "file", "name"];

function summarizeInput({ input }: CallItem): string {
  const fields = isObject(input) ? input : {};
  const summary = SUMMARY_FIELDS.map((key) => fields[key]).find((value) => typeof value === "string");
  return clip(summary ?? (Object.keys(fields).length > 0 ? JSON.stringify(input) : ""), 200);
}

const Part = ({ label, value }: { label: string; value: unknown }): JSX.Element => (
  <div class="stack close">
    <p class="muted small">{label}</p>
    <Value value={value} />
  </div>
);

function Body({ call, tool, input, state, progress, output, error, diff, view, task }: CallItem): JSX.Element {
  const path = isObject(input) ? input.path : undefined;
  // For a result with pictures, shows only the text, and not the pictures' base64.
  const result = isObject(output) && Array.isArray(output.pictures) && "text" in output ? output.text : output;
  const shown =
    diff !== undefined ? (
      <Diff diff={diff} language={getExtension(String(path))} />
    ) : view ? (
      <InlineView view={view} from={{ tool, input }} place={`call ${call} ${tool}`} />
    ) : (
      task && (
        <div class="lane stack">
          <Items items={task.items} />
        </div>
      )
    );
  const raw = (): JSX.Element => (
    <div class="stack">
      {input !== null && <Part label="Input" value={input} />}
      {progress && state !== "done" && <Part label="Progress" value={progress} />}
      {result !== undefined && <Part label="Output" value={result} />}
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
      <span class="muted mono grow clip">{summarizeInput(item)}</span>
      {task && <Badge tone="accent">sub-agent</Badge>}
      {nested && <Badge>by a plugin</Badge>}
      {durationMs !== undefined && <span class="muted small">{formatMs(durationMs)}</span>}
    </>
  );
  const showsProgress = isRunning && (task !== undefined || progress !== "");
  const startsOpen = state === "failed" || diff !== undefined || view !== undefined || showsProgress;
  return (
    <Fold class="card call" open={startsOpen} summary={summary}>
      {() => <Body {...item} />}
    </Fold>
  );
}

function renderItem(item: Item): JSX.Element {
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

/** Items are mutated in place, so an item is rendered again only when its revision changes. */
const Step = ({ item }: { item: Item }): JSX.Element => useMemo(() => renderItem(item), [item, item.revision]);

export const Items = ({ items }: { items: Item[] }): JSX.Element => (
  <>
    {items.map((item) => (
      <Step key={item.id} item={item} />
    ))}
  </>
);
