// Runs a plugin's program, confined to what the plugin itself may touch.

import { existsSync, statSync } from "node:fs";
import { glob } from "node:fs/promises";
import { basename, join } from "node:path";
import { braceExpand } from "minimatch";
import { KB } from "../../../base/bytes.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { isWithin, realPath } from "../../../base/paths.ts";
import { lacksThrowAwayView } from "../../confine/available.ts";
import { type ConfineOptions, runConfined } from "../../confine/confine.ts";
import { findGitPaths } from "../../confine/git.ts";
import { type GitSetting, readGitSettings } from "../../confine/git-settings.ts";
import { createGitView } from "../../confine/git-view.ts";
import type { ProgramSetup, Rules } from "../../confine/job.ts";
import { findHomeLinks, findToolchains } from "../../confine/toolchains.ts";
import { compileGlob } from "../files/globs.ts";
import {
  type Bounds,
  type FilePermissions,
  FileRules,
  hasProtectedName,
  listProtectedPaths,
  PROTECTED_NAMES,
} from "../files/rules.ts";
import type { Plugin } from "../handler.ts";
import { isLoopback, parseHostEntry } from "../http/hosts.ts";
import type { LiveRun } from "../live.ts";
import { listProgramHosts, type SocketPermissions, withLoopbackNames } from "../sockets/permission.ts";
import type { Command, CommandResult } from "./command.ts";
import { listHints } from "./hints.ts";
import { ProgramFinder } from "./locate.ts";
import { type ExecPermissions, findProgramMemoryMb } from "./permission.ts";

/** The shell that Node gives a line to. */
const SHELL = "/bin/sh";
/** The user's choice among the installed versions. */
const VERSION_VARIABLES = ["PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN"];
/** How much of the end of stderr is searched for an error to explain. */
const HINTED_BYTES = 4 * KB;

export type ProgramPermissions = FilePermissions & SocketPermissions & ExecPermissions & { secretValues: string[] };

interface ExecOptions
  extends Pick<LiveRun<ProgramPermissions>, "plugin" | "bounds" | "env" | "unconfined">,
    Pick<ConfineOptions, "signal" | "confirm" | "input" | "onOutput" | "onStart" | "keepFiles" | "redact">,
    Pick<ProgramSetup, "callTemp"> {
  /** The programs that a shell line runs. */
  names?: string[];
  /** The secrets whose values the plugin holds, and so may give the program. */
  held?: ReadonlyMap<string, string>;
}

/** Returns the folders that a `DIR/**` entry grants. If DIR has wildcards, they are those that match it now. */
async function expandFolders(entry: string, root: string): Promise<string[]> {
  if (entry === "**") return [root];
  if (!entry.endsWith("/**")) return [];
  const pattern = entry.slice(0, -"/**".length);
  const steps = compileGlob(pattern).set[0] ?? [];
  if (steps.every((step) => typeof step === "string")) return [join(root, ...steps)];
  const exclude = (path: string): boolean => PROTECTED_NAMES.includes(basename(path));
  return (await Array.fromAsync(glob(pattern, { cwd: root, exclude }))).map((path) => join(root, path));
}

const isFolderOrMissing = (path: string): boolean =>
  orUndefined(() => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? true) ?? false;

export async function findWritableFolders(plugin: Plugin<FilePermissions>, bounds: Bounds): Promise<string[]> {
  const entries = plugin.permissions.write.flatMap((entry) => braceExpand(entry));
  const named = (await Promise.all(entries.map((entry) => expandFolders(entry, bounds.root)))).flat();
  const rules = new FileRules(plugin, bounds);
  // Drops any folder whose path contains a link, so that granting a link doesn't make its target writable.
  const granted = [...new Set(named)].filter(
    (folder) => realPath(folder) === folder && isFolderOrMissing(folder) && rules.may("write", join(folder, "file")),
  );
  // A folder inside another adds nothing, and a running program could swap it for a link before it is mounted.
  return granted.filter((folder) => !granted.some((other) => other !== folder && isWithin(other, folder)));
}

/** A program that may know a secret writes no folder directly, so that each file is checked before it is saved. */
async function findDirectFolders({ plugin, bounds, env, held }: ExecOptions): Promise<string[]> {
  const folders = await findWritableFolders(plugin, bounds);
  const needsCheck = folders.length > 0 && held?.size && plugin.permissions.toolchain.length > 0;
  return needsCheck && !(await lacksThrowAwayView(env, bounds.root)) ? [] : folders;
}

