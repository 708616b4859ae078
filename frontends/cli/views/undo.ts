import type { Checkpoint, Undone, UndoPlan } from "../../../app/library.ts";
import {
  describeChanges,
  describeReach,
  describeUndone,
  KEPT,
  OVERWRITES,
  UNCOVERED,
  VERBS,
} from "../../undo-words.ts";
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

const SHOWN = { labelChars: 60, files: 200, diffLines: 80 } as const;
const COLOURS = { added: green, removed: red, changed: yellow } as const;

/** What a command starts with where the reader is: in a shell, or inside rho. */
export type Prefix = "rho " | "/";

export function checkpointsView({ checkpoints }: { checkpoints: Checkpoint[] }, prefix: Prefix): Text {
  if (checkpoints.length === 0) return t`No turn or call has changed a file here yet.`;
  const rows = checkpoints.map((one) => [
    bold(one.checkpoint),
    dim(dateTime(one.time)),
    lines(t`${clip(one.by, SHOWN.labelChars)}${one.undone && yellow(" (undone)")}`, dim(describeChanges(one))),
  ]);
  const hint = next(`${prefix}undo N`, "shows what going back to before N would change, and asks.");
  return paragraphs(table(rows), hint);
}

function fileView({ path, diff = "" }: UndoPlan["files"][number], mostLines: number): Text {
  const all = diff.split("\n");
  const more = all.length - mostLines;
  return lines(
    bold(path),
    indent([diffView(all.slice(0, mostLines).join("\n")), more > 0 && dim(`… ${count(more, "more line")}`)]),
  );
}

export const undoDiffsView = ({ files }: UndoPlan, mostLines: number = Number.POSITIVE_INFINITY): Text =>
  paragraphs(files.filter(({ diff }) => diff).map((file) => fileView(file, mostLines)));

function listView(heading: Part, rows: Part[][]): Part {
  const more = rows.length - SHOWN.files;
  return (
    rows.length > 0 &&
    lines(heading, indent([table(rows.slice(0, SHOWN.files)), more > 0 && dim(`… and ${more} more`)]))
  );
}

const exceptionsView = (heading: string, all: UndoPlan["kept"]): Part =>
  listView(
    yellow(heading),
    all.map(({ path, why }) => [path, why]),
  );

/** All of a plan but its diffs. */
export function undoSummaryView(plan: UndoPlan): Text {
  const { checkpoint, time, by, files, git, kept, uncovered } = plan;
  const rows = files.map(({ path, status, note, overwrites }) => [
    COLOURS[status](VERBS[status]),
    t`${path}${note && dim(` (${note})`)}${overwrites && red(` ${OVERWRITES}`)}`,
  ]);
  return paragraphs(
    lines(t`${bold(`Back to before checkpoint ${checkpoint}`)}, of ${dateTime(time)}: ${by}`, describeReach(plan)),
    listView(bold("Files"), rows),
    listView(
      bold("git"),
      git.map((sentence) => [sentence]),
    ),
    exceptionsView(KEPT, kept),
    exceptionsView(UNCOVERED, uncovered),
  );
}

/** The diffs come first, so that the summary is on the screen beside the question. */
export const undoPlanView = (plan: UndoPlan): Text =>
  paragraphs(
    undoDiffsView(plan, SHOWN.diffLines),
    undoSummaryView(plan),
    plan.canOverwrite && dim("With --overwrite, your own changes to those go back too."),
  );

export function undoneView(undone: Undone, prefix: Prefix): Text {
  const { checkpoint, kept, uncovered, canOverwrite, redo } = undone;
  const left = kept.length + uncovered.length;
  return lines(
    t`${green("Undone.")} ${describeUndone(undone)}${left > 0 && yellow(` Not put back: ${left}, as listed above.`)}`,
    redo !== null && next(`${prefix}undo ${redo}`, "takes this undo back."),
    canOverwrite && next(`${prefix}undo ${checkpoint} --overwrite`, "also takes back your own changes to those files."),
  );
}
