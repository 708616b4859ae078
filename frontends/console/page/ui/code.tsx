import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Span } from "../parsing/highlight.ts";
import { useParsed } from "../parsing/queue.ts";
import { usePaged } from "./parts.tsx";

/** Returns each line's spans. They are plain text until the worker has highlighted them. */
function useSpans(text: string, language: string | undefined): Span[][] {
  const plain = useMemo(() => text.split("\n").map((line) => [{ text: line }]), [text]);
  const parsed = useParsed("code", language ? text : "", language);
  return (parsed?.text === text && parsed.value) || plain;
}

export const Spans = ({ spans }: { spans: Span[] }): JSX.Element => (
  <>
    {spans.map(({ text, kind = "", marked }, index) =>
      kind || marked ? (
        <span key={index} class={marked ? `${kind} marked` : kind}>
          {text}
        </span>
      ) : (
        text
      ),
    )}
  </>
);

export const InlineCode = ({ text, language }: { text: string; language: string }): JSX.Element => (
  <code class="bare">
    <Spans spans={useSpans(text, language).flat()} />
  </code>
);

export function Code({ text, language }: { text: string; language?: string }): JSX.Element {
  const all = useSpans(text.replaceAll("\r\n", "\n").replace(/\n$/, ""), language);
  const [lines, more] = usePaged(all, 100, "lines");
  return (
    <div class="code frame">
      <pre>
        {lines.map((spans, index) => (
          <span key={index}>
            <Spans spans={spans} />
            {"\n"}
          </span>
        ))}
      </pre>
      {more}
    </div>
  );
}

export const Value = ({ value }: { value: unknown }): JSX.Element =>
  typeof value === "string" ? (
    <Code text={value} />
  ) : (
    <Code text={JSON.stringify(value, null, 2) ?? "null"} language="json" />
  );
