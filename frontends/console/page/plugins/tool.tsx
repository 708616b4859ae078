import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { PluginDetails } from "../../../../app/service/plugins.ts";
import type { Shown } from "../../../../app/service/screens.ts";
import type { Json } from "../../../../base/json.ts";
import { count } from "../../../../base/text.ts";
import type { Edits } from "../../../shared/form-drafts.ts";
import { useDraftStore } from "../data/drafts.ts";
import { useAction } from "../data/hooks.ts";
import { linkTo } from "../data/route.ts";
import { Value } from "../ui/code.tsx";
import { SchemaForm } from "../ui/form.tsx";
import { Fold, Problem } from "../ui/parts.tsx";
import { callTool, InlineView } from "../ui/view.tsx";

interface ToolProps {
  tool: PluginDetails["tools"][number];
  plugin: string;
  open: boolean;
  isScreen: boolean;
}

export function ToolPanel({ tool, plugin, open, isScreen }: ToolProps): JSX.Element {
  const { name, description, parameters, calls, failures } = tool;
  const [result, setResult] = useState<Shown & { ok: true; input: Json }>();
  const edits = useDraftStore<Edits>(`tool ${name}`, []);
  const { busy, error, run } = useAction();
  const call = (input: Json): Promise<void> =>
    run(async () => {
      setResult(undefined);
      setResult({ ...(await callTool(name, input, plugin)), input });
    });
  const summary = (
    <>
      <b class="mono grow">{name}</b>
      <span class="muted small">
        {count(calls, "call")}, {failures} failed
      </span>
    </>
  );
  return (
    <Fold class="panel" open={open} summary={summary}>
      {() => (
        <div class="pad stack">
          <div class="row">
            <p class="lines grow">{description}</p>
            {isScreen && <a href={linkTo("screens", name)}>Open its screen</a>}
            <a href={linkTo("audit", name)}>See its calls</a>
          </div>
          <SchemaForm
            parameters={parameters}
            label={`Call ${name}`}
            disabled={busy}
            edits={edits.value}
            onEdit={(changed) => edits.set(changed)}
            onSubmit={call}
          />
          <Problem error={error} />
          <div role="status" class="result" aria-label={`Result of ${name}`}>
            {result &&
              (result.view ? (
                <InlineView view={result.view} from={{ tool: name, input: result.input }} place={`result ${name}`} />
              ) : (
                <Value value={result.output} />
              ))}
          </div>
        </div>
      )}
    </Fold>
  );
}
