import { KB, MB } from "../../base/bytes.ts";

/** What checkpoints copy, and how long they are kept. Keep docs/reference/checkpoints.md in step with this. */
export const LIMITS = {
  /** A larger file is hard-linked instead of copied, which saves it from deletion but not from an in-place edit. */
  fileBytes: 256 * MB,
  /** Once this much of the project is copied, a file larger than `smallBytes` is kept by a hard link too. */
  projectBytes: 2048 * MB,
  smallBytes: 64 * KB,
  /** How many files and folders a scan covers, starting with those nearest the root. */
  entries: 300_000,

  checkpoints: 1000,
  days: 30,
  /** The space for copies of versions that are no longer in the project. */
  historyBytes: 2048 * MB,
  /** This many of the newest checkpoints stay, whatever their age and size. */
  alwaysKept: 10,
} as const;
