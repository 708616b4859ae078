import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { RollbackPlan } from "../../../../app/service/generations.ts";
import { escaped } from "../../../shared/hidden.ts";
import { describeCrashed, versions } from "../../../shared/words.ts";
import type { ProjectStatus } from "../../api.ts";
import { api } from "../data/client.ts";
import { useAction, useApi, useArmed } from "../data/hooks.ts";
import { AddedPermission, RiskyPairs } from "../review/permissions.tsx";
import { Point } from "../review/point.tsx";
import { Button, Checkbox } from "../ui/controls.tsx";
import { Confirm } from "../ui/dialog.tsx";
import { Await, Badge, Callout, usePaged } from "../ui/parts.tsx";

function Plan({ changes, storage }: RollbackPlan): JSX.Element {
  // Plugins that crashed, regain a permission or lose a gate come first, and are never hidden behind "Show more".
  const { gaining = [], others = [] } = Object.groupBy(changes, ({ crashed, permissionsRegained, gatesLost }) =>
    crashed || permissionsRegained.length + gatesLost.length > 0 ? "gaining" : "others",
  );
  const [shown, more] = usePaged(others, 5, "plugins");
  return (
    <>
      {changes.length === 0 ? (
        <p>That changes no build.</p>
      ) : (
        <ul class="card list divided">
          {[...gaining, ...shown].map((change) => (
            <li key={change.plugin} class="stack close">
              <div class="row">
                <b>{change.plugin}</b>
                <Badge>{versions(change)}</Badge>
              </div>
              {change.crashed && (
                <Point tone="bad" icon="close">
                  {escaped(describeCrashed(change))}
                </Point>
              )}
              {change.permissionsRegained.map((text) => (
                <AddedPermission key={text} text={text} risks={change.risks}>
                  It may again {escaped(text)}
                </AddedPermission>
              ))}
              <RiskyPairs {...change} />
              {change.to !== null && change.permissionsRegained.length === 0 && (
                <Point tone="good">It regains no permission</Point>
              )}
              {change.staysDisabled && <Point tone="plain">It stays disabled, until you enable it</Point>}
              {change.gatesLost.length > 0 && (
                <Point tone="warn" icon="minus">
                  Calls of {change.gatesLost.join(", ")} will no longer pass its gate
                </Point>
              )}
            </li>
          ))}
        </ul>
      )}
      {more}
      {storage.length > 0 && <Callout tone="warn">The storage of {storage.join(", ")} goes back too.</Callout>}
    </>
  );
}

interface RollbackProps {
  generation: number;
  /** If set, only this plugin is rolled back, and restoring its storage is ticked by default. */
  storageOf?: string;
  status: ProjectStatus;
}

/** The rollback dialog. It sends `plan.from`, so the server refuses if the active generation changed after planning. */
function Rollback({ generation, storageOf: only, status, onClose }: RollbackProps & { onClose(): void }): JSX.Element {
  const [storage, setStorage] = useState(only !== undefined);
  const loaded = useApi("GET /api/rollback", { generation, storage, only });
  const plan = loaded.data;
  const action = useAction();
  const isOutdated = plan !== undefined && plan.from < status.generation && !action.busy;
  const isArmed = useArmed(plan);
  const hasEffect = plan !== undefined && plan.changes.length + plan.storage.length > 0;
  const rollBack = (): unknown =>
    plan && action.run(() => api("POST /api/rollback", { from: plan.from, generation, storage, only }).then(onClose));
  return (
    <Confirm
      title={`Roll ${only ? `${only} ` : ""}back to generation ${generation}`}
      label="Roll back"
      action={action}
      disabled={!hasEffect || !isArmed || isOutdated}
      onClose={onClose}
      onConfirm={rollBack}
    >
      <Await loaded={loaded}>{(data) => <Plan {...data} />}</Await>
      <Checkbox
        label="Also put back what these plugins had stored then"
        checked={storage}
        onChange={() => setStorage(!storage)}
      />
      {isOutdated && (
        <Callout tone="warn" role="alert" action={<Button label="Plan again" onClick={loaded.reload} />}>
          Generation {status.generation} became active meanwhile.
        </Callout>
      )}
    </Confirm>
  );
}

export function RollbackButton(props: RollbackProps): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button
        icon="undo"
        label={props.storageOf ? "Put back the saved copy…" : `Roll back to ${props.generation}…`}
        onClick={() => setOpen(true)}
      />
      {isOpen && <Rollback {...props} onClose={() => setOpen(false)} />}
    </>
  );
}
