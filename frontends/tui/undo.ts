// `/undo`: shows the plan and its whole diff on a page, and then carries out exactly that plan.

import type { UndoPlan } from "../../app/service/checkpoints.ts";
import type { Service } from "../../app/service/service.ts";
import { bold, dim, lines, paragraphs, t } from "../shared/text.ts";
import {
  type CommandContext,
  suggestAlternatives,
  suggestionsView,
  undoneView,
  undoSummaryView,
  wholeUndoView,
} from "../shared/views/undo.ts";
import { createChoicePage } from "./cards.ts";
import { type Choice, Choices } from "./choices.ts";
import type { Display } from "./display.ts";

/** `switch` plans again with `overwrite` toggled, which decides whether the person's own edits are undone too. */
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
  const title = t`${bold("Undo")} ${dim("nothing has changed yet")}`;
  const page = createChoicePage(title, () => wholeUndoView(plan), new Choices(offered, display.redraw), "Esc cancels");
  display.open({ ...page, closed: () => resolve("cancel") });
  return promise;
}

/** Without a `checkpoint`, undoes the latest turn or call that is still in effect. */
export async function undoWithPage(
  { checkpoints, project }: Pick<Service, "checkpoints" | "project">,
  display: Display,
  checkpoint: number | undefined,
  signal: AbortSignal,
): Promise<void> {
  const context: CommandContext = { prefix: "/", project };
  let overwrite = false;
  let plan = await checkpoints.planUndo({ checkpoint });
  if (plan.isEmpty && !plan.canOverwrite)
    return display.print(paragraphs(undoSummaryView(plan), suggestionsView(suggestAlternatives(plan, context))));
  while (!signal.aborted) {
    const answer = await ask(display, plan, overwrite);
    if (answer === "cancel") break;
    if (answer === "undo") {
      const undone = await checkpoints.undo({ checkpoint: plan.checkpoint, overwrite, digest: plan.digest });
      return display.print(paragraphs(undoSummaryView(undone), undoneView(undone, context)));
    }
    overwrite = !overwrite;
    plan = await checkpoints.planUndo({ checkpoint: plan.checkpoint, overwrite });
  }
  display.print(
    lines(dim("Nothing was changed."), plan.isEmpty && suggestionsView(suggestAlternatives(plan, context))),
  );
}
