// `/undo`: the plan and its whole diff on a page, and then the undo of exactly that plan.
import type { UndoPlan } from "../../app/service/checkpoints.ts";
import type { Service } from "../../app/service/service.ts";
import { bold, cyan, dim, lines, paragraphs, type Text, t } from "../shared/text.ts";
import {
  type Reader,
  suggestionsView,
  undoneView,
  undoSummaryView,
  waysOnward,
  wholeUndoView,
} from "../shared/views/undo.ts";
import { type Choice, Choices } from "./choices.ts";
import type { Display } from "./display.ts";
import { parseKey } from "./kit.ts";
import { byWidth, hints, rule, Scroller, wrap } from "./layout.ts";

/** `switch` asks for the other plan: with the person's own changes overwritten, or kept after all. */
type Answer = "undo" | "switch" | "cancel";

function ask(display: Display, plan: UndoPlan, overwrite: boolean): Promise<Answer> {
  const { promise, resolve } = Promise.withResolvers<Answer>();
  const choice = (key: string, label: string, answer: Answer): Choice => ({
    key,
    label,
    take() {
      resolve(answer);
      display.close();
    },
  });
  const offered = [
    choice("n", "Cancel", "cancel"),
    !plan.isEmpty && choice("y", overwrite ? "Undo and overwrite" : "Undo", "undo"),
    overwrite && choice("k", "Keep my changes…", "switch"),
    !overwrite && plan.canOverwrite && choice("o", "Overwrite my changes…", "switch"),
  ].filter((one) => one !== false);
  const choices = new Choices(offered, display.redraw);
  const scroller = new Scroller();
  const body = byWidth((width) => wrap(wholeUndoView(plan), width));
  display.open({
    choices,
    closed: () => resolve("cancel"),
    press(data) {
      if (!scroller.press(parseKey(data))) choices.press(data);
    },
    rows(width, height): Text[] {
      const keys = ["↑ ↓ Space scroll", choices.isArmed && "Enter takes the choice", "Esc cancels"];
      const end = [rule("", width, cyan), ...choices.rows(width, true), ...hints(keys, width)];
      return [
        rule(t`${bold("Undo")} ${dim("nothing has changed yet")}`, width, cyan),
        ...scroller.window(body(width), height - end.length - 1),
        ...end,
      ];
    },
  });
  return promise;
}

/** Without a `checkpoint`, it is the latest turn or call that is still in effect. */
export async function undoWithPage(
  { checkpoints, project }: Pick<Service, "checkpoints" | "project">,
  display: Display,
  checkpoint: number | undefined,
  signal: AbortSignal,
): Promise<void> {
  const reader: Reader = { prefix: "/", project };
  let overwrite = false;
  let plan = await checkpoints.planUndo({ checkpoint });
  if (plan.isEmpty && !plan.canOverwrite)
    return display.print(paragraphs(undoSummaryView(plan), suggestionsView(waysOnward(plan, reader))));
  while (!signal.aborted) {
    const answer = await ask(display, plan, overwrite);
    if (answer === "cancel") break;
    if (answer === "undo") {
      const undone = await checkpoints.undo({ checkpoint: plan.checkpoint, overwrite, digest: plan.digest });
      return display.print(paragraphs(undoSummaryView(undone), undoneView(undone, reader)));
    }
    overwrite = !overwrite;
    plan = await checkpoints.planUndo({ checkpoint: plan.checkpoint, overwrite });
  }
  display.print(lines(dim("Nothing was changed."), plan.isEmpty && suggestionsView(waysOnward(plan, reader))));
}
