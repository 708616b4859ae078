// A view that a plugin's tool returned. Its forms and buttons call only that plugin's tools, which the server checks.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Block, Button, Cell, Shown, View } from "../../../../app/screens.ts";
import type { Json } from "../../../../kernel/errors.ts";
import { api, Refusal } from "../data/client.ts";
import { useAction } from "../data/hooks.ts";
import { status } from "../data/live.ts";
import { announce } from "../data/news.ts";
import { titleOf } from "../format.ts";
import { Chart } from "./chart.tsx";
import { Confirm } from "./dialog.tsx";
import { SchemaForm } from "./form.tsx";
import { Markdown } from "./markdown.tsx";
import { Card, Figures, Problem, Table, usePaged } from "./parts.tsx";

/** Throws what the call failed with. */
export async function callTool(tool: string, input: Json = {}, from?: string): Promise<Shown & { ok: true }> {
  const result = await api("POST /api/call", { tool, input, from });
  if (!result.ok) throw new Refusal(result.error);
  return result;
}

interface Caller {
  view: View;
  busy: boolean;
  /** Resolves to whether it succeeded. A failure is shown by the block that called. */
  call(tool: string, input?: Json): Promise<boolean>;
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
  return (
    <>
      <button
        type="button"
        title={`Calls ${tool}`}
        aria-disabled={caller.busy}
        onClick={() => caller.busy || (confirm ? setAsked(() => call) : call())}
      >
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
  const drawn = (cell: Cell): JSX.Element | string =>
    cell === null ? "" : typeof cell === "object" ? <CallButton button={cell} caller={caller} /> : String(cell);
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
    case "form": {
      const { tool, title, label = titleOf(tool), input, fields } = block;
      return (
        <Card title={title}>
          <div class="pad">
            <SchemaForm
              parameters={caller.view.schemas[tool] ?? {}}
              values={input}
              only={fields}
              label={label}
              disabled={caller.busy}
              onSubmit={(typed) => caller.call(tool, typed)}
            />
          </div>
        </Card>
      );
    }
  }
}

interface Call {
  tool: string;
  input: Json;
}

interface ViewProps {
  view: View;
  /** A call gave another view. */
  onView(view: View, call: Call): void;
  /** A call gave anything else, which may have changed what this view shows. */
  onDone?(): Promise<void>;
}

export function ViewBlocks({ view, onView, onDone }: ViewProps): JSX.Element {
  const { busy, error, run } = useAction();
  const [calling, setCalling] = useState<number>();
  const callerFor = (place: number): Caller => ({
    view,
    busy,
    async call(tool, input = {}) {
      let succeeded = false;
      await run(async () => {
        setCalling(place);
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
      {view.blocks.flatMap((block, place) => [
        <BlockView
          key={`${place} ${block.type} ${"tool" in block && block.tool}`}
          block={block}
          caller={callerFor(place)}
        />,
        place === calling && <Problem key="problem" error={error} />,
      ])}
      {view.blocks.length === 0 && <p class="muted">This view is empty.</p>}
    </div>
  );
}

/**
 * A view inside another page, and the call that gave it. A view that one of its calls gives takes its place.
 * After any other result that call is made again, but only if it is a screen's: another tool's may have effects.
 */
export function InlineView({ view: first, from }: { view: View; from: Call }): JSX.Element {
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
        onView={(given, call) => setNext({ after: first, view: given, source: isScreen(call) ? call : source })}
        onDone={again}
      />
    </div>
  );
}
