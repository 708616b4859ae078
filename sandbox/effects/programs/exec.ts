// Runs a plugin's program, confined to what the plugin itself may touch.

import { existsSync, statSync } from "node:fs";
import { glob } from "node:fs/promises";
import { basename, join } from "node:path";
import { braceExpand } from "minimatch";
import { KB } from "../../../base/bytes.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { isWithin, realPath } from "../../../base/paths.ts";
import { requireNoPlaceholder } from "../../../base/secrets/placeholders.ts";
import { Redactor } from "../../../base/secrets/redactor.ts";
import { isWordLike } from "../../../base/secrets/spellings.ts";
import { runConfined } from "../../confine/confine.ts";
import { findGitPaths } from "../../confine/git.ts";
import { readGitSettings } from "../../confine/git-settings.ts";
import { createGitView } from "../../confine/git-view.ts";
import type { Rules } from "../../confine/job.ts";
import { programMemoryMb } from "../../limits.ts";
import { projectKeys } from "../../secrets/project-keys.ts";
import { compileGlob } from "../files/globs.ts";
import { PLACEHOLDER_REMEDY } from "../files/placeholders.ts";
import {
  type Bounds,
  type FilePermissions,
  FileRules,
  hasProtectedName,
  listProtectedPaths,
  PROTECTED_NAMES,
} from "../files/rules.ts";
import type { EffectContext, Plugin } from "../handler.ts";
import type { Confirm, LiveRun } from "../live.ts";
import type { Command, CommandResult } from "./command.ts";

/** Errors that a program prints when its confinement stops it, each with the note that rho adds to explain it. */
const CONFINEMENT_HINTS: [RegExp, string][] = [
  [
    /Read-only file system|EROFS/i,
    'A program writes only $TMPDIR and the folders that permissions.write grants as "DIR/**".',
  ],
  [
    /^(?=.*(Permission denied|EACCES|unsupported file type)).*\.(env|npmrc|netrc|pypirc|pgpass|git-credentials|dev\.vars)/im,
    "A program opens a file of keys only if permissions.read names it.",
  ],
];

export type ProgramPermissions = FilePermissions & { net: string[]; exec: string[] };

interface ExecOptions extends Pick<LiveRun<ProgramPermissions>, "plugin" | "bounds" | "env" | "unconfined"> {
  signal: AbortSignal;
  confirm: Confirm;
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

/** The caller must already have checked that the plugin's permissions list the program. */
export async function execForPlugin(
  command: Command,
  { plugin, bounds, ...options }: ExecOptions,
): Promise<CommandResult> {
  const writable = await findWritableFolders(plugin, bounds);
  const isWritable = (path: string): boolean => writable.some((folder) => isWithin(folder, path));
  const { root } = bounds;
  const settings = readGitSettings(root, options.env);
  const { folders, files } =
    writable.length > 0 ? findGitPaths(root, settings, options.env) : { folders: [], files: [] };
  // The watchdog stops a program that creates or redirects a `watched` path. `protectedNames` already covers `.git`.
  const watched = [...folders, ...files].filter((path) => !hasProtectedName(root, path));
  const hooks = [...folders, ...files.filter(existsSync)].map((path) => realPath(path));
  const rules: Rules = {
    ...bounds,
    readOnly: [...bounds.readOnly, ...[...listProtectedPaths(root), ...hooks].filter(isWritable)],
    readableKeys: plugin.permissions.read,
    writable,
    watched,
    protectedNames: PROTECTED_NAMES,
    hosts: plugin.permissions.net,
  };
  const result = await runConfined(command, {
    ...options,
    who: `Plugin "${plugin.name}"`,
    rules,
    git: createGitView({ ...rules, writable: [] }, settings, options.env, { commits: false }),
    memoryMb: programMemoryMb(plugin.limits.memoryMb),
  });
  if (result.code === 0) return result;
  const lastErrors = result.stderr.slice(-4 * KB);
  const notes = CONFINEMENT_HINTS.filter(([pattern]) => pattern.test(lastErrors)).map(([, note]) => `[rho: ${note}]\n`);
  return { ...result, stderr: result.stderr + notes.join("") };
}

/** Runs a program for a live call, and redacts its output. */
export async function runProgram(
  run: LiveRun<ProgramPermissions>,
  command: Command,
  context: EffectContext,
): Promise<CommandResult> {
  const { plugin, bounds, env, unconfined } = run;
  const writes = { folders: await findWritableFolders(plugin, bounds), anywhere: unconfined };
  return run.actOutside(writes, context, async (confirm) => {
    const inputs = plugin.permissions.write.length > 0 ? [...command.args, command.stdin ?? ""] : [];
    for (const input of inputs) requireNoPlaceholder("The program's input", input, PLACEHOLDER_REMEDY);
    // Programs are never given secrets, so a secret such as "postgres" in their output is a coincidence, and is kept.
    const redactor = new Redactor([...run.secrets].filter(([, value]) => !isWordLike(value)));
    try {
      return redactor.json(
        await execForPlugin(command, { plugin, bounds, env, signal: context.signal, unconfined, confirm }),
      );
    } finally {
      projectKeys(bounds.root).expire();
    }
  });
}
