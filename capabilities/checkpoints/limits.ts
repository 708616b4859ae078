import { KB, MB } from "../../base/bytes.ts";

/** docs/reference/checkpoints.md lists the same ones. */
export const LIMITS = {
  /** A larger file is kept by a hard link. */
  fileBytes: 256 * MB,
  /** Once this much of the project is copied, so is every file that isn't small. */
  projectBytes: 2048 * MB,
  smallBytes: 64 * KB,
  /** Files and folders. Those nearest the root come first. */
  entries: 300_000,

  checkpoints: 1000,
  days: 30,
  /** Copies of what is no longer in the project. */
  historyBytes: 2048 * MB,
  /** The newest checkpoints stay, whatever their age and size. */
  alwaysKept: 10,
} as const;

export type Limits = Record<keyof typeof LIMITS, number>;
