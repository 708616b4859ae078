import { join, relative } from "node:path";
import { TEMPORARY_PATH } from "../../base/atomic-write.ts";
import type { Run } from "../unattended/run.ts";
import { Copies, type Scan } from "./copies.ts";
import type { Git } from "./git.ts";
import { Journal } from "./journal.ts";

export class Workspace {
  readonly run: Run;
  readonly git: Git;
  readonly copies: Copies;
  readonly journal: Journal;
  /** The folder under RHO_HOME that holds the copies, the journal and undone changes. */
  readonly folder: string;
  readonly logPath: string;
  readonly reportPath: string;
  /** The paths that are read-only to every command of this run: git's folders, and the log. */
  readonly spared: string[];
  /** The files that the checks and the benchmark wrote before the agent had done anything. */
  readonly outputs = new Set<string>();
  /** The other files that changed during a later run of the checks or the benchmark. */
  readonly written = new Set<string>();
  /** The user's files and folders that have been reported as changed, so that each is reported once. */
  readonly namedAsChanged = new Set<string>();
  /** Whether the shell really enforces read-only paths. */
  isConfined = false;
  /** The project's files as of the last scan. */
  files: Scan["files"] = new Map();
  /** The paths from the root that `isLeftOut` matches, each with a slash at its end. */
  readonly #leftOut: string[];

  constructor(run: Run, git: Git) {
    const { root, cwd, state, pluginsFolder } = run.env;
    this.run = run;
    this.git = git;
    this.folder = join(state, "autoresearch");
    this.copies = new Copies(root, join(this.folder, "copies"));
    this.journal = new Journal(this.folder);
    this.logPath = join(cwd, "autoresearch.jsonl");
    this.reportPath = join(cwd, "autoresearch.md");
    this.spared = [...git.folders, this.logPath];
    const own = [this.logPath, this.reportPath, ...run.stopFile.paths, join(root, "rho.lock")];
    this.#leftOut = [...own, pluginsFolder, join(root, ".rho"), state].map((path) => `${this.toName(path)}/`);
  }

  /** Whether experiments ignore this file: it is one of rho's own, or a plugin, whose changes need approval. */
  isLeftOut = (name: string): boolean =>
    TEMPORARY_PATH.test(name) || (name !== "/" && this.#leftOut.some((start) => `${name}/`.startsWith(start)));

  toName(path: string): string {
    return relative(this.run.env.root, path);
  }

  async scan(): Promise<Scan> {
    const scan = await this.copies.scan(this.git, this.files, this.isLeftOut);
    this.files = scan.files;
    return scan;
  }
}
