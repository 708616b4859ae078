// The messages between the host process and a watchdog (see watchdog.ts), and the rules that they carry.
import type { Failure } from "../../base/errors.ts";
import type { Endpoint } from "../effects/http/hosts.ts";

/** What a confined program may do. All paths are real. It can always read `root`, and the system's own files. */
export interface Rules {
  root: string;
  /** Paths that the program can neither read nor write. */
  hidden: string[];
  /** Extra paths in the user's own folders that the program can read. */
  readable?: string[];
  /** If present, the project's key files are hidden, except those that one of these globs matches. */
  readableKeys?: string[];
  /** Folders that the program can write. A missing one is created. */
  writable: string[];
  /** Paths that the program can't write or create, even inside a writable folder. */
  readOnly: string[];
  /** Names that the program can't write or create, at any depth and in any letter case. */
  protectedNames: readonly string[];
  /** Paths that the program may not create, or redirect by changing a link. Only these paths may contain links. */
  watched?: string[];
  /** Where a git repository may be made, with no hooks and a plain configuration. */
  newRepository?: string;
  /** The hosts that the program can reach, written as in a plugin's `permissions.net`. */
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
  /** The user's own folders. They look empty to the program, except for the project and `toolchains`. */
  personal: string[];
  toolchains: string[];
}

/** The folders that a program gets in place of the user's. */
export interface PrivateFolders {
  /** Read-only, unless it is also `temp`. */
  home: string;
  temp: string;
  sharedMemory: string;
  /** The folder that the links in `home` lead to. */
  caches?: string;
}

/** The part of the user's git configuration that a program gets. */
export interface GitView {
  /** Settings for every repository. A repository's own settings win over these. */
  settings: Record<string, string>;
  /** Settings that win over the repository's own. */
  overrides: Record<string, string>;
  /** The user's ignore and attributes files: the setting that names each, and whether the repository has it too. */
  lists: { key: string; name: string; text?: string; overrides: boolean }[];
  systemFile?: string;
  /** The filters and merge drivers that the settings name by path, which the program must be able to read. */
  programs: string[];
  /** The git folder, if the program can't write the store of Git LFS in it. */
  readOnlyLfs?: string;
}

/** What a shell command gets and a plugin's program doesn't. It also has its own loopback, and may ask for hosts. */
export interface ShellSetup {
  /** These folders are kept between commands. */
  folders: PrivateFolders;
  /** Environment variables. They are set only once the confinement is up, so untrusted values are safe. */
  variables: Record<string, string>;
  /** Whether stdout and stderr are a terminal. All output then arrives as stdout. */
  terminal: boolean;
  /** Whether the command can write a private `/tmp`, which is discarded when it ends. */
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
  /** The memory limit for the program and all that it starts, together. */
  memoryMb?: number;
  /** Runs a program of the user's unconfined, with the HOME of `env`. `scratch` is removed when it has ended. */
  asUser?: { scratch: string };
}

/** A watchdog sends this when a shell command tries to reach a host that is not yet allowed. */
export interface HostRequest extends Required<Endpoint> {
  type: "host";
  id: number;
}

/** Without a `refusal`, the host may be reached. */
export interface HostReply {
  id: number;
  refusal?: string;
}

/** A watchdog's last message. Only `ended` means that the program ran. */
export type Report =
  { type: "ended"; code: number } | { type: "not_started"; reason?: string } | { type: "failed"; error: Failure };
