import type { JSX } from "preact";
import type { Crash, LogLine, PluginDetails } from "../../../../app/service/plugins.ts";
import { count } from "../../../../base/text.ts";
import { dateTime, size } from "../../../shared/words.ts";
import type { ProjectStatus } from "../../api.ts";
import { api } from "../data/client.ts";
import { useAction, useActivity, useApi, useJustMoved } from "../data/hooks.ts";
import { linkTo } from "../data/route.ts";
import { clock, duration, sentence } from "../format.ts";
import { RollbackButton } from "../generations/rollback.tsx";
import { Point } from "../review/point.tsx";
import { InlineCode, Value } from "../ui/code.tsx";
import { Await, Callout, Card, Fact, Figures, Head, Message, Problem, usePaged, When } from "../ui/parts.tsx";
import { State } from "./list.tsx";
import { Plots } from "./plots.tsx";
import { ToolPanel } from "./tool.tsx";

function LastCrash({ time, version, in: where, error, file, line, source = "", input }: Crash): JSX.Element {
  return (
    <Card title="Last crash" action={<When time={time} />}>
      <dl class="facts">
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
            <div class="diff">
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
              {clock(time)}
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

function Summary({ calls, failures, crashes, latencyMs, storageBytes }: PluginDetails): JSX.Element {
  return (
    <Figures
      items={[
        { label: "Calls", value: calls, note: "of every version" },
        {
          label: "Failures",
          value: failures,
          note: count(crashes, "crash", "crashes"),
          tone: crashes > 0 ? "bad" : undefined,
        },
        {
          label: "Median latency",
          value: latencyMs ? duration(latencyMs.median) : "–",
          note: latencyMs && `95% within ${duration(latencyMs.p95)}`,
        },
        { label: "Storage", value: size(storageBytes) },
      ]}
    />
  );
}

function Holds({ permissions, packages, requires, approvedIn }: PluginDetails): JSX.Element {
  const needs = Object.entries(requires).map((pair) => pair.join(" "));
  return (
    <Card>
      <dl class="facts">
        <Fact label="Permissions">
          {permissions.map((text) => (
            <Point key={text} tone="plain" icon="shield">
              {sentence(text)}
            </Point>
          ))}
          {permissions.length === 0 && (
            <Point tone="good" icon="check">
              None
            </Point>
          )}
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
  // Enable takes the place of Disable, also when the plugin is paused from elsewhere.
  const mustWait = useJustMoved(`${isPaused} ${current?.disabled}`) || busy;
  const turn = (on: boolean): JSX.Element => (
    <button
      type="button"
      aria-disabled={mustWait}
      onClick={() => mustWait || run(() => api("POST /api/enable", { plugin: name, on }))}
    >
      {on ? "Enable" : "Disable"}
    </button>
  );
  const offer = current?.savedCopy !== undefined && (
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
              <State {...data} />
            </>
          )
        }
      >
        {current && !status.safeMode && (
          <>
            {turn(isPaused)}
            {isPaused && !current.disabled && turn(false)}
          </>
        )}
      </Head>
      <Problem error={error} />
      <Await loaded={loaded}>
        {(details) => (
          <>
            {details.reason && !status.safeMode && (
              <Callout tone="warn" action={offer}>
                <Message text={details.reason} />
              </Callout>
            )}
            {details.probation?.kept && (
              <Callout tone="warn">
                <Message text={details.probation.kept} />
              </Callout>
            )}
            {details.state === "inactive" && (
              <Callout tone="plain">
                The active generation doesn't have this plugin. Its storage and logs are kept.
              </Callout>
            )}
            <Summary {...details} />
            <Holds {...details} />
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
