// An experiment has no copy of its own of large files, or of large ignored folders. The project's checkpoints do.

import { errorMessage } from "../../base/errors.ts";
import { listSome, shellQuote } from "../../base/text.ts";
import { isAmong } from "./copies.ts";
import type { Lab } from "./lab.ts";

export interface Rescue {
  /** The id of the iteration whose changes to look at. */
  iteration: string | undefined;
  /** Whether a file is a person's, and one that the experiment has no copy of. */
  isAtRisk(name: string): boolean;
  /** What git ignores. A file in such a folder is reported by the folder's name. */
  ignored: ReadonlySet<string>;
  putsBack(name: string, isDeleted: boolean): boolean;
}

/** Puts back, or else names, what an iteration has changed or deleted of those files. */
export async function rescueUncopied(lab: Lab, { iteration, isAtRisk, ignored, putsBack }: Rescue): Promise<void> {
  const { run, isLeftOut, namedAsChanged } = lab;
  const { checkpoints } = run.place;
  const checkpoint = iteration === undefined ? undefined : await checkpoints.findCheckpoint(iteration);
  if (checkpoint === undefined) return;
  const { files } = await checkpoints.preview({ checkpoint });
  const harmed = files.filter(({ path, status }) => status !== "removed" && !isLeftOut(path) && isAtRisk(path));
  const folders = [...ignored].filter((name) => name.endsWith("/"));
  const placesOf = (some: typeof harmed): string[] => [
    ...new Set(some.map(({ path }) => folders.find((folder) => isAmong(new Set([folder]), path)) ?? path)),
  ];
  const { back = [], left = [] } = Object.groupBy(harmed, ({ path, status }) =>
    putsBack(path, status === "added") ? "back" : "left",
  );
  const tell = (places: string[], outcome: string): void =>
    run.note(
      `${listSome(places)}, which is not part of the experiment, was changed or deleted while it ran. ${outcome}`,
    );
  if (back.length > 0) {
    const undoing = checkpoints.undo({ checkpoint, only: back.map(({ path }) => path) });
    tell(placesOf(back), await undoing.then(() => "It is put back.", errorMessage));
  }
  // A build writes the same folder in every experiment.
  const fresh = placesOf(left).filter((place) => !namedAsChanged.has(place));
  for (const place of fresh) namedAsChanged.add(place);
  if (fresh[0]) tell(fresh, `To put one back: rho undo ${checkpoint} --only ${shellQuote(lab.fromCwd(fresh[0]))}`);
}
