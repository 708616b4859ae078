import { KB, MB } from "../../base/bytes.ts";

/** The fixed bounds of programs. docs/reference/limits.md lists the same ones. */
export const PROGRAM_MAX = {
  /** One argument, or a line for the shell. */
  argumentBytes: 127 * KB,
  /** The programs of `spawn` that one call may have running. Further ones wait. */
  streamedPrograms: 8,
  /** A guest sends a longer write to a program in parts. */
  programWriteBytes: MB,
  /** The files that a program may write in its view of the project and its temporary folders. */
  programFiles: 200_000,
} as const;
