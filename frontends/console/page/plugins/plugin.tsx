import type { JSX } from "preact";
import type { Crash, LogLine, PluginDetails } from "../../../../app/service/plugins.ts";
import { dateTime } from "../../../shared/words.ts";
import type { ProjectStatus } from "../../api.ts";
import { api } from "../data/client.ts";
import { useAction, useActivity, useApi, useJustMoved } from "../data/hooks.ts";
import { linkTo } from "../data/route.ts";
import { formatTime, toSentence } from "../format.ts";
import { RollbackButton } from "../generations/rollback.tsx";
import { Point } from "../review/point.tsx";
import { InlineCode, Value } from "../ui/code.tsx";
import { Button } from "../ui/controls.tsx";
import { Await, Callout, Card, Fact, Head, Problem, Timestamp, usePaged, Warning } from "../ui/parts.tsx";
import { StateBadge } from "./list.tsx";
import { Plots, Summary } from "./statistics.tsx";
import { ToolPanel } from "./tool.tsx";

function LastCrash({ time, version, in: where, error, file, line, source = "", input }: Crash): JSX.Element {
  return (
    <Card title="Last crash" action={<Timestamp time={time} />}>
      <dl class="facts divided">
        <Fact label="Error">
          <p>
            <span class="lines">{error.message}</span> <span class="code-name">{error.code}</span>
          </p>
        </Fact>
        <Fact label="Where">
          <p>
            <span class="mono">{file ? `${file}:${line}` : where}</span>{" "}
            <span class="muted">
              {file && `in ${where}, `}version {version}
            </span>
          </p>
          {file && (
            <div class="diff frame">
              <div class="line removed culprit">
                <span class="line-number">{line}</span>
                <InlineCode text={source} language="ts" />
              </div>
            </div>
          )}
        </Fact>
        <Fact label="Input">
          <Value value={input} />
        </Fact>
      </dl>
    </Card>
  );
}

function Logs({ lines }: { lines: LogLine[] }): JSX.Element {
  const [shown, more] = usePaged(lines.toReversed(), 30, "lines");
  if (lines.length === 0)
    return (
      <p class="pad muted">
        It has printed nothing. What it passes to <code>console.log</code> shows here.
      </p>
    );
  return (
    <>
      <ol class="logs mono">
        {shown.map(({ time, version, level, text }, index) => (
          <li key={index}>
            <time class="muted" title={`${dateTime(time)}, version ${version}`}>
              {formatTime(time)}
            </time>
            <span class={level === "error" ? "bad" : level === "warn" ? "warn" : "muted"}>{level}</span>
            <span class="lines">{text}</span>
          </li>
        ))}
      </ol>
      {more}
    </>
  );
}

function Facts({ permissions, packages, requires, approvedIn }: PluginDetails): JSX.Element {
  const needs = Object.entries(requires).map((pair) => pair.join(" "));
  return (
    <Card>
      <dl class="facts divided">
        <Fact label="Permissions">
          {permissions.map((text) => (
            <Point key={text} tone="plain" icon="shield">
              {toSentence(text)}
            </Point>
          ))}
          {permissions.length === 0 && <Point tone="good">None</Point>}
        </Fact>
        {packages.length > 0 && (
          <Fact label="Packages">{packages.map(({ name, version }) => `${name} ${version}`).join(", ")}</Fact>
        )}
        {needs.length > 0 && <Fact label="Requires">{needs.join(", ")}</Fact>}
        {approvedIn !== null && (
          <Fact label="Approved">
            <p>
              In <a href={linkTo("generations", approvedIn)}>generation {approvedIn}</a>
            </p>
          </Fact>
        )}
      </dl>
    </Card>
  );
}

export function PluginPage({ name, status }: { name: string; status: ProjectStatus }): JSX.Element {
  const current = status.plugins.find((plugin) => plugin.name === name);
  const version = JSON.stringify([useActivity(), status.generation, current]);
  const loaded = useApi("GET /api/plugin", { name }, version);
  const logs = useApi("GET /api/logs", { plugin: name }, version);
  const { busy, error, run } = useAction();
  const { data } = loaded;
  const isPaused = current?.state === "paused";
  // Ignores clicks just after the state changes, or a click aimed at Disable could land on Enable, which replaces it.
  const mustWait = useJustMoved(`${isPaused} ${current?.disabled}`) || busy;
  const renderToggle = (on: boolean): JSX.Element => (
    <Button
      label={on ? "Enable" : "Disable"}
      aria-disabled={mustWait}
      onClick={() => mustWait || run(() => api("POST /api/enable", { plugin: name, on }))}
    />
  );
  const restoreButton = current?.savedCopy !== undefined && (
    <RollbackButton generation={current.savedCopy} storageOf={name} status={status} />
  );
  return (
    <div class="page">
      <Head
        title={name}
        up={{ href: linkTo("plugins"), label: "Plugins" }}
        about={data?.description}
        beside={
          data && (
            <>
              <span class="muted">{data.version}</span>
              <StateBadge {...data} />
            </>
          )
        }
      >
        {current && !status.safeMode && (
          <>
            {renderToggle(isPaused)}
            {isPaused && !current.disabled && renderToggle(false)}
          </>
        )}
      </Head>
      <Problem error={error} />
      <Await loaded={loaded}>
        {(details) => (
          <>
            {details.reason && !status.safeMode && <Warning text={details.reason} action={restoreButton} />}
            {details.probation?.kept && <Warning text={details.probation.kept} />}
            {details.state === "inactive" && (
              <Callout tone="plain">
                The active generation doesn't have this plugin. Its storage and logs are kept.
              </Callout>
            )}
            <Summary {...details} />
            <Facts {...details} />
            {details.lastCrash && <LastCrash {...details.lastCrash} />}
            {details.tools.length > 0 && <Plots plugin={name} version={version} />}
            {details.tools.length > 0 && (
              <Card title="Tools">
                {details.tools.map((tool) => (
                  <ToolPanel
                    key={tool.name}
                    tool={tool}
                    plugin={name}
                    open={details.tools.length === 1}
                    isScreen={status.screens.some((screen) => screen.name === tool.name)}
                  />
                ))}
              </Card>
            )}
            <Card title="Logs">
              <Await loaded={logs}>{({ lines }) => <Logs lines={lines} />}</Await>
            </Card>
          </>
        )}
      </Await>
    </div>
  );
}
