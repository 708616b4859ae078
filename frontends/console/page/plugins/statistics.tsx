import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Activity } from "../../../../app/project/activity.ts";
import type { PluginDetails } from "../../../../app/service/plugins.ts";
import { count } from "../../../../base/text.ts";
import { size } from "../../../shared/words.ts";
import { useApi } from "../data/hooks.ts";
import { formatDay, formatMs, formatTime } from "../format.ts";
import { Chart } from "../ui/chart.tsx";
import { Choice } from "../ui/controls.tsx";
import { Await, Card, type Figure, Figures } from "../ui/parts.tsx";

const SPANS: [number, string][] = [
  [1, "Last hour"],
  [24, "Last 24 hours"],
  [168, "Last 7 days"],
];

export function Summary({ calls, failures, crashes, latencyMs, storageBytes }: PluginDetails): JSX.Element {
  const items: Figure[] = [
    { label: "Calls", value: calls, note: "of every version" },
    {
      label: "Failures",
      value: failures,
      note: count(crashes, "crash", "crashes"),
      tone: crashes > 0 ? "bad" : undefined,
    },
    {
      label: "Median latency",
      value: latencyMs ? formatMs(latencyMs.median) : "–",
      note: latencyMs && `95% within ${formatMs(latencyMs.p95)}`,
    },
    { label: "Storage", value: size(storageBytes) },
  ];
  return <Figures items={items} />;
}

function ActivityCharts({ buckets, hours }: Activity & { hours: number }): JSX.Element {
  if (buckets.every(({ calls }) => calls === 0))
    return <p class="pad muted">None of its tools was called in that time.</p>;
  const labels = buckets.map(({ time }) => `${hours > 24 ? `${formatDay(time)} ` : ""}${formatTime(time).slice(0, 5)}`);
  return (
    <div class="pair">
      <Chart
        title="Calls"
        kind="stack"
        labels={labels}
        series={[
          { name: "Succeeded", values: buckets.map(({ calls, failures }) => calls - failures) },
          { name: "Failed", values: buckets.map(({ failures }) => failures), colour: "bad" },
        ]}
      />
      <Chart
        title="Latency"
        kind="line"
        labels={labels}
        format={formatMs}
        series={[
          { name: "Median latency", values: buckets.map(({ medianMs }) => medianMs) },
          { name: "95th percentile", values: buckets.map(({ p95Ms }) => p95Ms) },
        ]}
      />
    </div>
  );
}

export function Plots({ plugin, version }: { plugin: string; version: unknown }): JSX.Element {
  const [hours, setHours] = useState(24);
  const loaded = useApi("GET /api/activity", { plugin, hours }, version);
  return (
    <Card title="Activity" action={<Choice label="Time span" value={hours} options={SPANS} onChange={setHours} />}>
      <Await loaded={loaded}>{(activity) => <ActivityCharts {...activity} hours={hours} />}</Await>
    </Card>
  );
}
