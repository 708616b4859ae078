// Asks about a proposal on a terminal, line by line. The person can ask for details before they answer.
import type { Decision } from "../../../app/chat/offers.ts";
import type { Review } from "../../../app/service/proposals.ts";
import { listSome } from "../../../base/text.ts";
import { narrowReview, orderChanges, withNeeded } from "../review-words.ts";
import { dim, lines, next, paragraphs, type Text, t, yellow } from "../text.ts";
import { detailsView, type Extras } from "../views/review.ts";
import { openingView, reminderView, summaryLinesView, summaryView, tallyRowView } from "../views/summary.ts";
import { wrap } from "../width.ts";
import type { QuestionOptions, Terminal } from "./terminal.ts";

const KEYS: Record<string, Extras> = {
  details: {},
  source: { source: true },
  calls: { calls: true },
  packages: { packages: true },
};

/** Splits an answer such as "d people" into the word that it is or starts, and the plugin's name. */
function parseAnswer(answer: string, words: string[]): { word?: string; plugin?: string } {
  const [, typed = "", plugin] = /^(\S+)(?:\s+(.+))?$/.exec(answer.trim()) ?? [];
  return { word: words.find((word) => [word, word[0]].includes(typed.toLowerCase())), plugin };
}

function checkName({ changes }: Review, plugin: string | undefined): Text | undefined {
  const names = changes.map((change) => change.plugin);
  return plugin === undefined || names.includes(plugin) ? undefined : yellow(`Name one of: ${listSome(names, 20)}.`);
}

/** The hint and the question, and the blank row above what is repeated. */
const ROWS_AROUND = 3;

/** Repeats as much of the summary as leaves the details on the screen. `shown` is the part that they are about. */
function repeatView(whole: Review, shown: Review, details: Text, { width, height }: Terminal): Text {
  const { summary } = whole;
  if (shown.summary.length === 1)
    return lines(summaryLinesView(shown.summary, width), summary.length > 1 && tallyRowView(summary, width));
  const maxRows = height - ROWS_AROUND - wrap(details, width).length;
  const opening = openingView(whole, width, { maxRows });
  return opening.length <= maxRows ? lines(opening) : reminderView(summary, width);
}

export function createLookUp(review: Review, terminal: Terminal): NonNullable<QuestionOptions["lookUp"]> {
  const forOne = review.changes.length > 1 && " For one plugin: d NAME.";
  return {
    hint: dim(t`First see [d]etails, [s]ource, [c]alls or [p]ackages.${forOne}`),
    find(answer) {
      const { word, plugin } = parseAnswer(answer, Object.keys(KEYS));
      const extras = word === undefined ? undefined : KEYS[word];
      if (!extras) return undefined;
      const shown = plugin === undefined ? review : narrowReview(review, [plugin]);
      const details = detailsView(orderChanges(shown), extras, terminal.width);
      return checkName(review, plugin) ?? t`\n${paragraphs(details, repeatView(review, shown, details, terminal))}`;
    },
  };
}

/** Resolves to `undefined` if the person decides later. Without a terminal, it prints the command that approves. */
export async function askAbout(review: Review, terminal: Terminal, signal: AbortSignal): Promise<Decision | undefined> {
  const preface = t`\n${summaryView(review, { width: terminal.width, height: terminal.height })}`;
  if (!terminal.interactive)
    terminal.print(lines(preface, next(`rho approve --digest ${review.digest}`, "or `rho reject`.")));
  const details = createLookUp(review, terminal);
  const lookUp: typeof details = {
    hint: details.hint,
    find(typed) {
      const { word, plugin } = parseAnswer(typed, ["yes", "no"]);
      return word ? checkName(review, plugin) : details.find(typed);
    },
  };
  const question = `Approve? [y]es, [n]o, ${review.changes.length > 1 ? "y NAME, n NAME, " : ""}or Enter to decide later: `;
  const answer = await terminal.question(question, { preface, lookUp, signal });
  if (answer === undefined) return undefined;
  const { word, plugin } = parseAnswer(answer, ["yes", "no"]);
  if (!word) return void terminal.print(dim("It waits. `rho approve` shows it again."));
  const only = plugin === undefined ? undefined : [plugin];
  if (word === "no") {
    const names = listSome(only ?? review.summary.map((line) => line.plugin));
    const reason = await terminal.question(`You are rejecting ${names}. Why? Its author reads this: `, { signal });
    return reason === undefined ? undefined : { approve: false, only, reason };
  }
  const together = only && withNeeded(review.changes, only);
  if (!together || together.length === 1) return { approve: true, only };
  const needs = `${plugin} can't be approved without ${together.slice(1).join(", ")}. Approve them together?`;
  const isYes = await terminal.confirm(needs, { signal });
  if (isYes === undefined) return undefined;
  return isYes ? { approve: true, only: together } : askAbout(review, terminal, signal);
}
