// Wording about checkpoints and undo. The console's page also uses it, so it imports nothing that needs Node.

import type { Checkpoint, Undone, UndoPlan } from "../../app/service/checkpoints.ts";
import type { Failure } from "../../base/errors.ts";
import { count } from "../../base/text.ts";

const SHOWN_PATHS = 3;
/** `describeUndoScope` warns of an undo that changes more files than this. */
const MANY_FILES = 10;

/** What an undo does to a file. */
export const VERBS = { added: "comes back", removed: "is deleted", changed: "changes" } as const;

export const KEPT = "Left, so that no change of yours is lost:";
export const UNCOVERED = "rho has no copy, so these can't be undone:";
export const OVERWRITES = "with your own change to it";

/** An undo is refused even between a turn's calls, because the agent would go on from files that have changed. */
export const TURN_IS_RUNNING: Failure = {
  code: "busy",
  message: "The agent is still at work, and may change more files. Stop it or wait for it, then undo.",
};

export function describeChanges({ files, paths, git }: Checkpoint): string {
  const named = paths.slice(0, SHOWN_PATHS);
  const more = files > named.length && `${files - named.length} more`;
  return [...named, more, git && "git"].filter(Boolean).join(", ");
}

/** Warns if the plan changes nothing, changes many files, or also takes back later checkpoints. */
export function describeUndoScope({ files, later, isEmpty, kept, uncovered }: UndoPlan): string | false {
  if (isEmpty)
    return kept.length + uncovered.length > 0 ? "Nothing would be put back." : "The files are like that already.";
  const sentences = [
    files.length > MANY_FILES && `That changes ${files.length} files.`,
    later.length > 0 && `That also takes back ${count(later.length, "later checkpoint")}.`,
  ];
  return sentences.filter(Boolean).join(" ") || false;
}

export function describeUndone({ checkpoint, files, git }: Undone): string {
  const what = [files.length > 0 && count(files.length, "file"), git.length > 0 && "git's state"].filter(Boolean);
  return `Put back to before checkpoint ${checkpoint}: ${what.join(" and ") || "folders"}.`;
}
