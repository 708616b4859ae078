import { existsSync } from "node:fs";
import { join } from "node:path";
import { removeTree } from "../../base/files.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { type ConfineOptions, runConfined } from "../../sandbox/confine/confine.ts";
import { findGitPaths, findTreesUnder, findWorktreeLinks } from "../../sandbox/confine/git.ts";
import { type GitSetting, readGitSettings } from "../../sandbox/confine/git-settings.ts";
import { createGitView } from "../../sandbox/confine/git-view.ts";
import type { Rules } from "../../sandbox/confine/job.ts";
import type { Bounds } from "../../sandbox/effects/files/rules.ts";
import { projectKeys } from "../../sandbox/secrets/project-keys.ts";
import { type ShellSettings, surroundingsOf } from "./environment.ts";
import { makeHome, type ShellHome } from "./home.ts";
import type { Hosts } from "./hosts.ts";

export interface ShellOptions {
  /** What no command reads or writes. */
  bounds: Bounds;
  env: NodeJS.ProcessEnv;
  hosts: Hosts;
  settings?: ShellSettings;
  /** Where confinement can't run, go ahead without asking. */
  unconfined?: boolean;
}

export interface ShellJob extends Pick<ConfineOptions, "who" | "signal" | "confirm" | "input" | "onOutput"> {
  /** What follows `bash -c`. */
  args: string[];
  /** Only once it is confined does the command get these. */
  variables?: Record<string, string>;
  /** It is talked to, and runs for long. It has pipes in place of a terminal. */
  isServer?: boolean;
  /** For programs that ignore `$TMPDIR`: it may write a `/tmp` that ends with it. */
  scratchTmp?: boolean;
  /** In place of the project, it runs in this working tree, and writes only these folders of it. */
  readOnlyTree?: { root: string; writable: string[] };
  /** Hears why a host was not reached. */
  onRefusal(reason: string): void;
}

/** Runs one project's commands, confined: the agent's, and those that the project's settings name. */
export class Shell implements AsyncDisposable {
  readonly hosts: Hosts;
  /** Real paths that the commands started from now on can't change either. A server still can. */
  spared: string[] = [];
  readonly #options: ShellOptions;
  readonly #closing = new AbortController();
  readonly #running = new Set<Promise<unknown>>();
  #home: ShellHome | undefined;
  /** Sought once, so that a command can delete what an earlier one cloned. */
  #innerTrees: string[] | undefined;

  constructor(options: ShellOptions) {
    this.hosts = options.hosts;
    this.#options = options;
  }

  #rules(settings: GitSetting[], isServer: boolean): Rules {
    const { bounds, env, hosts } = this.#options;
    this.#innerTrees ??= findTreesUnder(bounds.root);
    const { folders, files, repository, isNew } = findGitPaths(bounds.root, settings, env, this.#innerTrees);
    const writable = [bounds.root, ...repository];
    const dotGit = join(bounds.root, ".git");
    // A missing folder is held by an empty one. An empty file would mean something to git, so those are watched.
    // A repository that appears while a server runs is somebody else's, and not to be judged when the server ends.
    const guarded = [...folders, ...files.filter(existsSync), ...(isNew && isServer ? [dotGit] : [])]
      .map((path) => realPath(path))
      .filter((path) => writable.some((folder) => isWithin(folder, path)));
    return {
      ...bounds,
      writable,
      readOnly: [...bounds.readOnly, ...guarded, ...(isServer ? [] : this.spared.filter(existsSync))],
      protectedNames: [],
      watched: [...folders, ...files],
      newRepository: isNew && !isServer ? dotGit : undefined,
      hosts: hosts.list(),
    };
  }

  async #perform(shellJob: ShellJob): Promise<number> {
    const { args, variables, isServer = false, scratchTmp = false, readOnlyTree, onRefusal, ...job } = shellJob;
    const { bounds, env, hosts, settings = {}, unconfined = false } = this.#options;
    const signal = AbortSignal.any([job.signal, this.#closing.signal]);
    const git = readGitSettings(readOnlyTree?.root ?? bounds.root, env, bounds.root);
    signal.throwIfAborted();
    // A cleaner of temporary files may have taken it, in a long run.
    if (!this.#home || !existsSync(this.#home.home)) this.#home = makeHome();
    const home = this.#home;
    const { readable, upstream, ...usual } = surroundingsOf(env, settings, home.standIns);
    const rules: Rules = readOnlyTree
      ? { ...bounds, ...readOnlyTree, protectedNames: [], hosts: [] }
      : this.#rules(git, isServer);
    // Without these, `git worktree prune` and `git gc` would take the user's other worktrees for deleted.
    const worktrees = findWorktreeLinks(rules.root).map((link) => realPath(link));
    const judge = hosts.judge(job.confirm);
    const { code } = await runConfined(
      { program: "bash", args: ["-c", ...args] },
      {
        ...job,
        signal,
        env,
        unconfined,
        rules: { ...rules, readable: [...readable, ...worktrees] },
        git: createGitView(rules, git, env, { commits: true }),
        shell: {
          folders: home,
          variables: { ...home.variables, ...usual.variables, ...variables },
          terminal: !isServer,
          scratchTmp,
          upstream,
        },
        async checkHost(endpoint) {
          const reason = await judge(endpoint);
          if (reason) onRefusal(reason);
          return reason;
        },
      },
    );
    return code;
  }

  /** Resolves to the exit status once nothing of the command runs. An abort rejects with the signal's reason. */
  start(job: ShellJob): Promise<number> {
    const running = this.#perform(job).finally(() => {
      this.#running.delete(running);
      // Whoever ran it, it may have made a file of keys and printed that.
      projectKeys(this.#options.bounds.root).expire();
    });
    this.#running.add(running);
    return running;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled(this.#running);
    if (this.#home && existsSync(this.#home.base)) removeTree(this.#home.base);
  }
}
