// The review as `plugin_propose` gives it to the agent: every count, but only a few calls of each group.
import { clipJson } from "../../base/text.ts";
import type { Review, ReviewedChange } from "../../generations/review/review.ts";

const MAX_GROUPS = 8;
const CALLS_PER_GROUP = 2;
const MAX_DIFFERENCES = 4;
const MAX_INPUT_CHARS = 500;

function shortenReplay({ groups, calls, crashes, ...counts }: ReviewedChange["replay"]): object {
  const byGroup = Map.groupBy(calls, ({ group }) => group);
  const shownGroups = groups.slice(0, MAX_GROUPS);
  const examples = shownGroups.flatMap((_, index) => byGroup.get(index)?.slice(0, CALLS_PER_GROUP) ?? []);
  return {
    ...counts,
    time: undefined,
    groups: shownGroups,
    moreGroups: groups.length - shownGroups.length || undefined,
    calls: examples.map(({ tool, input, group, times, differences, more = 0 }) => ({
      group,
      tool,
      input: clipJson(input, MAX_INPUT_CHARS),
      times,
      differences: differences
        .slice(0, MAX_DIFFERENCES)
        .map(({ in: where, text, diff }) => ({ in: where, text, diff })),
      more: more + Math.max(0, differences.length - MAX_DIFFERENCES) || undefined,
    })),
    crashes: crashes.map(({ tool, input, version, was, now, detail }) => {
      return { tool, input: clipJson(input, MAX_INPUT_CHARS), version, was, now, detail };
    }),
  };
}

/** Worst first. `review` must be the one for the agent, so that no level tells what is withheld from it. */
export function listWaiting({ summary, changes }: Review): object[] {
  const byPlugin = new Map(changes.map((change) => [change.plugin, change]));
  return summary.map(({ plugin, from, to, level, reasons }) => {
    const { permissionsAdded, warnings, replay } = byPlugin.get(plugin) as ReviewedChange;
    return {
      plugin,
      from,
      to,
      level,
      summary: reasons.map(({ text }) => text).join("; "),
      permissionsAdded,
      warnings,
      replay: shortenReplay(replay),
    };
  });
}
