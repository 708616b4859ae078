// The parts of a plugin's line in the summary: its mark, and the reasons for it.
import type { JSX } from "preact";
import type { Level, Summary } from "../../../../app/service/proposals.ts";
import { escaped } from "../../../shared/hidden.ts";
import { describeStep, LEVEL_WORDS, tallyLevels } from "../../../shared/review-words.ts";
import type { Tone } from "../format.ts";
import { type IconName, Mark } from "../ui/icon.tsx";
import { Badge } from "../ui/parts.tsx";

const MARKS: Record<Level, { tone: Tone; icon: IconName }> = {
  problem: { tone: "bad", icon: "close" },
  check: { tone: "warn", icon: "alert" },
  unproven: { tone: "plain", icon: "question" },
  fine: { tone: "good", icon: "check" },
};

export const SummaryLine = (line: Summary): JSX.Element => (
  <>
    <span role="img" aria-label={LEVEL_WORDS[line.level][0]}>
      <Mark {...MARKS[line.level]} />
    </span>
    <h2>{line.plugin}</h2>
    <span class="step muted">{describeStep(line)}</span>
    <span class="reasons">
      {line.reasons.map(({ kind, level, text }, index) => (
        <span key={index} class={`reason-${kind === "risk" ? "problem" : level}`}>
          {index > 0 && <span class="muted"> · </span>}
          {escaped(text)}
        </span>
      ))}
    </span>
  </>
);

export const Tally = ({ summary }: { summary: Summary[] }): JSX.Element => (
  <div class="row close">
    {tallyLevels(summary).map(({ level, text }) => (
      <Badge key={level} tone={MARKS[level].tone}>
        {text}
      </Badge>
    ))}
  </div>
);
