import { spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream, existsSync, rmSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { RhoError } from "../../base/errors.ts";
import { findProgram, realPath } from "../../base/paths.ts";
import { disablePrograms, settingsAsVariables } from "../../sandbox/confine/git-programs.ts";
import { readGitSettings } from "../../sandbox/confine/git-settings.ts";
import { runWithFilters } from "../shell/git-filters.ts";
import type { Shell } from "../shell/shell.ts";

const INHERITED_VARIABLES =
  /^(PATH|HOME|XDG_CONFIG_HOME|EMAIL|TZ|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL))$/;
const FALLBACK_IDENTITY = { "user.name": "rho", "user.email": "rho@localhost" };
const UNFINISHED = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-merge", "rebase-apply"];
const INDEX_TRIES = 20;
const STATUS = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=all"];
const RESET_LISTED = ["reset", "--quiet", "--no-recurse-submodules", "--pathspec-from-file=-", "--pathspec-file-nul"];
/** A script that runs stdin through git's clean filter for the path $1, without writing to the repository. */
const CLEAN = `objects=$(mktemp -d) && trap 'rm -rf "$objects"' EXIT &&
  export GIT_ALTERNATE_OBJECT_DIRECTORIES="$(git rev-parse --git-path objects)" GIT_OBJECT_DIRECTORY="$objects" &&
  id=$(git hash-object -w --stdin --path="$1") && git cat-file blob "$id"`;

export interface Head {
  commit: string;
  branch: string | undefined;
}

/** One file's change in a new commit. */
export interface Staged {
  name: string;
  /** The path of a file that holds the new bytes. Without it, the commit deletes the file. */
  content?: string;
  /** Without a mode, the file keeps the one that git has. */
  mode?: string;
}

interface RunOptions {
  input?: string | Buffer;
  settings?: Record<string, string>;
  index?: string;
}

const noRepository = (problem: string, remedy: string): RhoError => new RhoError("no_repository", { problem, remedy });
const splitRecords = (output: string): string[] => output.split("\0").filter(Boolean);

// Boundary: project -> host. This git is not confined, and the agent writes the files that hooks and filters would run.
// It therefore runs no hook, filter, monitor, signing program or transport, and never looks into a submodule.
// A command that needs a filter runs in the shell's confinement instead.
/** The project's repository. Names are paths from the project's root, which may lie below the repository's. */
export class Git {
  /** The git folder and the common git folder, which differ in a linked worktree. */
  folders: string[] = [];
  readonly #program: string;
  readonly #root: string;
  readonly #shell: Shell;
  #top: string;

  private constructor(program: string, root: string, shell: Shell) {
    this.#program = program;
    this.#shell = shell;
    [this.#root, this.#top] = [root, root];
  }

  static async open(root: string, shell: Shell): Promise<Git> {
    const program = findProgram("git", process.env, root);
    if (!program) throw noRepository("git is not installed, and improvements are kept as commits.", "Install it.");
    const git = new Git(program, root, shell);
    const found = await git.#run(["rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir"]).catch((error) => {
      throw noRepository(
        `Improvements are kept as commits. ${error.message}`,
        "In a new project, run `git init` and commit.",
      );
    });
    const [top = root, ...folders] = found.split("\n", 3).map((path) => realPath(resolve(root, path)));
    [git.#top, git.folders] = [top, folders];
    await git.head();
    return git;
  }

