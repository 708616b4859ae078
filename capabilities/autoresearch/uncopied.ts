// Rescues large files and large ignored folders from the project's checkpoints, since experiments don't copy them.

import { join, relative } from "node:path";
import { errorMessage } from "../../base/errors.ts";
import { listSome, shellQuote } from "../../base/text.ts";
import { isAmong } from "./copies.ts";
import type { Workspace } from "./workspace.ts";

interface RescueOptions {
  /** The id of the iteration whose changes to look at. */
  iteration: string | undefined;
  /** Whether a file is a person's, and one that the experiment has no copy of. */
  isAtRisk(name: string): boolean;
  /** What git ignores. A file in such a folder is reported by the folder's name. */
  ignored: ReadonlySet<string>;
  putsBack(name: string, isDeleted: boolean): boolean;
}

/** Restores or reports the files at risk that an iteration has changed or deleted. */
export async function rescueUncopied(
  workspace: Workspace,
  { iteration, isAtRisk, ignored, putsBack }: RescueOptions,
): Promise<void> {
  const { run, isLeftOut, namedAsChanged } = workspace;
  const { checkpoints, root, cwd } = run.env;
  const checkpoint = iteration === undefined ? undefined : await checkpoints.findCheckpoint(iteration);
  if (checkpoint === undefined) return;
  const { files } = await checkpoints.preview({ checkpoint });
  const harmed = files.filter(({ path, status }) => status !== "removed" && !isLeftOut(path) && isAtRisk(path));
  const folders = [...ignored].filter((name) => name.endsWith("/"));
  const toReportedNames = (some: typeof harmed): string[] => [
    ...new Set(some.map(({ path }) => folders.find((folder) => isAmong(new Set([folder]), path)) ?? path)),
  ];
  const { back = [], left = [] } = Object.groupBy(harmed, ({ path, status }) =>
    putsBack(path, status === "added") ? "back" : "left",
  );
  const report = (places: string[], outcome: string): void =>
    run.note(
      `${listSome(places)}, which is not part of the experiment, was changed or deleted while it ran. ${outcome}`,
    );
  if (back.length > 0) {
    const undoing = checkpoints.undo({ checkpoint, only: back.map(({ path }) => path) });
    report(toReportedNames(back), await undoing.then(() => "It is put back.", errorMessage));
  }
  // Each name is reported only once, since a build writes the same folder in every experiment.
  const fresh = toReportedNames(left).filter((place) => !namedAsChanged.has(place));
  for (const place of fresh) namedAsChanged.add(place);
  if (fresh[0])
    report(fresh, `To put one back: rho undo ${checkpoint} --only ${shellQuote(relative(cwd, join(root, fresh[0])))}`);
}
