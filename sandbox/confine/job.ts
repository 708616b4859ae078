import type { Failure } from "../../base/errors.ts";
import type { Endpoint } from "../effects/http/hosts.ts";

/** What a confined program may do. All paths are real. It can always read `root`, and the system's own files. */
export interface Rules {
  root: string;
  /** Neither read nor written. */
  hidden: string[];
  /** More that it can read, in the user's own folders. */
  readable?: string[];
  /** If present, the project's files of keys are closed, but for those that one of these globs matches. */
  readableKeys?: string[];
  /** Folders. One that is missing is made. */
  writable: string[];
  /** Not written, even inside a writable folder, and whether they exist or not. */
  readOnly: string[];
  /** The same, for these names at any depth and in any letter case. */
  protectedNames: readonly string[];
  /** Neither made if they are missing, nor led elsewhere by a change of links. These alone may hold links. */
  watched?: string[];
  /** Where a git repository may be made, with no hooks and a plain configuration. */
  newRepository?: string;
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

/** What a program has in place of the user's folders. */
export interface PrivateFolders {
  /** Read-only, unless it is also `temp`. */
  home: string;
  temp: string;
  sharedMemory: string;
  /** What the links in `home` lead to. */
  caches?: string;
}

/** The part of the user's git configuration that a program gets. */
export interface GitView {
  /** For every repository. A repository's own settings win over these. */
  settings: Record<string, string>;
  /** These win over the repository's own. */
  overrides: Record<string, string>;
  /** The user's ignore and attributes files: the setting that names each, and whether the repository has it too. */
  lists: { key: string; name: string; text?: string; overrides: boolean }[];
  systemFile?: string;
  /** The filters and merge drivers that the settings name by path, which the program must be able to read. */
  programs: string[];
  /** The git folder, if the program can't write the store of Git LFS in it. */
  readOnlyLfs?: string;
}

/** What a shell command has that a plugin's program doesn't. It also has its own loopback, and may ask for hosts. */
export interface ShellSetup {
  /** These outlast it. */
  folders: PrivateFolders;
  /** Set only once the confinement is up, so anyone may choose them. */
  variables: Record<string, string>;
  /** Its stdout and stderr are a terminal, whose output comes as stdout. */
  terminal: boolean;
  /** It may write `/tmp`, which is its own and ends with it. */
  scratchTmp: boolean;
  /** The user's own proxy, through which allowed hosts are reached. */
  upstream: { http?: string; https?: string; noProxy?: string };
}

/** What the host sends to a watchdog. */
export interface Job {
  /** The program's absolute path, then its arguments. */
  argv: [string, ...string[]];
  cwd: string;
  env: Record<string, string>;
  confinement?: Confinement;
  shell?: ShellSetup;
  git?: GitView;
  /** For the program and all that it starts, together. */
  memoryMb?: number;
  /** For the user's own program, unconfined, which keeps the HOME of `env`. `scratch` is removed when it has ended. */
  asUser?: { scratch: string };
}

/** What a watchdog asks while a shell command runs. */
export interface HostQuestion extends Required<Endpoint> {
  type: "host";
  id: number;
}

/** Without a `refusal`, the host may be reached. */
export interface HostAnswer {
  id: number;
  refusal?: string;
}

/** What the watchdog answers. Only `ended` means that the program ran. */
export type Report =
  { type: "ended"; code: number } | { type: "not_started"; reason?: string } | { type: "failed"; error: Failure };
