// A view that a plugin's tool returned. Its forms and buttons call only that plugin's tools, which the server checks.
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Block, Button, Cell, Shown, View } from "../../../../app/service/screens.ts";
import type { Json } from "../../../../base/json.ts";
import { type FormDraft, findOrphanedDrafts } from "../../../shared/form-drafts.ts";
import { api, Refusal } from "../data/client.ts";
import { useAction, useJustMoved } from "../data/hooks.ts";
import { useKept } from "../data/kept.ts";
import { status } from "../data/live.ts";
import { announce } from "../data/news.ts";
import { Chart } from "./chart.tsx";
import { Confirm } from "./dialog.tsx";
import { Markdown } from "./markdown.tsx";
import { Card, Figures, Problem, Table, usePaged } from "./parts.tsx";
import { type Caller, FormBlock, StrayDrafts } from "./view-form.tsx";

/** Throws what the call failed with. */
export async function callTool(tool: string, input: Json = {}, from?: string): Promise<Shown & { ok: true }> {
  const result = await api("POST /api/call", { tool, input, from });
  if (!result.ok) throw new Refusal(result.error);
  return result;
}

function CallButton({
  button: { label, tool, input, confirm },
  caller,
}: {
  button: Button;
  caller: Caller;
}): JSX.Element {
  const [asked, setAsked] = useState<() => void>();
  const call = (): void => void caller.call(tool, input);
  const close = (): void => setAsked(undefined);
  const press = ({ detail }: MouseEvent): void => {
    const isByPointer = detail > 0; // The focus moves with its button, and the pointer doesn't.
    if (caller.busy || (caller.hasMoved && isByPointer)) return;
    if (confirm) setAsked(() => call);
    else call();
  };
  return (
    <>
      <button type="button" title={`Calls ${tool}`} aria-disabled={caller.busy || caller.hasMoved} onClick={press}>
        {label}
      </button>
      {asked && (
        <Confirm
          title={`${caller.view.plugin} asks`}
          label={label}
          onClose={close}
          onConfirm={() => {
            close();
            asked();
          }}
        >
          <p class="lines">{confirm}</p>
        </Confirm>
      )}
    </>
  );
}

function TableBlock({
  block: { title, columns, rows },
  caller,
}: {
  block: Block & { type: "table" };
  caller: Caller;
}): JSX.Element {
  const [shown, more] = usePaged(rows, 100, "rows");
  const areNumbers = columns.map(
    (_, at) => rows.length > 0 && rows.every((row) => typeof row[at] === "number" || row[at] === null),
  );
  // The key keeps the focus, a click that has begun and an open question from passing to the row that moves up.
  const drawn = (cell: Cell): JSX.Element | string =>
    cell === null ? (
      ""
    ) : typeof cell === "object" ? (
      <CallButton key={JSON.stringify(cell)} button={cell} caller={caller} />
    ) : (
      String(cell)
    );
  return (
    <Card title={title}>
      <Table
        label={title || "Table"}
        columns={columns.map((name, at) => ({ name, isNumber: areNumbers[at] === true }))}
      >
        {shown.map((row, index) => (
          <tr key={index}>
            {row.map((cell, at) => (
              <td key={at} class={areNumbers[at] ? "number" : cell && typeof cell === "object" ? "tight" : "lines"}>
                {drawn(cell)}
              </td>
            ))}
          </tr>
        ))}
      </Table>
      {rows.length === 0 && <p class="pad muted">There are no rows.</p>}
      {more}
    </Card>
  );
}

function BlockView({ block, caller }: { block: Block; caller: Caller }): JSX.Element {
  switch (block.type) {
    case "text":
      return <p class="lines">{block.text}</p>;
    case "markdown":
      return <Markdown text={block.text} />;
    case "figures":
      return <Figures items={block.items} />;
    case "table":
      return <TableBlock block={block} caller={caller} />;
    case "chart":
      return (
        <Card title={block.title}>
          <Chart {...block} title={block.title || "Chart"} />
        </Card>
      );
    case "button":
      return <CallButton button={block} caller={caller} />;
    case "form":
      return <FormBlock form={block} {...caller} />;
  }
}

/** A block keeps its element, and so the focus, while others come and go. A form for another record gets a new one. */
function blockKeys({ blocks }: View): string[] {
  const kinds = blocks.map((block) => {
    if (block.type !== "form") return block.type === "button" ? JSON.stringify(block) : block.type;
    const hidden = Object.entries(block.input ?? {}).filter(([name]) => block.fields?.includes(name) === false);
    return JSON.stringify([block.tool, hidden]);
  });
  return kinds.map((kind, place) => `${kinds.slice(0, place).filter((other) => other === kind).length} ${kind}`);
}

interface Call {
  tool: string;
  input: Json;
}

interface ViewProps {
  view: View;
  /** Names where it is drawn. What is typed into its forms is kept under that name. */
  place: string;
  /** A call gave another view. */
  onView(view: View, call: Call): void;
  /** A call gave anything else, which may have changed what this view shows. */
  onDone?(): Promise<void>;
}

export function ViewBlocks({ view, place, onView, onDone }: ViewProps): JSX.Element {
  const { busy, error, run } = useAction();
  const [calling, setCalling] = useState<string>();
  const drafts = useKept<FormDraft[]>(`view ${place}`, []);
  const strays = findOrphanedDrafts(drafts.value, view);
  const keys = blockKeys(view);
  const hasMoved = useJustMoved(`${useMemo(() => JSON.stringify(view), [view])} ${strays.length} ${error?.message}`);
  const callerFor = (key: string | undefined): Caller => ({
    view,
    drafts,
    busy,
    hasMoved,
    async call(tool, input = {}) {
      let succeeded = false;
      await run(async () => {
        setCalling(key);
        const { output, view: next } = await callTool(tool, input, view.plugin);
        succeeded = true;
        if (next) return onView(next, { tool, input });
        const text = output === null ? undefined : typeof output === "string" ? output : JSON.stringify(output);
        announce({ topic: "result", tone: "good", title: `${tool} is done`, text });
        await onDone?.();
      });
      return succeeded;
    },
  });
  return (
    <div class="view" aria-busy={busy}>
      <StrayDrafts strays={strays} drafts={drafts} />
      {view.blocks.flatMap((block, index) => [
        <BlockView key={keys[index]} block={block} caller={callerFor(keys[index])} />,
        keys[index] === calling && <Problem key="problem" error={error} />,
      ])}
      {view.blocks.length === 0 && <p class="muted">This view is empty.</p>}
    </div>
  );
}

/**
 * A view inside another page, and the call that gave it. A view that one of its calls gives takes its place.
 * After any other result that call is made again, but only if it is a screen's: another tool's may have effects.
 */
export function InlineView({ view: first, from, place }: { view: View; from: Call; place: string }): JSX.Element {
  const [next, setNext] = useState<{ after: View; view: View; source: Call }>();
  const { view, source } = next?.after === first ? next : { view: first, source: from };
  const isScreen = ({ tool }: Call): boolean => status.value?.screens.some(({ name }) => name === tool) ?? false;
  const again = async (): Promise<void> => {
    const fresh = isScreen(source) && (await callTool(source.tool, source.input, view.plugin)).view;
    if (fresh) setNext({ after: first, view: fresh, source });
  };
  return (
    <div class="stack">
      {view.title && <h3>{view.title}</h3>}
      <ViewBlocks
        view={view}
        place={place}
        onView={(given, call) => setNext({ after: first, view: given, source: isScreen(call) ? call : source })}
        onDone={again}
      />
    </div>
  );
}
