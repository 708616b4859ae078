import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Screen, View } from "../../../app/service/screens.ts";
import type { Json } from "../../../base/json.ts";
import { toFields } from "../../shared/fields.ts";
import { type Edits, editsSince } from "../../shared/form-drafts.ts";
import type { ProjectStatus } from "../api.ts";
import { useAction } from "./data/hooks.ts";
import { useKept } from "./data/kept.ts";
import { linkTo } from "./data/route.ts";
import { titleOf } from "./format.ts";
import { Value } from "./ui/code.tsx";
import { SchemaForm } from "./ui/form.tsx";
import { Icon } from "./ui/icon.tsx";
import { Callout, Empty, Fold, Head, Loading, Message, Problem } from "./ui/parts.tsx";
import { callTool, ViewBlocks } from "./ui/view.tsx";

function OpenScreen({ screen: { name, plugin, description, parameters, paused } }: { screen: Screen }): JSX.Element {
  const fields = toFields(parameters);
  const needsInput = fields.some(({ required }) => required);
  const input = useRef<Json | undefined>(needsInput ? undefined : {});
  const [shown, setShown] = useState<{ output?: Json; view?: View; isFurther?: boolean }>();
  const { busy, error, run } = useAction();
  const edits = useKept<Edits>(`options ${name}`, []);
  const opening = useRef<Promise<void>>(Promise.resolve());
  const load = async (): Promise<void> => setShown(await callTool(name, input.current, plugin));
  // A run that is under way may have read the records before they changed, so this one follows it.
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
  // A view may call its own screen, as a search does. That is then the input to run it again with.
  const follow = (view: View, call: { tool: string; input: Json }): void => {
    if (call.tool === name) input.current = call.input;
    setShown({ view, isFurther: call.tool !== name });
  };
  const hasOwnForm = shown?.view?.blocks.some((block) => block.type === "form" && block.tool === name);
  const about = (
    <>
      A screen of the plugin <a href={linkTo("plugins", plugin)}>{plugin}</a> · {description}
    </>
  );
  return (
    <div class="page">
      <Head title={shown?.view?.title || titleOf(name)} about={about}>
        {input.current && !paused && (
          <button type="button" aria-disabled={busy} onClick={() => busy || open()}>
            <Icon name={shown?.isFurther ? "undo" : "refresh"} />
            {shown?.isFurther ? "Back" : "Refresh"}
          </button>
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
  // Another version of its plugin draws it afresh.
  if (screen)
    return <OpenScreen key={status.plugins.find((one) => one.name === screen.plugin)?.version} screen={screen} />;
  return (
    <div class="page">
      <Head title={titleOf(name)} />
      <Empty
        icon="screen"
        title="No active plugin has this screen"
        action={
          <a class="button" href={linkTo("generations")}>
            See the generations
          </a>
        }
      >
        Its plugin may have been reverted, rolled back or removed.
      </Empty>
    </div>
  );
}
