import { clip, listSome } from "../../base/text.ts";
import { CLAIM_TOOL } from "./authorship.ts";
import type { Entry } from "./log.ts";
import type { AutoresearchOptions } from "./options.ts";
import { describeProgress } from "./report.ts";
import type { Workspace } from "./workspace.ts";

const MAX_HISTORY = 60;
const MAX_NOTES_CHARS = 16_000;
const MAX_DESCRIPTION_CHARS = 200;

export interface PromptContext {
  entries: Entry[];
  notes: string;
  /** The files and folders that hold a person's uncommitted work. */
  closed: string[];
  /** Why the last experiment has no value. */
  problem: string | undefined;
}

const describeEntry = ({ iteration, status, metric_value, description }: Entry): string =>
  `${iteration}. ${status}, ${metric_value ?? "no value"}: ${clip(description, 400)}`;

export function experimentPrompt(workspace: Workspace, options: AutoresearchOptions, context: PromptContext): string {
  const { metric, direction, objective, benchmark, checks, metricRegex } = options;
  const { entries, notes, closed, problem } = context;
  const folder = workspace.toName(workspace.run.env.cwd);
  const history = entries.slice(-MAX_HISTORY).map(describeEntry);
  return [
    `This is one experiment of an unattended run. Make ${metric} ${direction}, with one focused change to the code. \
Nobody is watching, so ask nothing.`,
    objective && `# The objective\n\n${objective}`,
    `# How it is judged

When you stop, rho runs ${checks ? `the checks, \`${checks}\`, and then ` : ""}the benchmark, \`${benchmark}\`${folder && `, in ${folder}/`}. \
The metric is ${metricRegex ? `what /${metricRegex.source}/ captures` : "its time in milliseconds"}. It is measured several times with and without \
your change. rho commits a clear gain and undoes all else, so you need not measure.

- Keep the behaviour. Don't change the benchmark or the checks, and don't special-case their inputs.
- git is read-only for you: don't commit, stash, reset or clean. Files that git ignores are not part of an experiment.
- Add what the next experiment should know to the end of ${workspace.toName(workspace.reportPath)}. That is never undone.
- Start your last message with one line that describes the change. It becomes the commit's subject.
- If no idea is left, change nothing, and write EXHAUSTED to the file .stop.`,
    closed.length > 0 && `These hold the user's uncommitted work, and you can't change them: ${listSome(closed, 50)}.`,
    `# So far\n\n${describeProgress(entries, options)}\n\n${history.join("\n")}`,
    problem && `# Why the last experiment failed\n\nIt was undone. ${problem}`,
    notes && `# Strategy notes\n\n${notes.slice(-MAX_NOTES_CHARS).toWellFormed()}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

export const claimPrompt = (names: string[]): string =>
  `These files changed while your commands ran, but no command names them, and a person may be at work here too:
${names.slice(0, 200).join("\n")}
Call ${CLAIM_TOOL} with those that your commands changed, if any, and stop. The rest are left alone.`;

/** Returns the first line of the agent's final message, as plain text. */
export function extractDescription(words: string): string | undefined {
  const line = words.split("\n").find((some) => /[\p{L}\p{N}]/u.test(some));
  const text = line?.replace(/\p{C}+/gu, " ").replace(/^[\s#>*-]+|\*\*|\s+$/g, "");
  return text && clip(text, MAX_DESCRIPTION_CHARS);
}
