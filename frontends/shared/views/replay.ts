// Shows what replaying a plugin's past calls found.
import { clip, count } from "../../../base/text.ts";
import {
  countReplayed,
  describeReplay,
  type Evidence,
  explainNoEvidence,
  nameSubject,
  type PastCall,
  type Replay,
  shortenDifference,
  shortenInput,
  USED_TODAY,
  VERDICTS,
} from "../review-words.ts";
import { dim, green, indent, joined, lines, red, type Text, t, table, yellow } from "../text.ts";
import { dateTime } from "../words.ts";
import { diffView } from "./diff.ts";

const COLOURS = { same: green, extended: green, different: red, unknown: yellow };
const SIGNS = { extended: "+", different: "≠", unknown: "?" };
const CRASH_OUTCOMES = {
  fixed: green("fixed"),
  crashes: red("still crashes"),
  fails: red("now fails"),
  unknown: yellow("can't tell"),
};

const GROUPS_IN_BRIEF = 3;
const MAX_BRIEF_INPUT_CHARS = 50;

function headlineView(replay: Replay): Text {
  const isClear = replay.unknown === 0 && countReplayed(replay) > 0;
  return (replay.different > 0 ? red : isClear ? green : yellow)(describeReplay(replay));
}

function countsView(evidence: Evidence): Text {
  if (countReplayed(evidence) === 0) return yellow(explainNoEvidence(evidence));
  const counts = VERDICTS.map((verdict) =>
    (evidence[verdict] ? COLOURS[verdict] : dim)(`${evidence[verdict]} ${verdict}`),
  );
  return joined(", ", counts);
}

function inputView(call: Pick<PastCall, "id" | "input">): Text {
  const { text, isCut } = shortenInput(call.input);
  return lines(text, isCut && dim(`\`rho review --input ${call.id}\` shows the whole input`));
}

function callView(call: PastCall): Text {
  const { differences, more, times, usedToday } = call;
  return lines(
    t`${inputView(call)}${times > 1 && dim(` (${times} times)`)}`,
    indent([
      differences.map(({ text, diff }) => [text, diff !== undefined && indent(diffView(diff))]),
      more !== undefined && more > 0 && dim(`and ${count(more, "more difference")}`),
      usedToday && dim(USED_TODAY),
    ]),
  );
}

/** Shows each group with one of its calls, or with all that are distinct. */
function groupsView({ groups, calls }: Replay, hasAllCalls: boolean): Text[] {
  const byGroup = Map.groupBy(calls, ({ group }) => group);
  return groups.map((group, index) => {
    const { verdict, summary } = group;
    const members = byGroup.get(index) ?? [];
    const shown = hasAllCalls ? members : members.slice(0, 1);
    const left = members.length - shown.length;
    return lines(
      t`${COLOURS[verdict](SIGNS[verdict])} ${count(group.count, "call")} of ${nameSubject(group)}: ${summary}`,
      indent([shown.map(callView), left > 0 && dim(`and ${count(left, "other call")}, which --calls lists`)], "    "),
    );
  });
}

export function replayView(replay: Replay, hasAllCalls: boolean): Text {
  const { tools, crashes, time } = replay;
  return lines(
    headlineView(replay),
    time !== null && dim(`replayed at ${dateTime(time)}`),
    tools.length > 0 && table(tools.map((one) => [nameSubject(one), countsView(one)])),
    groupsView(replay, hasAllCalls),
    crashes.map((crash) => [
      t`${CRASH_OUTCOMES[crash.now]}: ${nameSubject(crash)} ${inputView(crash)}`,
      indent(`it crashed ${crash.version} (${crash.was.code}), and now: ${crash.detail}`, "    "),
    ]),
  );
}

/** The headline, and one call of each of the worst groups. */
export function briefReplayView(replay: Replay): Text {
  const { groups, calls, time } = replay;
  const examples = groups.slice(0, GROUPS_IN_BRIEF).map((group, index) => {
    const { input, differences = [] } = calls.find((call) => call.group === index) ?? {};
    const others = group.count > 1 && dim(` and ${group.count - 1} more`);
    const sign = COLOURS[group.verdict](SIGNS[group.verdict]);
    return [
      t`${sign} ${nameSubject(group)} ${clip(shortenInput(input ?? {}).text, MAX_BRIEF_INPUT_CHARS)}${others}`,
      indent(shortenDifference(differences[0]?.text ?? group.summary), "    "),
    ];
  });
  const left = groups.length - examples.length;
  return lines(
    t`${headlineView(replay)}${time !== null && dim(` (as of ${dateTime(time).slice(0, -3)})`)}`,
    examples,
    left > 0 && dim(`and ${count(left, "more group")}`),
  );
}
