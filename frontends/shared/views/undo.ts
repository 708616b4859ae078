import { join, relative } from "node:path";
import type { Checkpoint, Undone, UndoPlan } from "../../../app/service/checkpoints.ts";
import { clip, count, shellQuoteIfNeeded } from "../../../base/text.ts";
import {
  bold,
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
import {
  describeChanges,
  describeUndone,
  describeUndoScope,
  KEPT,
  OVERWRITES,
  UNCOVERED,
  VERBS,
} from "../undo-words.ts";
import { dateTime } from "../words.ts";
import { diffView } from "./diff.ts";

const SHOWN = { labelChars: 60, files: 200, diffLines: 80 } as const;
const COLOURS = { added: green, removed: red, changed: yellow } as const;

/** Where the reader would type a command. */
export interface Reader {
  /** In a shell, or inside rho. */
  prefix: "rho " | "/";
  project: { root: string; cwd: string };
}

type Suggestion = [command: string, purpose: string];

/** The same undo, for the same paths, with the reader's own changes overwritten. */
function overwriting({ checkpoint, only = [], canOverwrite }: UndoPlan, { prefix, project }: Reader): Suggestion[] {
  const paths = only.map(
    (path) => ` --only ${shellQuoteIfNeeded(relative(project.cwd, join(project.root, path)) || ".")}`,
  );
  const command = `${prefix}undo ${checkpoint}${paths.join("")} --overwrite`;
  return canOverwrite ? [[command, "also takes back your own changes to those files."]] : [];
}

/** For a plan that puts nothing back. A plain undo would only choose its checkpoint again. */
export function waysOnward(plan: UndoPlan, reader: Reader): Suggestion[] {
  const further: Suggestion = [`${reader.prefix}undo ${plan.earlier}`, "leaves it and goes further back."];
  return [...overwriting(plan, reader), ...(plan.earlier !== null && !plan.only ? [further] : [])];
}

export const suggestionsView = (all: Suggestion[]): Text => lines(all.map((one) => next(...one)));

export function checkpointsView({ checkpoints }: { checkpoints: Checkpoint[] }, { prefix }: Reader): Text {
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

const diffsView = ({ files }: UndoPlan, mostLines: number): Text =>
  paragraphs(files.filter(({ diff }) => diff).map((file) => fileView(file, mostLines)));

function listView(heading: Part, rows: Part[][], mostRows: number): Part {
  const more = rows.length - mostRows;
  return (
    rows.length > 0 && lines(heading, indent([table(rows.slice(0, mostRows)), more > 0 && dim(`… and ${more} more`)]))
  );
}

function sectionsOf(plan: UndoPlan, mostRows: number): Record<"heading" | "files" | "git" | "exceptions", Part> {
  const { checkpoint, time, by, files, git, kept, uncovered } = plan;
  const rows = files.map(({ path, status, note, overwrites }) => [
    COLOURS[status](VERBS[status]),
    t`${path}${note && dim(` (${note})`)}${overwrites && red(` ${OVERWRITES}`)}`,
  ]);
  const sentences = git.map((sentence) => [sentence]);
  const reasons = (all: UndoPlan["kept"]): Part[][] => all.map(({ path, why }) => [path, why]);
  const title = t`${bold(`Back to before checkpoint ${checkpoint}`)}, of ${dateTime(time)}: ${by}`;
  return {
    heading: lines(title, describeUndoScope(plan)),
    files: listView(bold("Files"), rows, mostRows),
    git: listView(bold("git"), sentences, mostRows),
    exceptions: [
      listView(yellow(KEPT), reasons(kept), mostRows),
      listView(yellow(UNCOVERED), reasons(uncovered), mostRows),
    ],
  };
}

/** All of a plan but its diffs. */
export function undoSummaryView(plan: UndoPlan): Text {
  const { heading, files, git, exceptions } = sectionsOf(plan, SHOWN.files);
  return paragraphs(heading, files, git, exceptions);
}

/** For a page that is read from its top: what is easy to miss comes first, and nothing is left out. */
export function wholeUndoView(plan: UndoPlan): Text {
  const { heading, files, git, exceptions } = sectionsOf(plan, Number.POSITIVE_INFINITY);
  return paragraphs(heading, exceptions, git, files, diffsView(plan, Number.POSITIVE_INFINITY));
}

/** The diffs come first, so that the summary is on the screen beside the question. */
export const undoPlanView = (plan: UndoPlan): Text =>
  paragraphs(
    diffsView(plan, SHOWN.diffLines),
    undoSummaryView(plan),
    plan.canOverwrite && dim("With --overwrite, your own changes to those go back too."),
  );

export function undoneView(undone: Undone, reader: Reader): Text {
  const { kept, uncovered, redo } = undone;
  const left = kept.length + uncovered.length;
  return lines(
    t`${green("Undone.")} ${describeUndone(undone)}${left > 0 && yellow(` Not put back: ${left}, as listed above.`)}`,
    redo !== null && next(`${reader.prefix}undo ${redo}`, "takes this undo back."),
    overwriting(undone, reader).map((one) => next(...one)),
  );
}
