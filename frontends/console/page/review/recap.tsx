import type { JSX } from "preact";
import type { Change, Review } from "../../../../app/service/proposals.ts";
import { count } from "../../../../base/text.ts";
import type { Tone } from "../format.ts";
import { Badge } from "../ui/parts.tsx";

/** A proposal's change, or one between two generations, which has no note and no replay. */
export type AnyChange = Change & Partial<Review["changes"][number]>;

/** What most deserves a look in these changes. */
export function concernsOf(changes: AnyChange[]): [Tone, string][] {
  const concern = (
    tone: Tone,
    of: (change: AnyChange) => number | undefined,
    one: string,
    many?: string,
  ): [Tone, string][] => {
    const total = changes.reduce((sum, change) => sum + (of(change) ?? 0), 0);
    return total > 0 ? [[tone, count(total, one, many)]] : [];
  };
  return [
    ...concern("warn", ({ permissionsAdded }) => permissionsAdded.length, "new permission"),
    ...concern(
      "bad",
      ({ permissionsAdded, risks, riskyPairs }) =>
        permissionsAdded.length && Object.keys(risks).length + riskyPairs.length,
      "risk",
    ),
    ...concern("warn", ({ replay }) => replay?.different, "past call differs", "past calls differ"),
    ...concern(
      "bad",
      ({ replay }) => replay?.crashes.filter(({ now }) => now === "crashes").length,
      "input still crashes",
      "inputs still crash",
    ),
    ...concern("warn", ({ warnings }) => warnings.length, "warning"),
  ];
}

export const Recap = ({ changes }: { changes: AnyChange[] }): JSX.Element => (
  <div class="row recap">
    {changes.every(({ permissionsAdded }) => permissionsAdded.length === 0) && (
      <Badge tone="good">No new permission</Badge>
    )}
    {concernsOf(changes).map(([tone, text]) => (
      <Badge key={text} tone={tone}>
        {text}
      </Badge>
    ))}
  </div>
);
