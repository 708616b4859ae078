// Goes with `App`.
export { createLibrary } from "./library/library.ts";
export type { Rho } from "./library/rho.ts";
export type { Checkpoint, UndoChoice, Undone, UndoPlan } from "./service/checkpoints.ts";
