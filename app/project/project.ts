import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { RhoError } from "../../base/errors.ts";
import { isFolder } from "../../base/files.ts";
import { INSTALLATION } from "../../base/installation.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { cacheDir } from "../../bin/locate.js";
import type { Bounds } from "../../sandbox/effects/files/rules.ts";
import { type FoundState, findState } from "./identity/states.ts";

export interface ProjectOptions {
  cwd?: string;
  home?: string;
  plugins?: string;
}

/** Where everything is. All are real paths, and only `cwd` and `root` need exist. */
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
    // One that holds `projects/` is the home of another setting of RHO_HOME.
    const isMarked = isFolder(own) && realPath(own) !== home && !existsSync(join(own, "projects"));
    if (isMarked || existsSync(join(folder, ".git"))) return folder;
    if (folder === dirname(folder)) return cwd;
  }
}

// Boundary: project -> host. A repository can hold a link, and rho and its agent write in the plugins folder.
function defaultFolder(root: string): string {
  const folder = realPath(join(root, ".rho/plugins"));
  if (folder !== root && isWithin(root, folder) && !isWithin(join(root, ".git"), folder)) return folder;
  throw new RhoError("denied", {
    problem: `.rho/plugins is a link to ${folder}, and rho follows one only to a folder inside the project.`,
    remedy: "If you mean to use that folder, name it with --plugins DIR.",
  });
}

export function findProject(options: ProjectOptions, env: NodeJS.ProcessEnv): Project {
  const cwd = realPath(resolve(options.cwd ?? "."));
  if (!isFolder(cwd)) {
    throw new RhoError("invalid_input", { problem: `${cwd} is not a folder.`, remedy: "Name one that exists." });
  }
  if (options.plugins === "") {
    throw new RhoError("invalid_input", { problem: "The plugins folder's name is empty.", remedy: "Name a folder." });
  }
  const home = realPath(resolve(options.home || env.RHO_HOME || join(homedir(), ".rho")));
  const root = findRoot(cwd, home);
  const folder = options.plugins === undefined ? defaultFolder(root) : realPath(resolve(cwd, options.plugins));
  return { cwd, root, home, folder, ...findState(home, root, env) };
}

export const projectBounds = ({ root, home, folder }: Project, env: NodeJS.ProcessEnv): Bounds => ({
  root,
  hidden: [home],
  readOnly: [folder, realPath(INSTALLATION), realPath(cacheDir(env))],
});
