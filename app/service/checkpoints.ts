import type { Checkpoints } from "../../capabilities/checkpoints/checkpoints.ts";
import type { Checkpoint, UndoPlan } from "../../capabilities/checkpoints/report.ts";
import type { UndoChoice, Undone } from "../../capabilities/checkpoints/undo.ts";
import type { Work } from "./work.ts";

export type { Checkpoint, UndoChoice, Undone, UndoPlan };

export interface CheckpointService {
  /** The points that the project's files can go back to, oldest first. */
  list(): Promise<{ checkpoints: Checkpoint[] }>;
  /** What `undo` would do, with a diff of each file. It changes nothing. */
  planUndo(choice: Omit<UndoChoice, "digest">): Promise<UndoPlan>;
  undo(choice: UndoChoice): Promise<Undone>;
}

export function createCheckpointService(work: Work, checkpoints: Checkpoints): CheckpointService {
  return {
    list: () => work.run(async (signal) => ({ checkpoints: await checkpoints.list(signal) })),
    planUndo: (choice) => work.run((signal) => checkpoints.preview(choice, signal)),
    undo: (choice) => work.run((signal) => checkpoints.undo(choice, signal)),
  };
}
