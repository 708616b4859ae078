// Ends an experiment that was cut short, whether by this run's own failure or by another's kill.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { writeAtomically } from "../../base/atomic-write.ts";
import { listSome } from "../../base/text.ts";
import { Experiment } from "./experiment.ts";
import { type Lab, TEMPORARY } from "./lab.ts";
import { Log } from "./log.ts";

/** Undoes the experiment, but for files that someone has committed since it began. Gives their names. */
export async function undo({ git }: Lab, experiment: Experiment): Promise<string[]> {
  const { head } = experiment.pending;
  const committed = await git.differing(head.commit, experiment.names, "HEAD").catch(() => []);
  await experiment.undo(committed);
  return committed;
}

/** Afterwards the experiment is either committed and logged, or undone. */
export async function cleanUp(lab: Lab): Promise<void> {
  const { journal, git, run } = lab;
  const found = journal.read();
  if (!found) return;
  const { aliveAt, ...pending } = found;
  const { iteration, kept, undone } = pending;
  const experiment = new Experiment(lab, pending);
  for (const name of await git.files("--others", "--exclude-standard"))
    if (TEMPORARY.test(name)) rmSync(join(run.place.root, name), { force: true });
  if (kept?.entry.commit && (await git.holds(kept.entry.commit))) {
    await git.settleIndex(kept.parent, experiment.names);
    await new Log(pending.log.path, pending.log.text).write(kept.entry);
    run.note(`Experiment ${iteration} was cut short just after its commit, and is now in the log.`);
  } else {
    await experiment.addOpenCalls(aliveAt);
    const committed = await undo(lab, experiment);
    // An unconfined command can have written the log.
    if (!pending.log.isSpared) await writeAtomically(pending.log.path, pending.log.text);
    const names = experiment.names.filter((name) => !committed.includes(name));
    if (names.length > 0)
      run.note(
        `Experiment ${iteration} was cut short. Its change to ${listSome(names)} is undone, and kept in ${undone}.`,
      );
  }
  journal.clear();
}
