import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { denied, invalidInput } from "../../base/errors.ts";
import { isFolder } from "../../base/files.ts";
import { INSTALLATION } from "../../base/installation.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { cacheDir } from "../../bin/locate.js";
import type { Bounds } from "../../sandbox/effects/files/rules.ts";
import { type FoundState, findState } from "./identity/states.ts";

/** A project's folders. All are real paths, and only `cwd` and `root` must exist. */
export interface Project extends FoundState {
  cwd: string;
  root: string;
  home: string;
  /** The plugins folder. */
  folder: string;
}

function findRoot(cwd: string, home: string): string {
  for (let folder = cwd; ; folder = dirname(folder)) {
    const own = join(folder, ".rho");
    // A `.rho` that holds `projects/` is another RHO_HOME, and doesn't mark a project.
    const isMarked = isFolder(own) && realPath(own) !== home && !existsSync(join(own, "projects"));
    if (isMarked || existsSync(join(folder, ".git"))) return folder;
    if (folder === dirname(folder)) return cwd;
  }
}

// Boundary: project -> host. rho writes in the plugins folder, so a repository must not link it to a place outside.
function findPluginsFolder(root: string): string {
  const folder = realPath(join(root, ".rho/plugins"));
  if (folder !== root && isWithin(root, folder) && !isWithin(join(root, ".git"), folder)) return folder;
  throw denied(
    `.rho/plugins is a link to ${folder}, and rho follows one only to a folder inside the project.`,
    "If you mean to use that folder, name it with --plugins DIR.",
  );
}

export function findProject(
  options: { cwd?: string; home?: string; plugins?: string },
  env: NodeJS.ProcessEnv,
): Project {
  const cwd = realPath(resolve(options.cwd ?? "."));
  if (!isFolder(cwd)) throw invalidInput(`${cwd} is not a folder.`, "Name one that exists.");
  if (options.plugins === "") throw invalidInput("The plugins folder's name is empty.", "Name a folder.");
  const home = realPath(resolve(options.home || env.RHO_HOME || join(homedir(), ".rho")));
  const root = findRoot(cwd, home);
  const folder = options.plugins === undefined ? findPluginsFolder(root) : realPath(resolve(cwd, options.plugins));
  return { cwd, root, home, folder, ...findState(home, root, env) };
}

export const projectBounds = ({ root, home, folder }: Project, env: NodeJS.ProcessEnv): Bounds => ({
  root,
  hidden: [home],
  readOnly: [folder, realPath(INSTALLATION), realPath(cacheDir(env))],
});
