import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Screen, View } from "../../../app/service/screens.ts";
import type { Json } from "../../../base/json.ts";
import { toFields } from "../../shared/fields.ts";
import { type Edits, editsSince } from "../../shared/form-drafts.ts";
import type { ProjectStatus } from "../api.ts";
import { useDraftStore } from "./data/drafts.ts";
import { useAction } from "./data/hooks.ts";
import { linkTo } from "./data/route.ts";
import { toTitle } from "./format.ts";
import { Value } from "./ui/code.tsx";
import { Button, LinkButton } from "./ui/controls.tsx";
import { SchemaForm } from "./ui/form.tsx";
import { Callout, Empty, Fold, Head, Loading, Message, Problem } from "./ui/parts.tsx";
import { callTool, ViewBlocks } from "./ui/view.tsx";

function OpenScreen({ screen: { name, plugin, description, parameters, paused } }: { screen: Screen }): JSX.Element {
  const fields = toFields(parameters);
  const needsInput = fields.some(({ required }) => required);
  const input = useRef<Json | undefined>(needsInput ? undefined : {});
  const [shown, setShown] = useState<{ output?: Json; view?: View; isOtherTool?: boolean }>();
  const { busy, error, run } = useAction();
  const edits = useDraftStore<Edits>(`options ${name}`, []);
  const opening = useRef<Promise<void>>(Promise.resolve());
  const load = async (): Promise<void> => setShown(await callTool(name, input.current, plugin));
  // A load in progress may have read stale data, so this load is queued after it.
  const open = (): Promise<void> => (opening.current = opening.current.then(() => run(load)));
  useEffect(() => {
    if (!paused && input.current) void open();
  }, [paused]);
  const submit = (typed: Json): void => {
    const sent = edits.value;
    input.current = typed;
    opening.current = run(async () => {
      await load();
      edits.set(editsSince(sent, edits.value));
    });
  };
  // Shows a view that a button or form returned. If it came from the screen's own tool, Refresh reuses that input.
  const follow = (view: View, call: { tool: string; input: Json }): void => {
    if (call.tool === name) input.current = call.input;
    setShown({ view, isOtherTool: call.tool !== name });
  };
  const hasOwnForm = shown?.view?.blocks.some((block) => block.type === "form" && block.tool === name);
  const about = (
    <>
      A screen of the plugin <a href={linkTo("plugins", plugin)}>{plugin}</a> · {description}
    </>
  );
  return (
    <div class="page">
      <Head title={shown?.view?.title || toTitle(name)} about={about}>
        {input.current && !paused && (
          <Button
            icon={shown?.isOtherTool ? "undo" : "refresh"}
            label={shown?.isOtherTool ? "Back" : "Refresh"}
            aria-disabled={busy}
            onClick={() => busy || open()}
          />
        )}
      </Head>
      {paused && (
        <Callout tone="warn">
          <b>This screen can't be opened just now.</b> <Message text={paused} />
        </Callout>
      )}
      {fields.length > 0 && !paused && !hasOwnForm && (
        <Fold class="card panel" open={needsInput} summary={<b>{needsInput ? "What to show" : "Options"}</b>}>
          {() => (
            <div class="pad">
              <SchemaForm
                parameters={parameters}
                values={input.current as Record<string, Json>}
                label="Show"
                disabled={busy}
                edits={edits.value}
                onEdit={(changed) => edits.set(changed)}
                onSubmit={submit}
              />
            </div>
          )}
        </Fold>
      )}
      <Problem error={error} retry={open} />
      {!shown && busy && <Loading />}
      {shown &&
        !paused &&
        (shown.view ? (
          <ViewBlocks view={shown.view} place={`screen ${name}`} onView={follow} onDone={open} />
        ) : (
          <Value value={shown.output} />
        ))}
    </div>
  );
}

export function ScreenPage({ name, status }: { name: string; status: ProjectStatus }): JSX.Element {
  const screen = status.screens.find((one) => one.name === name);
  // The key resets the screen when its plugin's version changes.
  if (screen)
    return <OpenScreen key={status.plugins.find((one) => one.name === screen.plugin)?.version} screen={screen} />;
  return (
    <div class="page">
      <Head title={toTitle(name)} />
      <Empty
        icon="screen"
        title="No active plugin has this screen"
        action={<LinkButton page="generations" label="See the generations" />}
      >
        Its plugin may have been reverted, rolled back or removed.
      </Empty>
    </div>
  );
}
