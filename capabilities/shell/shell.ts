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
import { buildEnvironment, type ShellSettings } from "./environment.ts";
import { makeHome, type ShellHome } from "./home.ts";
import type { Hosts } from "./hosts.ts";

export interface ShellOptions {
  /** The project, and the paths that commands may not read or write. */
  bounds: Bounds;
  env: NodeJS.ProcessEnv;
  hosts: Hosts;
  settings?: ShellSettings;
  /** If confinement is unavailable, commands run unconfined without asking a person first. */
  unconfined?: boolean;
}

export interface ShellJob extends Pick<ConfineOptions, "who" | "signal" | "confirm" | "input" | "onOutput"> {
  /** The arguments after `bash -c`. */
  args: string[];
  /** Extra variables, which are set only inside the confinement. */
  variables?: Record<string, string>;
  /** Marks a long-running server. It gets pipes in place of a terminal. */
  isServer?: boolean;
  /** Gives the command a writable `/tmp` that is discarded afterwards, for programs that ignore `$TMPDIR`. */
  scratchTmp?: boolean;
  /** Runs the command in this working tree in place of the project, and lets it write only these folders. */
  readOnlyTree?: { root: string; writable: string[] };
  /** Receives the reason whenever a host is refused. */
  onRefusal(reason: string): void;
}

/** Runs one project's commands, confined: the agent's, and those that the project's settings name. */
export class Shell implements AsyncDisposable {
  readonly hosts: Hosts;
  /** Extra real paths to make read-only for later commands, except servers. `rho autoresearch` sets this. */
  spared: string[] = [];
  readonly #options: ShellOptions;
  readonly #closing = new AbortController();
  readonly #running = new Set<Promise<unknown>>();
  #home: ShellHome | undefined;
  /** Nested repositories, whose git settings are protected. Listed once, so that later clones can still be deleted. */
  #innerTrees: string[] | undefined;

  constructor(options: ShellOptions) {
    this.hosts = options.hosts;
    this.#options = options;
  }

  #buildRules(settings: GitSetting[], isServer: boolean): Rules {
    const { bounds, env, hosts } = this.#options;
    this.#innerTrees ??= findTreesUnder(bounds.root);
    const { folders, files, repository, isNew } = findGitPaths(bounds.root, settings, env, this.#innerTrees);
    const writable = [bounds.root, ...repository];
    const dotGit = join(bounds.root, ".git");
    // A missing folder is protected by mounting an empty one. git would obey an empty file, so missing files are only
    // watched. A server may not create `.git`: one that appears during its long run is then known not to be its work.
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

  async #run(shellJob: ShellJob): Promise<number> {
    const { args, variables, isServer = false, scratchTmp = false, readOnlyTree, onRefusal, ...job } = shellJob;
    const { bounds, env, hosts, settings = {}, unconfined = false } = this.#options;
    const signal = AbortSignal.any([job.signal, this.#closing.signal]);
    const git = readGitSettings(readOnlyTree?.root ?? bounds.root, env, bounds.root);
    signal.throwIfAborted();
    // In a long run, a cleaner of temporary files may have deleted the home.
    if (!this.#home || !existsSync(this.#home.home)) this.#home = makeHome();
    const home = this.#home;
    const { readable, ...usual } = buildEnvironment(env, settings, home.shims);
    const rules: Rules = readOnlyTree
      ? { ...bounds, ...readOnlyTree, protectedNames: [], hosts: [] }
      : this.#buildRules(git, isServer);
    // These stay readable, or `git worktree prune` and `git gc` would take the user's other worktrees for deleted.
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

  /** Resolves to the exit status once the command and its children have ended. An abort rejects with its reason. */
  start(job: ShellJob): Promise<number> {
    const running = this.#run(job).finally(() => {
      this.#running.delete(running);
      // The command may have created and printed a file such as `.env`, so the redactor must read those again.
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
