import type { Review } from "../../../app/service/proposals.ts";
import { clip, count } from "../../../base/text.ts";
import { dim, green, indent, jsonText, lines, red, type Text, t, yellow } from "../text.ts";
import { diffView } from "./diff.ts";

type Replay = Review["changes"][number]["replay"];

const callView = (tool: string, input: unknown): Text => t`${tool} ${clip(jsonText(input).safe, 300)}`;

export function replaySummary({ same, different }: Replay): Text {
  const all = same + different;
  if (all === 0) return dim("no past calls to replay");
  const words = `${same} of ${count(all, "past call")} ${all === 1 ? "gives" : "give"} the same result`;
  return different > 0 ? yellow(words) : green(words);
}

const CRASH_OUTCOMES = {
  fixed: green("fixed"),
  crashes: red("still crashes"),
  fails: red("now fails"),
  unknown: yellow("can't tell"),
};

export function replayView(replay: Replay): Text {
  const { calls, crashes } = replay;
  return lines(
    replaySummary(replay),
    calls.map(({ tool, input, differences, more }) => {
      const details = differences.map(({ text, diff }) => [text, diff !== undefined && indent(diffView(diff))]);
      const rest = more !== undefined && dim(`and ${more} more`);
      return [t`${yellow("≠")} ${callView(tool, input)}`, indent([details, rest], "    ")];
    }),
    crashes.map(({ tool, input, version, was, now, detail }) => [
      t`${CRASH_OUTCOMES[now]}: ${callView(tool, input)}`,
      indent(`it crashed ${version} (${was.code}), and now: ${detail}`, "    "),
    ]),
  );
}
