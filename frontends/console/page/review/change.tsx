// Shows one line for each changed plugin. A line opens to its permissions, tools, replay and source.

import type { ComponentChildren, JSX } from "preact";
import type { Change, ReviewedChange, Summary } from "../../../../app/service/proposals.ts";
import { count } from "../../../../base/text.ts";
import {
  describeCodeNotShown,
  describeFiles,
  describePackages,
  hasUnlistedPermissions,
} from "../../../shared/review-words.ts";
import { versions } from "../../../shared/words.ts";
import { Diff, FileDiff } from "../ui/diff.tsx";
import { Badge, Callout, Card, Fact, Fold, usePaged, Warning } from "../ui/parts.tsx";
import { Schema } from "../ui/schema.tsx";
import { Permissions } from "./permissions.tsx";
import { Point } from "./point.tsx";
import { Replay } from "./replay.tsx";
import { SummaryLine } from "./summary.tsx";

/** A change in a proposal, or a change between two generations. The latter has no note and no replay. */
type AnyChange = Change & Partial<ReviewedChange>;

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

const Packages = (change: Change): JSX.Element => (
  <Fold summary={<span class="grow">{describePackages(change)}</span>}>
    {() => (
      <ul class="packages">
        {change.packages.map((one) => (
          <li key={one.name}>
            <b class="mono">{one.name}</b> {versions(one)}
          </li>
        ))}
      </ul>
    )}
  </Fold>
);

function Files({ files }: Change): JSX.Element {
  const [shown, more] = usePaged(files, 20, "files");
  return (
    <div class="files stack">
      {shown.map((file) => (
        <FileDiff key={file.file} {...file} />
      ))}
      {more}
    </div>
  );
}

function Details({ change, action }: { change: AnyChange; action: ComponentChildren }): JSX.Element {
  const { description, note, needs = [], tools, packages, examples, replay, warnings, to } = change;
  const notShown = describeCodeNotShown(change);
  const source = (
    <span class="grow">
      <b>Source</b>{" "}
      <span class="muted">
        {describeFiles(change)}. {notShown}
      </span>
    </span>
  );
  return (
    <div class="change-details">
      <dl class="facts divided">
        <Fact label="Purpose">
          <p class="lines">{description}</p>
        </Fact>
        {note !== undefined && (
          <Fact label="Author says">
            <blockquote class="lines">{note}</blockquote>
          </Fact>
        )}
        {warnings.length > 0 && (
          <Fact label="Warnings">
            {warnings.map((text) => (
              <Warning key={text} text={text} />
            ))}
          </Fact>
        )}
        <Fact label="Permissions">
          <Permissions {...change} />
        </Fact>
        {to !== null && replay && (
          <Fact label="Replay">
            <Replay {...replay} />
          </Fact>
        )}
        <Fact label="Tools">
          {tools.length > 0 ? (
            tools.map((tool) => <Tool key={tool.name} {...tool} />)
          ) : (
            <Point tone="good">No change</Point>
          )}
        </Fact>
        {packages.length > 0 && (
          <Fact label="Packages">
            <Packages {...change} />
          </Fact>
        )}
        {to !== null && (
          <Fact label="Examples">
            <Point tone={examples > 0 ? "good" : "plain"}>{count(examples, "passes", "pass")}</Point>
          </Fact>
        )}
        {needs.length > 0 && (
          <Fact label="Needs">
            <p>It can't be approved without the change to {needs.join(", ")}, which is waiting too.</p>
          </Fact>
        )}
      </dl>
      {/* Where there is nothing to decide, the source is what the person came for. */}
      <Fold class="source panel" open={!replay} summary={source}>
        {() => <Files {...change} />}
      </Fold>
      {action && <div class="change-actions pad">{action}</div>}
    </div>
  );
}

type ChangesProps = { summary: Summary[]; changes: AnyChange[]; action?(plugin: string): ComponentChildren };

/** Every line is drawn, since each may have a new permission. A lone plugin starts open. */
export function Changes({ summary, changes, action }: ChangesProps): JSX.Element {
  const byPlugin = new Map(changes.map((change) => [change.plugin, change]));
  const isAlone = summary.length === 1;
  const unlisted = isAlone
    ? []
    : summary.filter(hasUnlistedPermissions).flatMap(({ plugin }) => byPlugin.get(plugin) ?? []);
  return (
    <>
      <ul class="changes card divided" aria-label="Plugins that change">
        {summary.map((line) => {
          const change = byPlugin.get(line.plugin);
          return (
            <li key={line.plugin}>
              <Fold class="change panel" open={isAlone} summary={<SummaryLine {...line} />}>
                {() => change && <Details change={change} action={action?.(line.plugin)} />}
              </Fold>
            </li>
          );
        })}
      </ul>
      {unlisted.map((change) => (
        <Card key={change.plugin} title={`Permissions of ${change.plugin}`}>
          <div class="pad stack">
            <Permissions {...change} />
          </div>
        </Card>
      ))}
    </>
  );
}
