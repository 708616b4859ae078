import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { History } from "../../../../app/service/generations.ts";
import type { ProjectStatus } from "../../api.ts";
import { api } from "../data/client.ts";
import { useAction, useApi } from "../data/hooks.ts";
import { linkTo } from "../data/route.ts";
import { type Tone, toSentence } from "../format.ts";
import { Button, LinkButton, Search } from "../ui/controls.tsx";
import { Confirm } from "../ui/dialog.tsx";
import { type IconName, Mark } from "../ui/icon.tsx";
import { Await, Badge, Empty, Head, Timestamp, usePaged } from "../ui/parts.tsx";
import { RollbackButton } from "./rollback.tsx";

const MARKS: Record<string, [Tone, IconName]> = {
  approval: ["good", "check"],
  revert: ["bad", "warn"],
  rollback: ["accent", "undo"],
  rebuild: ["plain", "refresh"],
};

function Timeline({ generations, status }: History & { status: ProjectStatus }): JSX.Element {
  const [search, setSearch] = useState("");
  const wanted = search.trim().toLowerCase();
  const found = generations.filter(
    ({ generation, reason }) => String(generation) === wanted || reason.toLowerCase().includes(wanted),
  );
  const [shown, more] = usePaged(found.toReversed(), 50, "generations");
  return (
    <>
      {generations.length > 10 && (
        <div class="filters">
          <Search label="Find by number, plugin or reason" value={search} onChange={setSearch} />
        </div>
      )}
      <ol class="timeline">
        {shown.map(({ generation, kind, reason, time, active }) => {
          const href = linkTo("generations", generation);
          const [tone, icon] = MARKS[kind] ?? ["plain", "dot"];
          return (
            <li key={generation}>
              <Mark tone={tone} icon={icon} />
              <div class="grow">
                <div class="row">
                  <a class="title" href={href}>
                    Generation {generation}
                  </a>
                  {active && <Badge tone="good">Active</Badge>}
                  {time !== undefined && <Timestamp time={time} />}
                </div>
                <p class="muted">{toSentence(reason)}</p>
              </div>
              <div class="actions">
                {!active && <RollbackButton generation={generation} status={status} />}
                {generation > 0 && (
                  <a class="button" href={href} aria-label={`Changes in generation ${generation}`}>
                    Changes
                  </a>
                )}
              </div>
            </li>
          );
        })}
      </ol>
      {found.length === 0 && <p class="muted">No generation matches that.</p>}
      {more}
    </>
  );
}

function SafeModeButton(): JSX.Element {
  const [isAsking, setAsking] = useState(false);
  const action = useAction();
  return (
    <>
      <Button icon="shield" label="Safe mode…" onClick={() => setAsking(true)} />
      {isAsking && (
        <Confirm
          title="Turn safe mode on"
          label="Turn it on"
          action={action}
          onClose={() => setAsking(false)}
          onConfirm={() => action.run(() => api("POST /api/safe-mode", { on: true }))}
        >
          <p>
            No plugin runs, in any rho process of this project, until you turn it off. Nothing is lost, and you can roll
            back meanwhile.
          </p>
        </Confirm>
      )}
    </>
  );
}

export function GenerationsPage({ status }: { status: ProjectStatus }): JSX.Element {
  const loaded = useApi("GET /api/generations", {}, status.generation);
  return (
    <div class="page">
      <Head
        title="Generations"
        about="Each set of plugins that has been active, and why. A rollback adds one, so it can be undone too."
      >
        {!status.safeMode && <SafeModeButton />}
      </Head>
      <Await loaded={loaded}>
        {({ generations }) =>
          generations.length > 1 ? (
            <Timeline generations={generations} status={status} />
          ) : (
            <Empty
              icon="generations"
              title="Nothing has been approved yet"
              action={<LinkButton page="review" label="Go to the review" />}
            >
              Your first approval makes generation 1.
            </Empty>
          )
        }
      </Await>
    </div>
  );
}
