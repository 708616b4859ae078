// Cleans up an experiment that was interrupted, by an error in this run or by a kill of an earlier one.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { TEMPORARY_PATH, writeAtomically } from "../../base/atomic-write.ts";
import { listSome } from "../../base/text.ts";
import { Experiment } from "./experiment.ts";
import { Log } from "./log.ts";
import type { Workspace } from "./workspace.ts";

/** Afterwards the experiment is either committed and logged, or undone. */
export async function cleanUp(workspace: Workspace): Promise<void> {
  const { journal, git, run } = workspace;
  const found = journal.read();
  if (!found) return;
  const { aliveAt, ...pending } = found;
  const { iteration, kept, undone } = pending;
  const experiment = new Experiment(workspace, pending);
  for (const name of await git.files("--others", "--exclude-standard"))
    if (TEMPORARY_PATH.test(name)) rmSync(join(run.env.root, name), { force: true });
  if (kept?.entry.commit && (await git.isInHistory(kept.entry.commit))) {
    await git.settleIndex(kept.parent, experiment.names);
    await new Log(pending.log.path, pending.log.text).write(kept.entry);
    run.note(`Experiment ${iteration} was cut short just after its commit, and is now in the log.`);
  } else {
    await experiment.addOpenCalls(aliveAt);
    const committed = await experiment.undo();
    // Restores the log, which an unconfined command may have edited.
    if (!pending.log.isSpared) await writeAtomically(pending.log.path, pending.log.text);
    const names = experiment.names.filter((name) => !committed.includes(name));
    if (names.length > 0)
      run.note(
        `Experiment ${iteration} was cut short. Its change to ${listSome(names)} is undone, and kept in ${undone}.`,
      );
  }
  journal.clear();
}
