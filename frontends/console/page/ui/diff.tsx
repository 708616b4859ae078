import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Change } from "../../../../app/service/proposals.ts";
import { escaped } from "../../../shared/hidden.ts";
import { countLines } from "../../../shared/review-words.ts";
import { parseHunks } from "../parsing/diff-rows.ts";
import { useParsed } from "../parsing/queue.ts";
import { Spans } from "./code.tsx";
import { Badge, Fold, usePaged } from "./parts.tsx";

const SIGNS = { same: "", added: "+", removed: "−", note: "" };

export const getExtension = (file: string): string | undefined => /\.(\w+)$/.exec(file)?.[1];

/** Renders a unified diff. Long lines wrap, so that no code can hide off the right edge. */
export function Diff({ diff, language }: { diff: string; language?: string }): JSX.Element {
  const plain = useMemo(() => parseHunks(diff).flat(), [diff]);
  const parsed = useParsed("diff", diff, language);
  const [rows, more] = usePaged((parsed?.text === diff && parsed.value) || plain, 500, "lines");
  return (
    <div class="diff frame">
      {rows.map(({ kind, old, now, spans }, index) => (
        <div key={index} class={`line ${kind}`}>
          <span class="line-number" aria-hidden="true">
            {old}
          </span>
          <span class="line-number">{now}</span>
          <span class="sign">{SIGNS[kind]}</span>
          <code class="bare">
            <Spans spans={spans} />
          </code>
        </div>
      ))}
      {more}
    </div>
  );
}

export function FileDiff({ file, status, diff }: Change["files"][number]): JSX.Element {
  const { added, removed } = countLines(diff);
  const summary = (
    <>
      <span class="mono grow">{escaped(file)}</span>
      {status !== "changed" && <Badge tone={status === "added" ? "good" : "bad"}>{status}</Badge>}
      <span class="mono good">+{added}</span>
      <span class="mono bad">−{removed}</span>
    </>
  );
  return (
    <Fold class="file card" open summary={summary}>
      {() => <Diff diff={diff} language={getExtension(file)} />}
    </Fold>
  );
}
