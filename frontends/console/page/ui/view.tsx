// Renders a view that a plugin's tool returned. The server lets its forms and buttons call only that plugin's tools.
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Block, Cell, Shown, View, Button as ViewButton } from "../../../../app/service/screens.ts";
import { toError } from "../../../../base/errors.ts";
import type { Json } from "../../../../base/json.ts";
import { type FormDraft, findOrphanedDrafts } from "../../../shared/form-drafts.ts";
import { api } from "../data/client.ts";
import { useDraftStore } from "../data/drafts.ts";
import { useAction, useJustMoved } from "../data/hooks.ts";
import { status } from "../data/live.ts";
import { announce } from "../data/toasts.ts";
import { Chart } from "./chart.tsx";
import { Button } from "./controls.tsx";
import { Confirm } from "./dialog.tsx";
import { Markdown } from "./markdown.tsx";
import { Card, Figures, Problem, Table, usePaged } from "./parts.tsx";
import { FormBlock, OrphanedDrafts, type ViewContext } from "./view-form.tsx";

/** Calls a tool, and throws if the call fails. `from` is the plugin whose view makes the call. */
export async function callTool(tool: string, input: Json = {}, from?: string): Promise<Shown & { ok: true }> {
  const result = await api("POST /api/call", { tool, input, from });
  if (!result.ok) throw toError(result.error);
  return result;
}

function CallButton({ button, context }: { button: ViewButton; context: ViewContext }): JSX.Element {
  const { label, tool, input, confirm } = button;
  const [pendingCall, setPendingCall] = useState<() => void>();
  const call = (): void => void context.call(tool, input);
  const close = (): void => setPendingCall(undefined);
  const accept = (): void => {
    close();
    pendingCall?.();
  };
  const press = ({ detail }: MouseEvent): void => {
    const isByPointer = detail > 0; // A layout shift can misdirect a click, but not a key press.
    if (context.busy || (context.hasMoved && isByPointer)) return;
    if (confirm) setPendingCall(() => call);
    else call();
  };
  return (
    <>
      <Button label={label} title={`Calls ${tool}`} aria-disabled={context.busy || context.hasMoved} onClick={press} />
      {pendingCall && (
        <Confirm title={`${context.view.plugin} asks`} label={label} onClose={close} onConfirm={accept}>
          <p class="lines">{confirm}</p>
        </Confirm>
      )}
    </>
  );
}

const isButton = (cell: Cell): cell is ViewButton => typeof cell === "object" && cell !== null;

function TableBlock({ block, context }: { block: Block & { type: "table" }; context: ViewContext }): JSX.Element {
  const { title, columns, rows } = block;
  const [shown, more] = usePaged(rows, 100, "rows");
  const areNumbers = columns.map(
    (_, at) => rows.length > 0 && rows.every((row) => typeof row[at] === "number" || row[at] === null),
  );
  // When a row is removed, the key stops the next row from inheriting its focus, click or open confirmation.
  const renderCell = (cell: Cell): JSX.Element | string =>
    isButton(cell) ? <CallButton key={JSON.stringify(cell)} button={cell} context={context} /> : String(cell ?? "");
  return (
    <Card title={title}>
      <Table label={title || "Table"} columns={columns.map((name, at) => ({ name, isNumber: areNumbers[at] }))}>
        {shown.map((row, index) => (
          <tr key={index}>
            {row.map((cell, at) => (
              <td key={at} class={areNumbers[at] ? "number" : isButton(cell) ? "tight" : "lines"}>
                {renderCell(cell)}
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

function BlockView({ block, context }: { block: Block; context: ViewContext }): JSX.Element {
  switch (block.type) {
    case "text":
      return <p class="lines">{block.text}</p>;
    case "markdown":
      return <Markdown text={block.text} />;
    case "figures":
      return <Figures items={block.items} />;
    case "table":
      return <TableBlock block={block} context={context} />;
    case "chart":
      return (
        <Card title={block.title}>
          <Chart {...block} title={block.title || "Chart"} />
        </Card>
      );
    case "button":
      return <CallButton button={block} context={context} />;
    case "form":
      return <FormBlock form={block} {...context} />;
  }
}

/** Preact keys that let a block keep its focus as others come and go. A form's hidden inputs identify its record. */
function createBlockKeys({ blocks }: View): string[] {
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
  /** Identifies where the view is shown. Drafts of its forms are stored under this name. */
  place: string;
  /** Called when a tool returns another view. */
  onView(view: View, call: Call): void;
  /** Called when a tool returns anything else, as the data behind this view may have changed. */
  onDone?(): Promise<void>;
}

export function ViewBlocks({ view, place, onView, onDone }: ViewProps): JSX.Element {
  const { busy, error, run } = useAction();
  const [calling, setCalling] = useState<string>();
  const drafts = useDraftStore<FormDraft[]>(`view ${place}`, []);
  const orphans = findOrphanedDrafts(drafts.value, view);
  const keys = createBlockKeys(view);
  const hasMoved = useJustMoved(`${useMemo(() => JSON.stringify(view), [view])} ${orphans.length} ${error?.message}`);
  const toContext = (key: string | undefined): ViewContext => ({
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
      <OrphanedDrafts orphans={orphans} drafts={drafts} />
      {view.blocks.flatMap((block, index) => [
        <BlockView key={keys[index]} block={block} context={toContext(keys[index])} />,
        keys[index] === calling && <Problem key="problem" error={error} />,
      ])}
      {view.blocks.length === 0 && <p class="muted">This view is empty.</p>}
    </div>
  );
}

/**
 * A view shown inside another page. `from` is the call that returned it. If a button's call returns a view, that
 * replaces this one. Otherwise `from` is called again, but only if it is a screen, as other tools may have effects.
 */
export function InlineView({ view: first, from, place }: { view: View; from: Call; place: string }): JSX.Element {
  const [next, setNext] = useState<{ after: View; view: View; source: Call }>();
  const { view, source } = next?.after === first ? next : { view: first, source: from };
  const isScreen = ({ tool }: Call): boolean => status.value?.screens.some(({ name }) => name === tool) ?? false;
  const refresh = async (): Promise<void> => {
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
        onDone={refresh}
      />
    </div>
  );
}
