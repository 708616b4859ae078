// Wording of the review that the terminal and the console's page share.
import type { Change, Level, Review, ReviewedChange, Summary } from "../../app/service/proposals.ts";
import { clip, clipStart, count, listSome } from "../../base/text.ts";
import { versions } from "./words.ts";

export type Replay = ReviewedChange["replay"];
export type Evidence = Replay["tools"][number];
export type PastCall = Replay["calls"][number];

/** Worst first. Each follows a number, as in "2 to check". */
export const LEVEL_WORDS: Record<Level, [one: string, several: string]> = {
  problem: ["problem", "problems"],
  check: ["to check", "to check"],
  unproven: ["unproven", "unproven"],
  fine: ["fine", "fine"],
};

/** Counts the plugins at each level that has any, worst first. */
export function tallyLevels(summary: Summary[]): { level: Level; text: string }[] {
  return (Object.keys(LEVEL_WORDS) as Level[]).flatMap((level) => {
    const { length } = summary.filter((line) => line.level === level);
    return length > 0 ? { level, text: count(length, ...LEVEL_WORDS[level]) } : [];
  });
}

/** A plugin picks its version, which may be long. */
export function describeStep({ from, to }: Pick<Change, "from" | "to">): string {
  if (from === null || to === null) return from === null ? "new" : "removed";
  return versions({ from: clip(from, 16), to: clip(to, 16) });
}

/** Whether a plugin's line had no room for its new permissions, which must then be shown beside the summary. */
export const hasUnlistedPermissions = ({ reasons }: Summary): boolean =>
  reasons.some(({ kind }) => kind === "manyPermissions");

/** Puts the changes in the summary's order. */
export function orderChanges<T extends Change>({ summary, changes }: { summary: Summary[]; changes: T[] }): T[] {
  const byPlugin = new Map(changes.map((change) => [change.plugin, change]));
  return summary.flatMap(({ plugin }) => byPlugin.get(plugin) ?? []);
}

export const VERDICTS = ["same", "extended", "different", "unknown"] as const;

export const countReplayed = (counts: Evidence | Replay): number =>
  VERDICTS.reduce((sum, verdict) => sum + counts[verdict], 0);

export const nameSubject = ({ kind, tool }: Pick<Evidence, "kind" | "tool">): string =>
  kind === "tool" ? tool : `${kind} ${kind === "gate" ? "on" : "to"} ${tool}`;

export function describeReplay(replay: Replay): string {
  const all = countReplayed(replay);
  if (all === 0) return "no evidence: no past calls to replay";
  if (replay.failing === all) return all > 1 ? `all ${all} past calls would fail` : "the only past call would fail";
  const { same, extended, unknown, failing } = replay;
  const gains = `only ${extended === 1 ? "gains" : "gain"} fields`;
  if (extended === all) return `${count(all, "past call")} ${gains}`;
  return [
    `${same} of ${count(all, "past call")} ${all === 1 ? "gives" : "give"} the same result`,
    extended > 0 && `${extended} ${gains}`,
    failing > 0 && `${failing} would fail`,
    unknown > 0 && `rho can't tell for ${unknown}`,
  ]
    .filter(Boolean)
    .join(", ");
}

export const explainNoEvidence = ({ hasRun }: Evidence): string =>
  hasRun ? "no evidence: none of its calls could be replayed" : "no evidence: it has never run for real";

export const USED_TODAY = "the record was not enough, so the project was used as it is today";

const MAX_INPUT_CHARS = 300;

/** A report has only the start of a long input, as a string. A tool's whole input is never one. */
export function shortenInput(input: unknown): { text: string; isCut: boolean } {
  const whole = typeof input === "string" ? input : JSON.stringify(input);
  const isCut = typeof input === "string" || whole.length > MAX_INPUT_CHARS;
  return { text: clip(whole, MAX_INPUT_CHARS), isCut };
}

const MAX_OLD_CHARS = 50;
const MAX_NEWS_CHARS = 110;

/** Shortens a difference and keeps its news: what happens now, or why rho can't tell. Its text says that last. */
export function shortenDifference(text: string): string {
  if (text.length <= MAX_OLD_CHARS + MAX_NEWS_CHARS + 1) return text;
  const [, old, news] = /^(.*?)(, (?:and now|and is now|but) .*)$/s.exec(text) ?? [];
  if (old && news) return clip(old, MAX_OLD_CHARS) + clip(news, MAX_NEWS_CHARS);
  return `${clip(text, MAX_OLD_CHARS + MAX_NEWS_CHARS / 2)}${clipStart(text, MAX_NEWS_CHARS / 2, "")}`;
}

/** Counts the packages that change, and names those that the plugin asks for itself. */
export function describePackages({ packages }: Change): string {
  const tally = [
    [packages.filter(({ from }) => from === null).length, "added"],
    [packages.filter(({ from, to }) => from !== null && to !== null).length, "changed"],
    [packages.filter(({ to }) => to === null).length, "removed"],
  ].flatMap(([amount, how]) => (amount === 0 ? [] : `${amount} ${how}`));
  const direct = packages
    .filter((one) => one.direct)
    .map((one) => `${one.name} ${one.from === null ? one.to : versions(one)}`);
  const indirect = packages.length - direct.length;
  if (direct.length === 0) return `${tally.join(", ")}, all indirect`;
  return `${tally.join(", ")}: ${listSome(direct, 12)}${indirect > 0 ? `, and ${indirect} indirect` : ""}`;
}

export function countLines(diff: string): { added: number; removed: number } {
  const signs = diff.split("\n").map((line) => line[0]);
  return { added: signs.filter((sign) => sign === "+").length, removed: signs.filter((sign) => sign === "-").length };
}

export function describeFiles({ files }: Change): string {
  if (files.length === 0) return "no change";
  const { added, removed } = countLines(files.map(({ diff }) => diff).join("\n"));
  return `${count(files.length, "file")}, +${added} -${removed} lines`;
}

export const describeCodeNotShown = ({ codeNotShown }: Change): string | undefined =>
  codeNotShown.length > 0 ? `Not in this source: ${codeNotShown.join("; ")}.` : undefined;

/** Lists the waiting plugins that can't be approved once `rejected` are. */
export const listStranded = (changes: ReviewedChange[], rejected: string[]): string[] =>
  changes.flatMap(({ plugin, needs }) =>
    !rejected.includes(plugin) && needs.some((other) => rejected.includes(other)) ? plugin : [],
  );

/** Adds to `chosen` the waiting plugins without which they can't be approved. */
export const withNeeded = (changes: ReviewedChange[], chosen: string[]): string[] => [
  ...new Set([...chosen, ...changes.flatMap(({ plugin, needs }) => (chosen.includes(plugin) ? needs : []))]),
];

/** The part of a review that is about these plugins. */
export const narrowReview = (review: Review, plugins: string[]): Review => ({
  ...review,
  summary: review.summary.filter(({ plugin }) => plugins.includes(plugin)),
  changes: review.changes.filter(({ plugin }) => plugins.includes(plugin)),
});
