// Undoes the files of one call that a killed rho left half done. It is loaded only when there is one.
import type { UndoContext } from "../dependencies.ts";
import { saveDiscarded } from "./discarded.ts";
import { changedByPrograms } from "./programs.ts";
import { UndoLog } from "./undo-log.ts";

export async function recoverCall(context: UndoContext, folder: string, isCommitted: boolean): Promise<void> {
  const log = UndoLog.read(folder, context.bounds.root);
  using _open = { [Symbol.dispose]: () => log.close() };
  const paths = [...log.paths, ...log.runningPrograms.flatMap(({ folders }) => folders)];
  // This also completes the checkpoint of a call that did commit. It must come before the log is discarded: a backup
  // can be a hard link to a project file, and removing it changes that file's `ctime`, which looks like an edit.
  await using kept = await context.checkpoint({ by: "the recovery of a killed call", paths, continues: log.start });
  if (!isCommitted) {
    for (const group of log.runningPrograms) {
      await log.enterPrograms(group, changedByPrograms(kept, group, context.bounds));
    }
    await saveDiscarded(context, log, "A call was killed");
    await log.undo();
  }
  await log.discard();
}
