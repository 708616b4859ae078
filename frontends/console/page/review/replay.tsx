import type { JSX } from "preact";
import type { Review } from "../../../../app/service/proposals.ts";
import { clip, count } from "../../../../base/text.ts";
import type { Tone } from "../format.ts";
import { InlineCode } from "../ui/code.tsx";
import { Diff } from "../ui/diff.tsx";
import { Badge, type Parent, usePaged } from "../ui/parts.tsx";
import { Point } from "./point.tsx";

const OUTCOMES = {
  fixed: ["good", "Fixed"],
  crashes: ["bad", "Still crashes"],
  fails: ["bad", "Now fails"],
  unknown: ["warn", "Can't tell"],
} as const;

type PastCallProps = { tool: string; input: unknown; outcome: readonly [Tone, string] } & Parent;

function PastCall({ tool, input, outcome: [tone, label], children }: PastCallProps): JSX.Element {
  return (
    <div class="past frame">
      <div class="past-head">
        <span class="grow">
          <b class="mono">{tool}</b> <InlineCode text={clip(JSON.stringify(input), 300)} language="json" />
        </span>
        <Badge tone={tone}>{label}</Badge>
      </div>
      <div class="stack close">{children}</div>
    </div>
  );
}

export function Replay(replay: Review["changes"][number]["replay"]): JSX.Element {
  const { same, different, calls, crashes } = replay;
  const all = same + different;
  const [shown, more] = usePaged(calls, 10, "calls");
  const detail = (
    <>
      {shown.map(({ tool, input, differences, more: others }, index) => (
        <PastCall key={index} tool={tool} input={input} outcome={["warn", "Differs"]}>
          {differences.map(({ text, diff }, at) => (
            <div key={at} class="stack close">
              <p>{text}</p>
              {diff !== undefined && <Diff diff={diff} />}
            </div>
          ))}
          {others !== undefined && <p class="muted">And {count(others, "more difference")}.</p>}
        </PastCall>
      ))}
      {more}
      {crashes.map(({ tool, input, version, was, now, detail }, index) => (
        <PastCall key={index} tool={tool} input={input} outcome={OUTCOMES[now]}>
          <p>
            It crashed {version} ({was.code}), and now: {detail}
          </p>
        </PastCall>
      ))}
    </>
  );
  return (
    <Point
      tone={different > 0 ? "warn" : all > 0 ? "good" : "plain"}
      icon={different > 0 ? "differs" : undefined}
      detail={detail}
    >
      {all === 0 ? (
        <span class="muted">No past calls to replay</span>
      ) : (
        `${same} of ${count(all, "past call")} ${all === 1 ? "gives" : "give"} the same result`
      )}
      {all > 0 && (
        <span class="ratio" aria-hidden="true">
          <i class="good" style={{ flexGrow: same }} />
          <i class="warn" style={{ flexGrow: different }} />
        </span>
      )}
    </Point>
  );
}
