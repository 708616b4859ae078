import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Activity } from "../../../../app/project/activity.ts";
import { useApi } from "../data/hooks.ts";
import { clock, day, duration } from "../format.ts";
import { Chart } from "../ui/chart.tsx";
import { Await, Card, Choice } from "../ui/parts.tsx";

const SPANS: [number, string][] = [
  [1, "Last hour"],
  [24, "Last 24 hours"],
  [168, "Last 7 days"],
];

function Both({ buckets, hours }: Activity & { hours: number }): JSX.Element {
  if (buckets.every(({ calls }) => calls === 0))
    return <p class="pad muted">None of its tools was called in that time.</p>;
  const labels = buckets.map(({ time }) => `${hours > 24 ? `${day(time)} ` : ""}${clock(time).slice(0, 5)}`);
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
        format={duration}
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
      <Await loaded={loaded}>{(activity) => <Both {...activity} hours={hours} />}</Await>
    </Card>
  );
}