  async #run(args: string[], { input = "", settings, index }: RunOptions = {}, cwd = this.#top): Promise<string> {
    const keys = readGitSettings(this.#top, process.env, this.#root).map(({ key }) => key);
    const env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED_VARIABLES.test(name))),
      ...settingsAsVariables({ ...disablePrograms(keys), "protocol.allow": "never", ...settings }),
      GIT_ALLOW_PROTOCOL: "",
      GIT_OPTIONAL_LOCKS: "0",
      GIT_LITERAL_PATHSPECS: "1",
      GIT_INDEX_FILE: index,
    };
    // Detached, so that a Ctrl-C can't end it between taking one of git's locks and giving it back.
    const child = spawn(this.#program, args, { cwd, env, detached: true });
    child.stdin.on("error", () => undefined).end(input);
    const [stdout, stderr, [status]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    if (status === 0) return stdout;
    throw new RhoError("git_failed", { problem: `git ${args[0]} failed: ${stderr.trim() || `status ${status}`}.` });
  }

  async #line(args: string[], options?: RunOptions): Promise<string> {
    return (await this.#run(args, options)).trim();
  }

  async #succeeds(args: string[], options?: RunOptions): Promise<boolean> {
    return (await this.#run(args, options).catch(() => undefined)) !== undefined;
  }

  #toRepoPath = (name: string): string => relative(this.#top, join(this.#root, name));

  async head(): Promise<Head> {
    const found = await this.#run(["rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"]).catch(() => {
      throw noRepository(
        "This branch has no commits yet, so there is nothing to measure against.",
        "Commit your files.",
      );
    });
    const [commit = "", name] = found.split("\n");
    return { commit, branch: name === "HEAD" ? undefined : name };
  }

  /** The marker of an unfinished merge, rebase or the like, such as "MERGE_HEAD", if there is one. */
  get unfinished(): string | undefined {
    return UNFINISHED.find((name) => this.folders.some((folder) => existsSync(join(folder, name))));
  }

  async files(...which: string[]): Promise<string[]> {
    return splitRecords(await this.#run(["ls-files", "-z", ...which], {}, this.#root));
  }

  /** Lists staged, modified, untracked, assume-unchanged and skip-worktree files. Folders end in a slash. */
  async uncommitted(): Promise<string[]> {
    const parseNames = (status: string): string[] =>
      splitRecords(status).map(
        (line) => relative(this.#root, join(this.#top, line.slice(3))) + (line.endsWith("/") ? "/" : ""),
      );
    const args = [...STATUS, "--", this.#root];
    let changed = parseNames(await this.#run(args));
    // With filters off, an LFS file that was only touched looks modified, so git is asked again with them on.
    if (changed.length > 0 && (await this.#listFiltered(changed)).length > 0)
      changed = parseNames(String(await this.#withFilters('git --literal-pathspecs --no-optional-locks "$@"', args)));
    const overlooked = (await this.files("-v")).filter((line) => /^[a-zS]/.test(line)).map((line) => line.slice(2));
    return [...changed, ...overlooked];
  }

  /** Picks the `names` that differ between a commit and HEAD, or between it and the index. */
  async differing(commit: string, names: string[], against: "HEAD" | "index"): Promise<string[]> {
    const args = against === "HEAD" ? ["diff-tree", "-r", commit, "HEAD"] : ["diff-index", "--cached", commit];
    const changed = new Set(splitRecords(await this.#run([...args, "--name-only", "-z", "--"])));
    return names.filter((name) => changed.has(this.#toRepoPath(name)));
  }

  /** Picks the `names` that git would pass through a filter, such as LFS or git-crypt. */
  async #listFiltered(names: string[]): Promise<string[]> {
    const input = names.map((name) => `${name}\0`).join("");
    const fields = (await this.#run(["check-attr", "-z", "--stdin", "filter"], { input }, this.#root)).split("\0");
    return names.filter((_, place) => !["unspecified", "unset"].includes(fields[3 * place + 2] ?? ""));
  }

  async hasIdentity(): Promise<boolean> {
    const settings = { "user.useConfigOnly": "true" };
    const asked = ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"].map((name) =>
      this.#succeeds(["var", name], { settings }),
    );
    return (await Promise.all(asked)).every(Boolean);
  }

  #withFilters(script: string, args: string[], input?: Readable): Promise<Buffer> {
    return runWithFilters(this.#shell, { top: this.#top, gitFolders: this.folders, script, args, input });
  }

  /** Stores the file `content` as git would if it were at `path`, and returns the blob's id. */
  async #store(
    content: string,
    path: string,
    isLink: boolean,
    isFiltered: boolean,
    options: RunOptions,
  ): Promise<string> {
    if (isLink || !isFiltered)
      return this.#line(["hash-object", "-w", isLink ? "--no-filters" : `--path=${path}`, "--", content], options);
    const input = await this.#withFilters(CLEAN, [path], createReadStream(content));
    return this.#line(["hash-object", "-w", "--no-filters", "--stdin"], { input });
  }

  /** Makes a commit of just these files, which nothing points at yet. `index` is where to put a temporary index. */
  async makeCommit(parent: string, files: Staged[], message: string, index: string): Promise<string> {
    for (const left of [index, `${index}.lock`]) rmSync(left, { force: true });
    const options = { index, settings: { "core.splitIndex": "false" } };
    await this.#run(["read-tree", parent], options);
    const filtered = await this.#listFiltered(files.map(({ name }) => name));
    let input = "";
    for (const { name, content, mode } of files) {
      const path = this.#toRepoPath(name);
      const blob = content && (await this.#store(content, path, mode === "120000", filtered.includes(name), options));
      const kept = mode ?? (await this.#run(["ls-tree", parent, "--", path])).slice(0, 6);
      input += blob ? `${kept || "100644"} ${blob}\t${path}\0` : `0 ${"0".repeat(parent.length)}\t${path}\0`;
    }
    await this.#run(["update-index", "-z", "--index-info"], { ...options, input });
    const tree = await this.#line(["write-tree"], options);
    const settings = (await this.hasIdentity()) ? {} : FALLBACK_IDENTITY;
    return this.#line(["commit-tree", "--no-gpg-sign", "-p", parent, tree], { input: message, settings });
  }

  /** Moves HEAD to `commit`. Throws if HEAD is no longer at `parent`. */
  async advance(parent: string, commit: string): Promise<void> {
    await this.#run(["update-ref", "-m", "rho autoresearch", "HEAD", commit, parent]);
  }

  isInHistory(commit: string): Promise<boolean> {
    return this.#succeeds(["merge-base", "--is-ancestor", commit, "HEAD"]);
  }

  /** Brings the index up to HEAD for those files, unless someone has staged another version since `parent`. */
  async settleIndex(parent: string, names: string[]): Promise<void> {
    const staged = await this.differing(parent, names, "index");
    const input = names.flatMap((name) => (staged.includes(name) ? [] : `${this.#toRepoPath(name)}\0`)).join("");
    for (let tries = 1; input; tries++) {
      try {
        return void (await this.#run([...RESET_LISTED, "HEAD"], { input }));
      } catch (error) {
        if (tries === INDEX_TRIES) throw error;
        await sleep(100); // Another git, such as an editor's, may hold index.lock for a moment.
      }
    }
  }

  /** Applies the difference between the files `from` and `to` to the file `into`. Returns false on a conflict. */
  merge(into: string, from: string, to: string): Promise<boolean> {
    return this.#succeeds(["merge-file", "--quiet", into, from, to]);
  }
}
