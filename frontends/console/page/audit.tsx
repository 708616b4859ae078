import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { AuditEvent, Verified } from "../../../app/project/audit-log.ts";
import type { Failure } from "../../../base/errors.ts";
import { isObject } from "../../../base/json.ts";
import { clip, count } from "../../../base/text.ts";
import { dateTime } from "../../shared/words.ts";
import type { AuditFilter, AuditMessages } from "../api.ts";
import { api, listen } from "./data/client.ts";
import { useAction, useDebounced } from "./data/hooks.ts";
import { throttle } from "./data/store.ts";
import { formatDay, formatMs, formatTime } from "./format.ts";
import { Value } from "./ui/code.tsx";
import { Button, Checkbox, Choice, Search } from "./ui/controls.tsx";
import { Callout, Empty, Fold, Head, Loading, Problem } from "./ui/parts.tsx";

const PAGE = 100;
/** The most events that the API returns. */
const MAX_EVENTS = 5000;
const DRAW_MS = 100;
const TYPES: [string, string][] = [
  ["", "All events"],
  ["tool", "Tool calls"],
  ["model,budget", "Model requests"],
  ["agent,task,hook", "The agent"],
  ["checkpoint", "Checkpoints and undos"],
  ["proposal,generation,folder", "Proposals and generations"],
  ["plugin,trial", "Plugins and trials"],
  ["safe-mode,policy,secret,login", "Settings"],
];
const SPANS: [number, string][] = [
  [0, "Any time"],
  [0.25, "Last 15 minutes"],
  [1, "Last hour"],
  [24, "Last 24 hours"],
  [168, "Last 7 days"],
];
/** Ids and hashes mean little to a reader, so a row's summary omits them, and the fields that have their own column. */
const LINKING_FIELDS = ["v", "run", "seq", "prev", "hash", "call", "request", "digest"];
const NOT_SHOWN = new Set([...LINKING_FIELDS, "time", "type", "ok", "tool", "durationMs"]);

function describeEvent(event: AuditEvent): string {
  const { type, error, checkpoint, kind, by, message, files, redo } = event;
  if (isObject(error)) return `${error.code}: ${error.message}`;
  if (type === "checkpoint.taken")
    return `Checkpoint ${checkpoint} keeps the files as they were before this ${kind}: ${by}`;
  if (type === "checkpoint.warning") return String(message);
  if (type === "checkpoint.restored")
    return `Put ${count(Number(files), "file")} back to before checkpoint ${checkpoint}. Checkpoint ${redo} takes that back.`;
  const fields = Object.entries(event).filter(
    ([name, value]) => !NOT_SHOWN.has(name) && !(Array.isArray(value) && value.length === 0),
  );
  return fields.map(([name, value]) => `${name}=${clip(JSON.stringify(value), 200)}`).join(" ");
}

function Row({ event }: { event: AuditEvent }): JSX.Element {
  const { time, type, tool, error, durationMs, ok } = event;
  const summary = (
    <>
      <time class="muted" title={dateTime(time)}>
        {formatDay(time) !== formatDay(Date.now()) && `${formatDay(time)} `}
        {formatTime(time)}
      </time>
      <span class={error || ok === false || type === "checkpoint.warning" ? "event-type bad" : "event-type"}>
        {type}
      </span>
      <span class="grow clip">
        {typeof tool === "string" && <b>{tool} </b>}
        <span class="muted">{clip(describeEvent(event), 300)}</span>
      </span>
      {typeof durationMs === "number" && <span class="muted">{formatMs(durationMs)}</span>}
    </>
  );
  return (
    <Fold class="event" summary={summary}>
      {() => <Value value={event} />}
    </Fold>
  );
}

type EventList = { events?: AuditEvent[]; error?: Failure };

