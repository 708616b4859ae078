import { join, relative } from "node:path";
import type { Run } from "../unattended/run.ts";
import { Copies, type Scan } from "./copies.ts";
import type { Git } from "./git.ts";
import { Journal } from "./journal.ts";

/** What a file is called while rho writes it. */
export const TEMPORARY = /(^|\/)\.rho-[\da-f-]{36}\.tmp$/;

/** What the parts of one run of autoresearch share. */
export class Lab {
  readonly run: Run;
  readonly git: Git;
  readonly copies: Copies;
  readonly journal: Journal;
  /** Under RHO_HOME. */
  readonly folder: string;
  readonly logPath: string;
  readonly reportPath: string;
  /** What no command of this run can change, whoever wrote it: the history, and the log. */
  readonly spared: string[];
  /** The files that the checks and the benchmark wrote before the agent had done anything. */
  readonly outputs = new Set<string>();
  /** Those that changed while they ran later. */
  readonly written = new Set<string>();
  /** Files and folders of a person's that a note has already named as changed. */
  readonly namedAsChanged = new Set<string>();
  /** Whether `spared` holds. */
  isConfined = false;
  /** As of the last scan. */
  files: Scan["files"] = new Map();
  /** Names from the root, each with a slash at its end. */
  readonly #leftOut: string[];

  constructor(run: Run, git: Git) {
    const { root, cwd, state, pluginsFolder } = run.place;
    this.run = run;
    this.git = git;
    this.folder = join(state, "autoresearch");
    this.copies = new Copies(root, join(this.folder, "copies"));
    this.journal = new Journal(this.folder);
    this.logPath = join(cwd, "autoresearch.jsonl");
    this.reportPath = join(cwd, "autoresearch.md");
    this.spared = [...git.folders, this.logPath];
    const own = [this.logPath, this.reportPath, ...run.stopFile.paths, join(root, "rho.lock")];
    this.#leftOut = [...own, pluginsFolder, join(root, ".rho"), state].map((path) => `${this.nameOf(path)}/`);
  }

  /** The run's own files, and plugins, which are proposed and not measured. */
  isLeftOut = (name: string): boolean =>
    TEMPORARY.test(name) || (name !== "/" && this.#leftOut.some((start) => `${name}/`.startsWith(start)));

  nameOf(path: string): string {
    return relative(this.run.place.root, path);
  }

  /** A name as a person would type it where the run was started. */
  fromCwd(name: string): string {
    return relative(this.run.place.cwd, join(this.run.place.root, name));
  }

  async scan(): Promise<Scan> {
    const scan = await this.copies.scan(this.git, this.files, this.isLeftOut);
    this.files = scan.files;
    return scan;
  }
}