async function createRules(given: ExecOptions, settings: GitSetting[]): Promise<Rules> {
  const { plugin, bounds, env } = given;
  const writable = await findDirectFolders(given);
  const isWritable = (path: string): boolean => writable.some((folder) => isWithin(folder, path));
  const { root } = bounds;
  const { folders, files } = writable.length > 0 ? findGitPaths(root, settings, env) : { folders: [], files: [] };
  // The watchdog stops a program that creates or redirects a `watched` path. `protectedNames` already covers `.git`.
  const watched = [...folders, ...files].filter((path) => !hasProtectedName(root, path));
  const hooks = [...folders, ...files.filter(existsSync)].map((path) => realPath(path));
  return {
    ...bounds,
    readOnly: [...bounds.readOnly, ...[...listProtectedPaths(root), ...hooks].filter(isWritable)],
    readableKeys: plugin.permissions.read,
    writable,
    watched,
    protectedNames: PROTECTED_NAMES,
    hosts: listProgramHosts(plugin.permissions),
  };
}

/** Adds what the project's toolchain needs: a view of the project that it can write, and the tools in the user's home. */
function withToolchain(options: ConfineOptions, command: Command, given: ExecOptions): ConfineOptions {
  const { plugin, bounds, env, names = [basename(command.program)] } = given;
  const { root } = bounds;
  const { read, write } = plugin.permissions;
  // `node_modules` is left out, because it holds caches. No glob covers it either way.
  const byName = PROTECTED_NAMES.filter((name) => name !== "node_modules").map((name) => realPath(join(root, name)));
  const protectedPaths = [...bounds.readOnly, ...listProtectedPaths(root), ...byName].filter((path) => path !== root);
  const homeLinks = findHomeLinks(env, {
    isOffline: options.rules.hosts.every((entry) => isLoopback(parseHostEntry(entry)?.host ?? "")),
  });
  const toolchains = findToolchains(env);
  const readable = Object.values({ ...toolchains, ...homeLinks }).filter((path) => !isWithin(root, path));
  const chosen = Object.fromEntries(VERSION_VARIABLES.flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
  const variables = { ...toolchains, ...chosen, npm_config_update_notifier: "false" };
  const view = { read, write, protectedPaths, secrets: [...(given.held ?? [])] };
  return {
    ...options,
    rules: { ...options.rules, readable },
    program: { sockets: [], ...options.program, variables, homeLinks, view },
    locate(cwd) {
      const finder = new ProgramFinder(root, cwd, env, names);
      return { file: command.isShellLine ? SHELL : finder.find(command.program), searchPath: finder.searchPath };
    },
  };
}

/** The caller must already have checked that the plugin's permissions list the program. */
export async function execForPlugin(command: Command, given: ExecOptions): Promise<CommandResult> {
  const { plugin, bounds: _bounds, names: _names, held: _held, callTemp, onOutput, ...rest } = given;
  const settings = readGitSettings(given.bounds.root, given.env);
  const rules = await createRules(given, settings);
  let lastErrors = "";
  const options: ConfineOptions = {
    ...rest,
    who: `Plugin "${plugin.name}"`,
    rules,
    git: createGitView({ ...rules, writable: [] }, settings, given.env, { commits: false }),
    memoryMb: findProgramMemoryMb(plugin.limits, plugin.permissions),
    program: { variables: {}, homeLinks: {}, sockets: withLoopbackNames(plugin.permissions.sockets), callTemp },
    onOutput:
      onOutput &&
      ((stream, chunk) => {
        if (stream === "stderr") lastErrors = (lastErrors + chunk.subarray(-HINTED_BYTES)).slice(-HINTED_BYTES);
        return onOutput(stream, chunk);
      }),
  };
  const hasToolchain = plugin.permissions.toolchain.length > 0;
  const line = command.isShellLine && { program: basename(SHELL), args: ["-c", command.program] };
  const result = await runConfined(
    { ...command, ...line },
    hasToolchain ? withToolchain(options, command, given) : options,
  );
  const errors = lastErrors + result.stderr.slice(-HINTED_BYTES);
  const hints = result.code === 0 ? "" : listHints(errors, result, command, plugin.permissions);
  if (!onOutput) return { ...result, stderr: result.stderr + hints };
  if (hints) Promise.resolve(onOutput("stderr", Buffer.from(hints))).catch(() => undefined);
  return result;
}
