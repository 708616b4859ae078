import { sum } from "d3-array";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { UsageReport } from "../../../app/models/models.ts";
import { count } from "../../../base/text.ts";
import { dateTime } from "../../shared/words.ts";
import { useActivity, useApi } from "./data/hooks.ts";
import { chat } from "./data/live.ts";
import { useStore } from "./data/store.ts";
import { formatCompact, formatDay, formatNumber, formatUsd } from "./format.ts";
import { Chart } from "./ui/chart.tsx";
import { Choice } from "./ui/controls.tsx";
import { Await, Badge, Callout, Card, Empty, type Figure, Figures, Head, Table, usePaged } from "./ui/parts.tsx";

const KINDS = ["input", "output", "cacheRead", "cacheWrite"] as const;
const SPANS: [number, string][] = [
  [7, "Last 7 days"],
  [30, "Last 30 days"],
  [90, "Last 90 days"],
];
const UNITS: ["usd" | "tokens", string][] = [
  ["usd", "Dollars"],
  ["tokens", "Tokens"],
];
const NUMBER_COLUMNS = ["Requests", "Input", "Output", "Cache read", "Cache write", "Cost"];
const COLUMNS = [{ name: "Day" }, { name: "Model" }, ...NUMBER_COLUMNS.map((name) => ({ name, isNumber: true }))];
const DAY_MS = 86_400_000;

type Spending = UsageReport["spending"][number];

const total = (rows: Spending[], unit: "usd" | "tokens"): number =>
  sum(rows, (row) => sum(KINDS, (kind) => row[unit][kind]));
const shortDay = (day: string): string => formatDay(Date.parse(`${day}T12:00`));

function toFigure(label: string, used: number, limit: number | null, format: (value: number) => string): Figure {
  if (limit === null) return { label, value: format(used), note: "with no limit" };
  const tone = used >= limit ? "bad" : used >= limit * 0.8 ? "warn" : undefined;
  const note = (
    <>
      of {format(limit)}
      <span class="ratio" aria-hidden="true">
        <i class={tone ?? "accent"} style={{ width: `${Math.min(100, (100 * used) / limit)}%` }} />
      </span>
    </>
  );
  return { label, value: format(used), tone, note };
}

function Plot({ report: { today, spending }, days }: { report: UsageReport; days: number }): JSX.Element {
  const [unit, setUnit] = useState<"usd" | "tokens">(total(spending, "usd") > 0 ? "usd" : "tokens");
  const dates = Array.from({ length: days }, (_, index) =>
    new Date(Date.parse(today.day) - (days - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
  const models = [...Map.groupBy(spending, ({ model }) => model)].sort(
    ([, a], [, b]) => total(b, unit) - total(a, unit),
  );
  const others = models.splice(5).flatMap(([, rows]) => rows);
  if (others.length > 0) models.push(["Others", others]);
  const series = models.map(([name, rows]) => {
    const byDay = Map.groupBy(rows, ({ day }) => day);
    return { name, values: dates.map((date) => total(byDay.get(date) ?? [], unit)) };
  });
  const limit = unit === "usd" ? today.limitUsd : today.limitTokens;
  return (
    <Card title="By day" action={<Choice label="Unit" value={unit} options={UNITS} onChange={setUnit} />}>
      <Chart
        title="Spending by day"
        kind="stack"
        labels={dates.map(shortDay)}
        series={series}
        format={unit === "usd" ? formatUsd : undefined}
        limit={limit === null ? undefined : { name: "Daily budget", value: limit }}
      />
    </Card>
  );
}

function Ledger({ spending }: UsageReport): JSX.Element {
  const newestFirst = spending.toSorted((a, b) => b.day.localeCompare(a.day));
  const [rows, more] = usePaged(newestFirst, 30, "rows");
  return (
    <Card title="By model">
      <Table label="Spending by model" columns={COLUMNS}>
        {rows.map((row, index) => (
          <tr key={index}>
            <td class="tight">{shortDay(row.day)}</td>
            <td>
              {row.model} {row.subscription && <Badge>subscription</Badge>}
            </td>
            <td class="number">{formatNumber(row.requests)}</td>
            {KINDS.map((kind) => (
              <td key={kind} class="number" title={formatUsd(row.usd[kind])}>
                {formatCompact(row.tokens[kind])}
              </td>
            ))}
            <td class="number">
              {row.unpriced < row.requests && <b>{formatUsd(total([row], "usd"))}</b>}{" "}
              {row.unpriced > 0 && <Badge tone="warn">{row.unpriced} with no price</Badge>}
            </td>
          </tr>
        ))}
      </Table>
      {more}
      {spending.some(({ subscription }) => subscription) && (
        <p class="pad muted small">On a subscription, the dollars are what an API key would have paid.</p>
      )}
    </Card>
  );
}

function Report({ report, days }: { report: UsageReport; days: number }): JSX.Element {
  const { today, spending, unsettled, windows } = report;
  const { spent } = useStore(chat) ?? {};
  const quotas = windows.map(({ subscription, name, usedPercent, resetsAt }): Figure => {
    const hasReset = resetsAt !== null && resetsAt <= Date.now();
    const until = resetsAt === null ? undefined : `${hasReset ? "it reset at" : "until"} ${dateTime(resetsAt)}`;
    return { label: `${subscription}, ${name}`, value: `${usedPercent}% ${hasReset ? "were " : ""}used`, note: until };
  });
  const requests = sum(spending, (row) => row.requests);
  const totals = [
    toFigure("Today", today.usd, today.limitUsd, formatUsd),
    toFigure("Tokens today", today.tokens, today.limitTokens, formatCompact),
    toFigure("Tokens in this console", spent?.tokens ?? 0, spent?.limitTokens ?? null, formatCompact),
    { label: `Last ${days} days`, value: formatUsd(total(spending, "usd")), note: count(requests, "request") },
  ];
  return (
    <>
      <Figures items={totals} />
      {quotas.length > 0 && <Figures items={quotas} />}
      {unsettled.map(({ day, model, usd, tokens, requests }) => (
        <Callout key={day + model} tone="plain">
          {shortDay(day)}: {formatUsd(usd)} and {formatCompact(tokens)} tokens also count, the most that{" "}
          {count(requests, "request")} to {model} can cost, while still running or after being killed.
        </Callout>
      ))}
      {spending.length === 0 ? (
        <Empty icon="spending" title={`No model was called in the last ${days} days`}>
          Each request is counted here, and none is sent past the budget.
        </Empty>
      ) : (
        <>
          <Plot report={report} days={days} />
          <Ledger {...report} />
        </>
      )}
    </>
  );
}

export function SpendingPage(): JSX.Element {
  const [days, setDays] = useState(30);
  const loaded = useApi("GET /api/usage", { days }, useActivity());
  return (
    <div class="page">
      <Head title="Spending" about="What models have cost in all of your projects, against the budget.">
        <Choice label="Time span" value={days} options={SPANS} onChange={setDays} />
      </Head>
      <Await loaded={loaded}>{(report) => <Report report={report} days={days} />}</Await>
    </div>
  );
}