/** Follows the latest events that match the filter, newest first. The list is frozen while `isPaused`. */
function useEvents({ last = PAGE, ...filter }: AuditFilter, hours: number, isPaused: boolean): EventList {
  const [state, setState] = useState<EventList>({});
  useEffect(() => {
    if (isPaused) return;
    const unmounted = new AbortController();
    let events: AuditEvent[] = [];
    const draw = throttle(DRAW_MS, () => {
      events = events.slice(-last);
      if (!unmounted.signal.aborted) setState({ events: events.toReversed() });
    });
    const since = hours > 0 ? Date.now() - hours * 3_600_000 : undefined;
    void listen<AuditMessages>("/api/audit/events", { ...filter, last, since }, unmounted.signal, {
      opened() {
        events = [];
        draw();
      },
      lost: (error) => setState((old) => ({ ...old, error })),
      on: {
        audit(event) {
          events.push(event);
          draw();
        },
      },
    });
    return () => unmounted.abort();
  }, [JSON.stringify(filter), last, hours, isPaused]);
  return state;
}

function Verification({ ok, files, lines, lastHash, problems }: Verified): JSX.Element {
  const intact =
    files === 0
      ? "This project has no audit log yet."
      : `The log is whole: ${count(lines, "line")} in ${count(files, "file")}.`;
  return (
    <Callout tone={ok ? "good" : "bad"} role="status">
      <b>{ok ? intact : "The log is not as rho wrote it."}</b>
      {ok && lastHash && (
        <p>
          Its last hash is <code>{lastHash}</code>. Kept elsewhere, that shows later that nothing up to here was
          rewritten.
        </p>
      )}
      {problems.map(({ file, line, code, message }, index) => (
        <p key={index}>
          <code>
            {file}
            {line !== undefined && `:${line}`}
          </code>{" "}
          {message} <span class="code-name">{code}</span>
        </p>
      ))}
    </Callout>
  );
}

export function AuditPage({ tool: given = "" }: { tool?: string }): JSX.Element {
  const [filter, setFilter] = useState({ tool: given, type: "", hours: 0, failed: false, last: PAGE, isPaused: false });
  const { type, hours, failed, last, isPaused } = filter;
  const change = (part: Partial<typeof filter>): void => setFilter({ ...filter, isPaused: false, ...part });
  const tool = useDebounced(filter.tool.trim());
  const query = { type: type || undefined, tool: tool || undefined, failed: failed || undefined, last };
  const { events, error } = useEvents(query, hours, isPaused);
  const [verified, setVerified] = useState<Verified>();
  const verifying = useAction();
  return (
    <div class="page wide">
      <Head title="Audit log" about="Every call and decision of every rho process in this project, newest first.">
        <button type="button" onClick={() => change({ isPaused: !isPaused })}>
          <i class={isPaused ? "light" : "light good"} />
          {isPaused ? "Resume" : "Pause"}
        </button>
        <Button
          icon="review"
          label={verifying.busy ? "Verifying…" : "Verify"}
          aria-disabled={verifying.busy}
          onClick={() => verifying.run(async () => setVerified(await api("GET /api/audit/verify", {})))}
        />
      </Head>
      <Problem error={verifying.error ?? error} />
      {verified && <Verification {...verified} />}
      <div class="filters">
        <Search label="A tool's exact name" value={filter.tool} onChange={(text) => change({ tool: text })} />
        <Choice label="Kind of event" value={type} options={TYPES} onChange={(one) => change({ type: one })} />
        <Choice label="Time span" value={hours} options={SPANS} onChange={(one) => change({ hours: one })} />
        <Checkbox label="Only failures" checked={failed} onChange={() => change({ failed: !failed })} />
      </div>
      {!events ? (
        !error && <Loading />
      ) : events.length === 0 ? (
        <Empty
          icon="audit"
          title={type || tool || hours || failed ? "No event matches these filters" : "Nothing has happened yet"}
        >
          New events show here as they are written.
        </Empty>
      ) : (
        <div class="card mono divided">
          {events.map((event) => (
            <Row key={String(event.hash)} event={event} />
          ))}
        </div>
      )}
      {events?.length === last && last < MAX_EVENTS && (
        <Button
          label="Show older events"
          class="more"
          onClick={() => change({ last: Math.min(MAX_EVENTS, last * 2) })}
        />
      )}
    </div>
  );
}
