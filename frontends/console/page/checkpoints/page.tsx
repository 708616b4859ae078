import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Checkpoint } from "../../../../app/service/checkpoints.ts";
import { escaped } from "../../../shared/hidden.ts";
import { describeChanges } from "../../../shared/undo-words.ts";
import { useActivity, useApi } from "../data/hooks.ts";
import { Button } from "../ui/controls.tsx";
import { type IconName, Mark } from "../ui/icon.tsx";
import { Await, Badge, Empty, Head, Timestamp, usePaged } from "../ui/parts.tsx";
import { Undo } from "./undo.tsx";

const MARKS: Record<Checkpoint["kind"], IconName> = { turn: "chat", call: "tool", undo: "undo" };

function Timeline({ all, onUndo }: { all: Checkpoint[]; onUndo(checkpoint: number): void }): JSX.Element {
  const [shown, more] = usePaged(all.toReversed(), 50, "checkpoints");
  return (
    <>
      <ol class="timeline">
        {shown.map((entry) => (
          <li key={entry.checkpoint}>
            <Mark tone={entry.kind === "undo" ? "accent" : "plain"} icon={MARKS[entry.kind]} />
            <div class="grow">
              <div class="row">
                <b>Checkpoint {entry.checkpoint}</b>
                {entry.undone && <Badge tone="warn">Undone</Badge>}
                <Timestamp time={entry.time} />
              </div>
              <p>{entry.by}</p>
              <p class="muted mono">{escaped(describeChanges(entry))}</p>
            </div>
            <div class="actions">
              <Button
                icon="undo"
                label={`Go back to before ${entry.checkpoint}…`}
                onClick={() => onUndo(entry.checkpoint)}
              />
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
