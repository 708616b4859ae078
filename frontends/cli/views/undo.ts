import type { Checkpoint, Undone, UndoPlan } from "../../../app/library.ts";
import {
  bold,
  clip,
  count,
  dateTime,
  dim,
  green,
  indent,
  lines,
  next,
  type Part,
  paragraphs,
  red,
  type Text,
  t,
  table,
  yellow,
} from "../text.ts";
import { diffView } from "./diff.ts";

const SHOWN = { paths: 3, labelChars: 60, files: 200, diffLines: 80 } as const;
const VERBS = { added: green("comes back"), removed: red("is deleted"), changed: yellow("changes") } as const;

function changedBy({ files, paths, git }: Checkpoint): string {
  const named = paths.slice(0, SHOWN.paths);
  const more = files > named.length && `${files - named.length} more`;
  return [...named, more, git && "git"].filter(Boolean).join(", ");
}

export function checkpointsView({ checkpoints }: { checkpoints: Checkpoint[] }): Text {
  if (checkpoints.length === 0) return t`No turn or call has changed a file here yet.`;
  const rows = checkpoints.map((one) => [
    bold(one.checkpoint),
    dim(dateTime(one.time)),
    lines(t`${clip(one.by, SHOWN.labelChars)}${one.undone && yellow(" (undone)")}`, dim(changedBy(one))),
  ]);
  return paragraphs(table(rows), next("rho undo N", "shows what going back to before N would change, and asks."));
}

function fileView({ path, diff = "" }: UndoPlan["files"][number]): Text {
  const all = diff.split("\n");
  const more = all.length - SHOWN.diffLines;
  return lines(
    bold(path),
    indent([diffView(all.slice(0, SHOWN.diffLines).join("\n")), more > 0 && dim(`… ${count(more, "more line")}`)]),
  );
}

function listView(heading: Part, rows: Part[][]): Part {
  const more = rows.length - SHOWN.files;
  return (
    rows.length > 0 &&
    lines(heading, indent([table(rows.slice(0, SHOWN.files)), more > 0 && dim(`… and ${more} more`)]))
  );
}

const exceptionsView = ({ kept, uncovered }: UndoPlan): Part => [
  listView(
    yellow("Left, so that no change of yours is lost:"),
    kept.map(({ path, why }) => [path, why]),
  ),
  listView(
    yellow("rho has no copy, so these can't be undone:"),
    uncovered.map(({ path, why }) => [path, why]),
  ),
];

/** The diffs come first, so that the summary is on the screen beside the question. */
export function undoPlanView(plan: UndoPlan): Text {
  const { checkpoint, time, by, later, files, git } = plan;
  const rows = files.map(({ path, status, note, overwrites }) => [
    VERBS[status],
    t`${path}${note && dim(` (${note})`)}${overwrites && red(" with your own change to it")}`,
  ]);
  return paragraphs(
    files.filter(({ diff }) => diff).map(fileView),
    lines(
      t`${bold(`Back to before checkpoint ${checkpoint}`)}, of ${dateTime(time)}: ${by}`,
      later.length > 0 && `That also takes back ${count(later.length, "later checkpoint")}.`,
    ),
    listView(bold("Files"), rows),
    listView(
      bold("git"),
      git.map((sentence) => [sentence]),
    ),
    exceptionsView(plan),
    plan.isEmpty && plan.kept.length + plan.uncovered.length === 0 && "The files are like that already.",
  );
}

export function undoneView({ checkpoint, files, git, kept, uncovered, canOverwrite, redo }: Undone): Text {
  const what = [files.length > 0 && count(files.length, "file"), git.length > 0 && "git's state"].filter(Boolean);
  const left = kept.length + uncovered.length;
  return lines(
    t`${green("Undone.")} Put back to before checkpoint ${checkpoint}: ${what.join(" and ") || "folders"}.${left > 0 && yellow(` Not put back: ${left}, as listed above.`)}`,
    redo !== null && next(`rho undo ${redo}`, "takes this undo back."),
    canOverwrite && next(`rho undo ${checkpoint} --overwrite`, "also takes back your own changes to those files."),
  );
}
