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
  /** If set, key files such as `.env` are hidden, except those that match one of these globs. */
  readableKeys?: string[];
  /** Folders that the program can write. A missing one is created. */
  writable: string[];
  /** Paths that the program can't write or create, even inside a writable folder. */
  readOnly: string[];
  /** Names that the program can't write or create, at any depth and in any letter case. */
  protectedNames: readonly string[];
  /** Paths that the program may not create, or redirect by changing a link. Unlike the rest, they may contain links. */
  watched?: string[];
  /** The `.git` of a project with no repository yet. `git init` may create it, but not hooks or unusual settings. */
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
  /** A writable folder for tools' caches, which links in the read-only `home` point into. */
  caches?: string;
}

/** The part of the user's git configuration that a program gets. */
export interface GitView {
  /** Settings for every repository. A repository's own settings win over these. */
  settings: Record<string, string>;
  /** Settings that win over the repository's own. */
  overrides: Record<string, string>;
  /** The text of the user's ignore and attributes files. `overrides` is true if the repository also sets `key`. */
  lists: { key: string; name: string; text?: string; overrides: boolean }[];
  systemFile?: string;
  /** The filters and merge drivers that the settings name by path, which the program must be able to read. */
  programs: string[];
  /** The repository's git folder, set only if its Git LFS store is read-only for the program. */
  readOnlyLfs?: string;
}

/** Set-up for the agent's shell commands. Unlike a plugin's program, they may listen locally and ask for hosts. */
export interface ShellSetup {
  /** These folders are kept between commands. */
  folders: PrivateFolders;
  /** Environment variables. They may be untrusted, even LD_PRELOAD, since they are set only inside the confinement. */
  variables: Record<string, string>;
  /** Whether stdout and stderr are a terminal. All output then arrives as stdout. */
  terminal: boolean;
  /** Whether the command can write a private `/tmp`, which is discarded when it ends. */
  scratchTmp: boolean;
}

/** What decides the fate of the changes that a program makes in its view of the project. See view/view.ts. */
export interface ViewRules {
  /** The plugin's globs. */
  read: string[];
  write: string[];
  /** The real paths that no glob covers. */
  protectedPaths: string[];
  /** The name and value of each secret that the plugin holds. A file that gains one is not saved. */
  secrets?: [string, string][];
}

/** Set-up for a plugin's program. */
export interface ProgramSetup {
  /** Environment variables. As a shell's, they are set only inside the confinement. */
  variables: Record<string, string>;
  /** Without this, the project is read-only outside the writable folders, and so is `/tmp`. */
  view?: ViewRules;
  /** The HOST:PORT entries that the program can connect to without knowing of the proxy. */
  sockets: string[];
  /** Links to make in the program's home, by their path from there. */
  homeLinks: Record<string, string>;
  /** The real folder behind the call's `os.tmpdir()`. */
  callTemp?: string;
}

/** One command to run, as the host process sends it to a watchdog. */
export interface Job {
  /** The program's absolute path, then its arguments. */
  argv: [string, ...string[]];
  cwd: string;
  env: Record<string, string>;
  confinement?: Confinement;
  shell?: ShellSetup;
  program?: ProgramSetup;
  /** The user's own proxy, through which allowed hosts are reached. */
  upstream?: { http?: string; https?: string; noProxy?: string };
  git?: GitView;
  /** The memory limit for the program and all that it starts, together. */
  memoryMb?: number;
  /** If set, the program runs unconfined, with the HOME in `env`. The folder `scratch` is removed when it ends. */
  asUser?: { scratch: string };
}

/** The real paths that a program changed in its view, and that the plugin's permissions grant. */
export type KeptPaths = Record<"files" | "folders", string[]>;

/** A watchdog asks before a shell command reaches a host that is not yet allowed, and before it saves a view's files. */
export type Question = ({ type: "host" } & Required<Endpoint>) | ({ type: "keep" } & KeptPaths);

/** What the host sends after the job: a signal for the program, or an answer, which is yes unless it has a `refusal`. */
export type HostMessage = { type: "signal"; name: NodeJS.Signals } | { type: "answer"; id: number; refusal?: Failure };

export interface Exit {
  /** As in a shell, it is 128 plus the signal's number if one ended the program. */
  code: number;
  signal?: NodeJS.Signals;
  /** A line for the plugin's log. */
  notice?: string;
  /** Set if the program was to have a view of the project, but this machine has no overlays. */
  lackedView?: true;
}

/** A watchdog's last message. After `not_started`, the program never ran; after `failed`, it may have. */
export type Report =
  ({ type: "ended" } & Exit) | { type: "not_started"; reason?: string } | { type: "failed"; error: Failure };

export type WatchdogMessage = { type: "started" } | (Question & { id: number }) | Report;
