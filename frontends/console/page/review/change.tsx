// Shows each changed plugin: its permissions, tools and replay, and then its source diff.

import { sort } from "d3-array";
import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Change } from "../../../../app/service/proposals.ts";
import { count } from "../../../../base/text.ts";
import { versions } from "../../../shared/words.ts";
import { toSentence } from "../format.ts";
import { Button } from "../ui/controls.tsx";
import { Diff, FileDiff } from "../ui/diff.tsx";
import { Icon } from "../ui/icon.tsx";
import { Badge, Callout, Fact, usePaged } from "../ui/parts.tsx";
import { Schema } from "../ui/schema.tsx";
import { Point } from "./point.tsx";
import { type AnyChange, listConcerns, Recap } from "./recap.tsx";
import { Replay } from "./replay.tsx";

function Permissions(change: Change): JSX.Element {
  const { permissionsAdded, permissionsRemoved, permissionsKept, risks, riskyPairs, to } = change;
  const isSame = permissionsAdded.length + permissionsRemoved.length === 0;
  return (
    <>
      {isSame && <Point tone="good">{permissionsKept.length > 0 ? "No change" : "None"}</Point>}
      {permissionsAdded.map((text) => {
        const risk = Object.hasOwn(risks, text) ? risks[text] : undefined;
        const detail = risk && <p class="muted">{toSentence(risk)}</p>;
        return (
          <Point key={text} tone={risk ? "bad" : "warn"} icon="plus" detail={detail}>
            <b>{toSentence(text)}</b> <Badge tone="warn">New</Badge> {risk && <Badge tone="bad">Risky</Badge>}
          </Point>
        );
      })}
      {permissionsRemoved.map((text) => (
        <Point key={text} tone="good" icon="minus">
          <s>{toSentence(text)}</s> <Badge>Given up</Badge>
        </Point>
      ))}
      {permissionsKept.map((text) => (
        <Point key={text} tone="plain">
          {toSentence(text)} <span class="muted">as before</span>
        </Point>
      ))}
      {to !== null &&
        riskyPairs.map((text) => (
          <Point key={text} tone="bad" icon="warn">
            <span class="bad">{toSentence(text)}</span> <Badge tone="bad">Risky together</Badge>
          </Point>
        ))}
    </>
  );
}

const TOOL_MARKS = {
  added: { tone: "good", icon: "plus" },
  removed: { tone: "bad", icon: "minus" },
  changed: { tone: "accent", icon: "tool" },
} as const;

function Tool(tool: Change["tools"][number]): JSX.Element {
  const { name, status, description, oldDescription, parameters, schemaDiff, screen, breaking } = tool;
  const detail = (
    <>
      {oldDescription !== undefined && (
        <p class="lines muted">
          It said: <s>{oldDescription}</s>
        </p>
      )}
      {description !== undefined && <p class="lines">{description}</p>}
      {schemaDiff === undefined ? (
        parameters && <Schema schema={parameters} />
      ) : (
        <Diff diff={schemaDiff} language="json" />
      )}
      {breaking.map((how) => (
        <Callout key={how} tone="warn">
          <b>Breaking:</b> {how}
        </Callout>
      ))}
    </>
  );
  return (
    <Point {...TOOL_MARKS[status]} detail={detail}>
      <b class="mono">{name}</b> <span class="muted">{status}</span>{" "}
      {screen !== undefined && <Badge tone="accent">{screen ? "A screen" : "No longer a screen"}</Badge>}
    </Point>
  );
}

function ChangeCard({ change, action }: { change: AnyChange; action: ComponentChildren }): JSX.Element {
  const { plugin, description, note, tools, packages, examples, replay, warnings, from, to } = change;
  const [files, more] = usePaged(change.files, 20, "files");
  return (
    <article class="change stack" aria-label={plugin}>
      <div class="card">
        <header class="change-head row pad">
          <span class="tile">
            <Icon name="plugins" />
          </span>
          <div class="grow">
            <div class="row">
              <h2>{plugin}</h2>
              <Badge tone={from === null ? "good" : to === null ? "bad" : "plain"}>{versions(change)}</Badge>
            </div>
            <p class="muted lines">{description}</p>
          </div>
          {action}
        </header>
        <dl class="facts divided">
          {note !== undefined && (
            <Fact label="Author says">
              <blockquote class="lines">{note}</blockquote>
            </Fact>
          )}
          <Fact label="Permissions">
            <Permissions {...change} />
          </Fact>
          <Fact label="Tools">
            {tools.length > 0 ? (
              tools.map((tool) => <Tool key={tool.name} {...tool} />)
            ) : (
              <Point tone="good">No change</Point>
            )}
          </Fact>
          {packages.length > 0 && (
            <Fact label="Packages">
              {packages.map((one) => (
                <Point key={one.name} tone="plain" icon="plugins">
                  <b class="mono">{one.name}</b> {versions(one)}
                </Point>
              ))}
            </Fact>
          )}
          {to !== null && (
            <Fact label="Examples">
              <Point tone={examples > 0 ? "good" : "plain"}>{count(examples, "passes", "pass")}</Point>
            </Fact>
          )}
          {to !== null && replay && (
            <Fact label="Replay">
              <Replay {...replay} />
            </Fact>
          )}
          {warnings.length > 0 && (
            <Fact label="Warnings">
              {warnings.map((text) => (
                <Callout key={text} tone="warn">
                  {text}
                </Callout>
              ))}
            </Fact>
          )}
        </dl>
      </div>
      {files.map((file) => (
        <FileDiff key={file.file} {...file} />
      ))}
      {more}
    </article>
  );
}

type ChangesProps = { changes: AnyChange[]; action?(plugin: string): ComponentChildren };

/** Lists the changes, those with the most kinds of concern first, because only ten show before "Show more". */
export function Changes({ changes, action }: ChangesProps): JSX.Element {
  const sorted = useMemo(() => sort(changes, (change) => -listConcerns([change]).length), [changes]);
  const [shown, more] = usePaged(sorted, 10, "plugins");
  const jump = (index: number): void => document.querySelectorAll(".change")[index]?.scrollIntoView();
  return (
    <>
      {changes.length > 1 && (
        <ul class="card list divided" aria-label="Plugins that change">
          {shown.map((change, index) => (
            <li key={change.plugin} class="row">
              <Button label={change.plugin} class="link" onClick={() => jump(index)} />
              <span class="muted grow">{versions(change)}</span>
              <Recap changes={[change]} />
            </li>
          ))}
          {more && (
            <li class="muted">And {count(changes.length - shown.length, "more plugin")}, at the end of the page.</li>
          )}
        </ul>
      )}
      {shown.map((change) => (
        <ChangeCard key={change.plugin} change={change} action={action?.(change.plugin)} />
      ))}
      {more}
    </>
  );
}
