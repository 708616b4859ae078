// Shows what replaying a plugin's past calls found: the counts for each tool, and the groups of calls that differ.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { count } from "../../../../base/text.ts";
import { escaped } from "../../../shared/hidden.ts";
import {
  countReplayed,
  describeReplay,
  explainNoEvidence,
  nameSubject,
  type PastCall,
  type Replay as Report,
  shortenInput,
  USED_TODAY,
  VERDICTS,
} from "../../../shared/review-words.ts";
import { dateTime } from "../../../shared/words.ts";
import { useApi } from "../data/hooks.ts";
import { toSentence } from "../format.ts";
import { InlineCode, Value } from "../ui/code.tsx";
import { Button } from "../ui/controls.tsx";
import { Diff } from "../ui/diff.tsx";
import { Await, Badge, type Parent, usePaged } from "../ui/parts.tsx";
import { Point } from "./point.tsx";

const TONES = { same: "good", extended: "good", different: "bad", unknown: "warn" } as const;

const OUTCOMES = {
  fixed: ["good", "Fixed"],
  crashes: ["bad", "Still crashes"],
  fails: ["bad", "Now fails"],
  unknown: ["warn", "Can't tell"],
} as const;

const Counts = ({ tools }: Report): JSX.Element => (
  <ul class="counts frame divided" aria-label="Past calls of each tool">
    {tools.map((one) => (
      <li key={nameSubject(one)}>
        <b class="mono">{nameSubject(one)}</b>
        {countReplayed(one) === 0 ? (
          <span class="warn">{toSentence(explainNoEvidence(one))}</span>
        ) : (
          VERDICTS.map((verdict) => (
            <span key={verdict} class={one[verdict] > 0 ? TONES[verdict] : "muted"}>
              {one[verdict]} {verdict}
            </span>
          ))
        )}
      </li>
    ))}
  </ul>
);

const WholeInput = ({ id }: { id: number }): JSX.Element => (
  <Await loaded={useApi("GET /api/review/input", { id })}>{({ input }) => <Value value={input} />}</Await>
);

function Call({
  id,
  input,
  times = 1,
  children,
}: Pick<PastCall, "id" | "input"> & { times?: number } & Parent): JSX.Element {
  const [isWhole, setWhole] = useState(false);
  const { text, isCut } = shortenInput(input);
  return (
    <div class="stack close">
      {isWhole ? (
        <WholeInput id={id} />
      ) : (
        <div>
          <InlineCode text={text} language="json" /> {times > 1 && <span class="muted">{times} times </span>}
          {isCut && <Button label="Show the whole input" class="link" onClick={() => setWhole(true)} />}
        </div>
      )}
      {children}
    </div>
  );
}

function Group({ group, calls }: { group: Report["groups"][number]; calls: PastCall[] }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const others = calls.length - 1;
  return (
    <div class="past frame">
      <div class="past-head">
        <span class="grow">
          {count(group.count, "call")} of <b class="mono">{nameSubject(group)}</b>: {escaped(group.summary)}
        </span>
        <Badge tone={TONES[group.verdict]}>{toSentence(group.verdict)}</Badge>
      </div>
      {(isOpen ? calls : calls.slice(0, 1)).map((call) => (
        <Call key={call.id} {...call}>
          {call.differences.map(({ text, diff }, at) => (
            <div key={at} class="stack close">
              <p>{text}</p>
              {diff !== undefined && <Diff diff={diff} />}
            </div>
          ))}
          {!!call.more && <p class="muted">And {count(call.more, "more difference")}.</p>}
          {call.usedToday && <p class="muted">{toSentence(USED_TODAY)}.</p>}
        </Call>
      ))}
      {!isOpen && others > 0 && (
        <Button label={`Show ${count(others, "other call")}`} class="more" onClick={() => setOpen(true)} />
      )}
    </div>
  );
}

export function Replay(replay: Report): JSX.Element {
  const { different, unknown, tools, calls, crashes, time } = replay;
  const [groups, more] = usePaged(replay.groups, 10, "groups");
  const byGroup = Map.groupBy(calls, ({ group }) => group);
  const isClear = unknown === 0 && tools.length > 0 && tools.every((one) => countReplayed(one) > 0);
  const detail = (
    <>
      {tools.length > 0 && <Counts {...replay} />}
      {groups.map((group, index) => (
        <Group
          key={`${nameSubject(group)} ${group.verdict} ${group.summary}`}
          group={group}
          calls={byGroup.get(index) ?? []}
        />
      ))}
      {more}
      {crashes.map((crash) => (
        <div key={crash.id} class="past frame">
          <div class="past-head">
            <span class="grow">
              A call of <b class="mono">{nameSubject(crash)}</b> that crashed {crash.version}
              {crash.was.code !== "crashed" && ` (${crash.was.code})`}
            </span>
            <Badge tone={OUTCOMES[crash.now][0]}>{OUTCOMES[crash.now][1]}</Badge>
          </div>
          <Call {...crash}>
            <p>Now: {crash.detail}</p>
          </Call>
        </div>
      ))}
    </>
  );
  return (
    <Point
      tone={different > 0 ? "bad" : isClear ? "good" : "plain"}
      icon={different > 0 ? "differs" : isClear ? undefined : "question"}
      detail={detail}
    >
      {toSentence(describeReplay(replay))}. {time !== null && <span class="muted">Replayed at {dateTime(time)}.</span>}
    </Point>
  );
}
