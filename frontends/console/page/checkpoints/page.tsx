import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Checkpoint } from "../../../../app/service/checkpoints.ts";
import { escaped } from "../../../shared/hidden.ts";
import { describeChanges } from "../../../shared/undo-words.ts";
import { useActivity, useApi } from "../data/hooks.ts";
import { Icon, type IconName } from "../ui/icon.tsx";
import { Await, Badge, Empty, Head, usePaged, When } from "../ui/parts.tsx";
import { Undo } from "./undo.tsx";

const MARKS: Record<Checkpoint["kind"], IconName> = { turn: "chat", call: "tool", undo: "undo" };

function Timeline({ all, onUndo }: { all: Checkpoint[]; onUndo(checkpoint: number): void }): JSX.Element {
  const [shown, more] = usePaged(all.toReversed(), 50, "checkpoints");
  return (
    <>
      <ol class="timeline">
        {shown.map((one) => (
          <li key={one.checkpoint}>
            <span class={one.kind === "undo" ? "mark accent" : "mark plain"}>
              <Icon name={MARKS[one.kind]} />
            </span>
            <div class="grow">
              <div class="row">
                <b>Checkpoint {one.checkpoint}</b>
                {one.undone && <Badge tone="warn">Undone</Badge>}
                <When time={one.time} />
              </div>
              <p>{one.by}</p>
              <p class="muted mono">{escaped(describeChanges(one))}</p>
            </div>
            <div class="actions">
              <button type="button" onClick={() => onUndo(one.checkpoint)}>
                <Icon name="undo" />
                Go back to before {one.checkpoint}…
              </button>
            </div>
          </li>
        ))}
      </ol>
      {more}
    </>
  );
}

export function CheckpointsPage(): JSX.Element {
  const [undoing, setUndoing] = useState<number>();
  const loaded = useApi("GET /api/checkpoints", {}, useActivity());
  const close = (): void => {
    setUndoing(undefined);
    loaded.reload();
  };
  return (
    <div class="page">
      <Head
        title="Checkpoints"
        about="The project's files as they were before each turn or call that changed them. An undo adds one, so it can be undone too."
      />
      <Await loaded={loaded}>
        {({ checkpoints }) =>
          checkpoints.length > 0 ? (
            <Timeline all={checkpoints} onUndo={setUndoing} />
          ) : (
            <Empty icon="undo" title="No turn or call has changed a file here yet">
              rho takes a checkpoint before the first one does.
            </Empty>
          )
        }
      </Await>
      {undoing !== undefined && <Undo checkpoint={undoing} onClose={close} />}
    </div>
  );
}
