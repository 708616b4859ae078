import type { JSX } from "preact";
import type { Review } from "../../../../app/service/proposals.ts";
import { clip, count } from "../../../../base/text.ts";
import type { Tone } from "../format.ts";
import { InlineCode } from "../ui/code.tsx";
import { Diff } from "../ui/diff.tsx";
import { Badge, type Parent, usePaged } from "../ui/parts.tsx";
import { Point } from "./point.tsx";

const FATES = { fixed: ["good", "Fixed"], crashes: ["bad", "Still crashes"], unknown: ["warn", "Can't tell"] } as const;

function PastCall({
  tool,
  input,
  fate: [tone, fate],
  children,
}: { tool: string; input: unknown; fate: readonly [Tone, string] } & Parent): JSX.Element {
  return (
    <div class="past">
      <div class="past-head">
        <span class="grow">
          <b class="mono">{tool}</b> <InlineCode text={clip(JSON.stringify(input), 300)} language="json" />
        </span>
        <Badge tone={tone}>{fate}</Badge>
      </div>
      <div class="stack close">{children}</div>
    </div>
  );
}

export function Replay({
  same,
  different,
  calls,
  crashes,
  unrecorded,
}: Review["changes"][number]["replay"]): JSX.Element {
  const all = same + different;
  const [shown, more] = usePaged(calls, 10, "calls");
  const detail = (
    <>
      {shown.map(({ tool, input, differences, more: others }, index) => (
        <PastCall key={index} tool={tool} input={input} fate={["warn", "Differs"]}>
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
      {crashes.map(({ tool, input, version, was, now, detail: outcome }, index) => (
        <PastCall key={index} tool={tool} input={input} fate={FATES[now]}>
          <p>
            It crashed {version} ({was.code}), and now: {outcome}
          </p>
        </PastCall>
      ))}
    </>
  );
  return (
    <Point
      tone={different > 0 ? "warn" : all > 0 ? "good" : "plain"}
      icon={different > 0 ? "differs" : all > 0 ? "check" : "dot"}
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
      {unrecorded > 0 && <p class="muted">{count(unrecorded, "call was", "calls were")} too large to record.</p>}
    </Point>
  );
}
