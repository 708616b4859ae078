import { sum } from "d3-array";
import type { JSX } from "preact";
import type { Change, Review } from "../../../../app/service/proposals.ts";
import { count } from "../../../../base/text.ts";
import type { Tone } from "../format.ts";
import { Badge } from "../ui/parts.tsx";

/** A change in a proposal, or a change between two generations. The latter has no note and no replay. */
export type AnyChange = Change & Partial<Review["changes"][number]>;

const countRisks = ({ permissionsAdded, risks, riskyPairs }: AnyChange): number =>
  permissionsAdded.length > 0 ? Object.keys(risks).length + riskyPairs.length : 0;

const countCrashes = ({ replay }: AnyChange): number =>
  replay?.crashes.filter(({ now }) => now === "crashes").length ?? 0;

/** The badges that sum up a change. Each has a tone, a function that counts it, and its singular and plural labels. */
const CONCERNS: [Tone, (change: AnyChange) => number | undefined, string, string?][] = [
  ["warn", (change) => change.permissionsAdded.length, "new permission"],
  ["bad", countRisks, "risk"],
  ["warn", (change) => change.replay?.different, "past call differs", "past calls differ"],
  ["bad", countCrashes, "input still crashes", "inputs still crash"],
  ["warn", (change) => change.warnings.length, "warning"],
];

export const listConcerns = (changes: AnyChange[]): [Tone, string][] =>
  CONCERNS.flatMap(([tone, measure, singular, plural]) => {
    const total = sum(changes, measure);
    return total > 0 ? [[tone, count(total, singular, plural)]] : [];
  });

export const Recap = ({ changes }: { changes: AnyChange[] }): JSX.Element => (
  <div class="row close">
    {changes.every(({ permissionsAdded }) => permissionsAdded.length === 0) && (
      <Badge tone="good">No new permission</Badge>
    )}
    {listConcerns(changes).map(([tone, text]) => (
      <Badge key={text} tone={tone}>
        {text}
      </Badge>
    ))}
  </div>
);
