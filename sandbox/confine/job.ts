import type { Failure } from "../../kernel/errors.ts";

/** What a confined program may do. All paths are real. It can always read `root`, and the system's own files. */
export interface Rules {
  root: string;
  /** Neither read nor written. */
  hidden: string[];
  /** Folders under `root`, or `root` itself. One that is missing is made. */
  writable: string[];
  /** Not written, even inside a writable folder, and whether they exist or not. */
  readOnly: string[];
  /** The same, for these names at any depth and in any letter case. */
  protectedNames: readonly string[];
  /** Entries as in a plugin's `permissions.net`. */
  hosts: string[];
}

/** The programs that sandbox-runtime works with, found outside the project. The last three are for Linux. */
export interface Helpers {
  bash: string;
  bwrap?: string;
  socat?: string;
  rg?: string;
}

export interface Confinement {
  rules: Rules;
  helpers: Helpers;
  /** The user's own folders, which read as empty but for the project and for `toolchains`. */
  personal: string[];
  toolchains: string[];
}

/** What the host sends to a warden. */
export interface Job {
  /** The program's absolute path, then its arguments. */
  argv: [string, ...string[]];
  cwd: string;
  env: Record<string, string>;
  confinement?: Confinement;
}

/** What the warden answers. Only `ended` means that the program ran. */
export type Report =
  { type: "ended"; code: number } | { type: "not_started"; reason?: string } | { type: "failed"; error: Failure };
