// Decides which file a plugin's command runs, and which PATH it gets.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { denied, RhoError } from "../../../base/errors.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { isFolder, readStart } from "../../../base/files.ts";
import { findProgram, isProgram, isWithin, realEntry, realPath } from "../../../base/paths.ts";
import { minimalEnvironment } from "../../confine/environment.ts";
import { listSearchPath } from "../../confine/toolchains.ts";
import { BUILD_COPY } from "./build-copy.ts";

const PROJECT_FOLDERS = ["node_modules/.bin", ".venv/bin", "venv/bin"];

/** Lists the project's folders of programs, nearest to `cwd` first. An active virtual environment comes before them. */
function listProjectFolders(root: string, cwd: string, env: NodeJS.ProcessEnv): string[] {
  const folders = listSearchPath(env).filter((one) => isWithin(root, one) && existsSync(join(one, "../pyvenv.cfg")));
  for (let at = isWithin(root, cwd) ? cwd : root; ; at = dirname(at)) {
    folders.push(...PROJECT_FOLDERS.map((name) => join(at, name)).filter(isFolder));
    if (at === root) return folders;
  }
}

/** Whether this is one of the system's own compiled programs, such as git. A virtual environment must replace Python. */
function isSystemProgram(file: string | undefined, env: NodeJS.ProcessEnv): boolean {
  if (!file || /^(python|pypy)/.test(basename(file)) || isWithin(realPath(env.HOME || homedir()), realPath(file)))
    return false;
  return orUndefined(() => readStart(file, 2).toString()) !== "#!";
}

export class ProgramFinder {
  /** The project's folders come first, as under `npm run`, unless one would replace a program of the system's. */
  readonly searchPath: string[];
  readonly #root: string;
  readonly #cwd: string;
  readonly #env: NodeJS.ProcessEnv;

  /** `names` are the programs that the command runs. */
  constructor(root: string, cwd: string, env: NodeJS.ProcessEnv, names: string[]) {
    [this.#root, this.#cwd, this.#env] = [root, cwd, env];
    // Boundary: project -> plugin. The agent can write .venv/bin, and an approved "git" must stay the user's git.
    const pinned = names.filter((name) => isSystemProgram(findProgram(name, env, root), env));
    const { first = [], last = [] } = Object.groupBy(listProjectFolders(root, cwd, env), (folder) =>
      pinned.some((name) => existsSync(join(folder, name))) ? "last" : "first",
    );
    this.searchPath = [...first, ...(minimalEnvironment(env, root).PATH ?? "").split(delimiter), ...last];
  }

  /** Returns the file for a name or a path. The permissions have allowed its last component. */
  find(program: string): string {
    const name = basename(program);
    const given = name === program ? undefined : realEntry(resolve(this.#cwd, program));
    const isInProject = given !== undefined && isWithin(this.#root, resolve(this.#cwd, program));
    const isInBuild = given !== undefined && isWithin(BUILD_COPY, resolve(this.#cwd, program));
    if ((isInProject || isInBuild) && isSystemProgram(findProgram(name, this.#env, this.#root), this.#env))
      throw denied(`${program} is the project's file, not the ${name} that was granted.`, `Run it as "${name}".`);
    // This path exists only inside the confinement.
    if (isInBuild) return resolve(this.#cwd, program);
    // A path elsewhere, such as `process.execPath`, is only a guess at where this machine keeps the program.
    const exact = given && (isInProject || this.searchPath.includes(dirname(given))) ? [given] : [];
    const found = [...exact, ...(isInProject ? [] : this.searchPath.map((one) => join(one, name)))].find(isProgram);
    if (found) return found;
    throw new RhoError("exec_unavailable", {
      problem: isInProject
        ? `${program} is missing, or is not executable.`
        : `The program ${name} is not on the PATH, in node_modules/.bin or in .venv/bin.`,
      remedy: isInProject ? undefined : "Install it.",
    });
  }
}
