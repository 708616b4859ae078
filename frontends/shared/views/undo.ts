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

/** Where a suggested command would be typed. */
export interface CommandContext {
  /** `rho ` in a shell, and `/` in a chat. */
  prefix: "rho " | "/";
  project: { root: string; cwd: string };
}

type Suggestion = [command: string, purpose: string];

/** Suggests the same undo with `--overwrite`, if that would put more back. */
function suggestOverwrite(
  { checkpoint, only = [], canOverwrite }: UndoPlan,
  { prefix, project }: CommandContext,
): Suggestion[] {
  const paths = only.map(
    (path) => ` --only ${shellQuoteIfNeeded(relative(project.cwd, join(project.root, path)) || ".")}`,
  );
  const command = `${prefix}undo ${checkpoint}${paths.join("")} --overwrite`;
  return canOverwrite ? [[command, "also takes back your own changes to those files."]] : [];
}

/** Suggests commands for when an undo would restore nothing: repeating it would pick the same checkpoint again. */
export function suggestAlternatives(plan: UndoPlan, context: CommandContext): Suggestion[] {
  const further: Suggestion = [`${context.prefix}undo ${plan.earlier}`, "leaves it and goes further back."];
  return [...suggestOverwrite(plan, context), ...(plan.earlier !== null && !plan.only ? [further] : [])];
}

export const suggestionsView = (all: Suggestion[]): Text => lines(all.map((one) => next(...one)));

export function checkpointsView({ checkpoints }: { checkpoints: Checkpoint[] }, { prefix }: CommandContext): Text {
  if (checkpoints.length === 0) return t`No turn or call has changed a file here yet.`;
  const rows = checkpoints.map((one) => [
    bold(one.checkpoint),
    dim(dateTime(one.time)),
    lines(t`${clip(one.by, SHOWN.labelChars)}${one.undone && yellow(" (undone)")}`, dim(describeChanges(one))),
  ]);
  const hint = next(`${prefix}undo N`, "shows what going back to before N would change, and asks.");
  return paragraphs(table(rows), hint);
}

function diffsView({ files }: UndoPlan, maxLines: number): Text {
  const fileView = ({ path, diff = "" }: UndoPlan["files"][number]): Text => {
    const all = diff.split("\n");
    const more = all.length > maxLines && dim(`… ${count(all.length - maxLines, "more line")}`);
    return lines(bold(path), indent([diffView(all.slice(0, maxLines).join("\n")), more]));
  };
  return paragraphs(files.filter(({ diff }) => diff).map(fileView));
}

function listView(heading: Part, rows: Part[][], maxRows: number): Part {
  const more = rows.length > maxRows && dim(`… and ${rows.length - maxRows} more`);
  return rows.length > 0 && lines(heading, indent([table(rows.slice(0, maxRows)), more]));
}

function buildSections(plan: UndoPlan, maxRows: number): Record<"heading" | "files" | "git" | "exceptions", Part> {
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
    files: listView(bold("Files"), rows, maxRows),
    git: listView(bold("git"), sentences, maxRows),
    exceptions: [
      listView(yellow(KEPT), reasons(kept), maxRows),
      listView(yellow(UNCOVERED), reasons(uncovered), maxRows),
    ],
  };
}

export function undoSummaryView(plan: UndoPlan): Text {
  const { heading, files, git, exceptions } = buildSections(plan, SHOWN.files);
  return paragraphs(heading, files, git, exceptions);
}

/** Shows the uncut plan, for a view that scrolls from the top. The files that won't be restored come first. */
export function wholeUndoView(plan: UndoPlan): Text {
  const { heading, files, git, exceptions } = buildSections(plan, Number.POSITIVE_INFINITY);
  return paragraphs(heading, exceptions, git, files, diffsView(plan, Number.POSITIVE_INFINITY));
}

/** The diffs come first, so that the summary is on the screen beside the question. */
export const undoPlanView = (plan: UndoPlan): Text =>
  paragraphs(
    diffsView(plan, SHOWN.diffLines),
    undoSummaryView(plan),
    plan.canOverwrite && dim("With --overwrite, your own changes to those go back too."),
  );

export function undoneView(undone: Undone, context: CommandContext): Text {
  const { kept, uncovered, redo } = undone;
  const left = kept.length + uncovered.length;
  return lines(
    t`${green("Undone.")} ${describeUndone(undone)}${left > 0 && yellow(` Not put back: ${left}, as listed above.`)}`,
    redo !== null && next(`${context.prefix}undo ${redo}`, "takes this undo back."),
    suggestOverwrite(undone, context).map((one) => next(...one)),
  );
}
