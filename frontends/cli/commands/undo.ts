import { resolve } from "node:path";
import { RhoError } from "../../../base/errors.ts";
import { repeated, wholeNumber } from "../../shared/command-line/arguments.ts";
import type { Commands } from "../../shared/command-line/commands.ts";
import { paragraphs, t } from "../../shared/text.ts";

type UndoFlags = { only?: string[]; overwrite?: boolean; yes?: boolean };

export const undoCommands: Commands = (program, cli) => {
  const prefix = cli.isRepl ? "/" : "rho ";
  program
    .command("checkpoints")
    .description("list the points that the project's files can go back to")
    .action(async () => {
      const { checkpoints, project } = await cli.service();
      const { checkpointsView } = await import("../../shared/views/undo.ts");
      cli.show(await checkpoints.list(), (all) => checkpointsView(all, { prefix, project }));
    });

  program
    .command("undo")
    .description("put the project's files back to before the latest turn or call, or to checkpoint N")
    .argument("[n]", "a checkpoint's number", wholeNumber)
    .option("--only <path>", "just this file or folder; may be repeated", repeated)
    .option("--overwrite", "also take back your own later changes to those files")
    .option("--yes", "don't ask")
    .action(async (checkpoint: number | undefined, { only, overwrite, yes }: UndoFlags) => {
      const { checkpoints, project } = await cli.service();
      const views = await import("../../shared/views/undo.ts");
      const context = { prefix, project } as const;
      const choice = { only: only?.map((path) => resolve(project.cwd, path)), overwrite };
      const plan = await checkpoints.planUndo({ ...choice, checkpoint });
      if (plan.isEmpty) {
        const [exception] = [...plan.kept, ...plan.uncovered];
        const suggestions = views.suggestAlternatives(plan, context);
        if (!exception)
          return cli.show({ ...plan, redo: null }, () =>
            paragraphs(views.undoPlanView(plan), views.suggestionsView(suggestions)),
          );
        if (!cli.flags.json) cli.terminal.print(views.undoSummaryView(plan));
        throw new RhoError("undo_incomplete", {
          problem: `Nothing was put back. ${exception.path}: ${exception.why}`,
          remedy: suggestions.map(([command, purpose]) => `\`${command}\` ${purpose}`).join(" ") || undefined,
        });
      }
      await cli.requireYes(yes, "Undo?", views.undoPlanView(plan));
      const undone = await checkpoints.undo({ ...choice, checkpoint: plan.checkpoint, digest: plan.digest });
      cli.show(undone, () => t`\n${views.undoneView(undone, context)}`);
    });
};
