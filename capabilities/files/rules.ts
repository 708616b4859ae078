import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative, resolve, sep } from "node:path";
import { denied, invalidInput, type RhoError } from "../../base/errors.ts";
import { foldCase, isWithin, realPath } from "../../base/paths.ts";
import { agentMayRead } from "../../generations/trial/reach.ts";
import { findGitPaths } from "../../sandbox/confine/git.ts";
import { readGitSettings } from "../../sandbox/confine/git-settings.ts";
import {
  type Bounds,
  hasProtectedName,
  listReadOnlyPaths,
  listRuntimeFiles,
} from "../../sandbox/effects/files/rules.ts";

const MAX_PATH_CHARS = 4096;
const MAX_DEPTH = 64;

const isUnder = (places: string[], real: string): boolean =>
  places.some((place) => isWithin(foldCase(place), foldCase(real)));

/** Whether git would treat `folder` as a .git folder, whatever its name, once `real` is written. */
function isGitFolder(folder: string, real: string): boolean {
  const has = (name: string): boolean => isUnder([join(folder, name)], real) || existsSync(join(folder, name));
  return has("HEAD") && (has("commondir") || (has("objects") && has("refs")));
}

// Boundary: model or plugin -> disk. The caller picks the path, and a repository can hold links.
/** Decides which paths the file tools may use. `toRead` and `toWrite` return the real path, or throw `denied`. */
export class Rules {
  readonly #bounds: Bounds;
  readonly #installation: string[];

  constructor(bounds: Bounds, pluginsFolder: string) {
    this.#bounds = bounds;
    this.#installation = listRuntimeFiles(bounds, pluginsFolder);
  }

  /** Whether the path is in rho's own state, which is left out even of listings. */
  isHidden(real: string): boolean {
    return isUnder(this.#bounds.hidden, real);
  }

  mayRead(real: string): boolean {
    const { root } = this.#bounds;
    return isWithin(root, real) && !this.isHidden(real) && agentMayRead(relative(root, real));
  }

  toRead(given: string): string {
    const real = this.#resolve(given);
    if (this.mayRead(real)) return real;
    const problem = `${given} is where keys are kept, so the file tools leave it alone.`;
    throw denied(problem, "Ask the user for what you need.");
  }

  /** A file of secrets, such as `.env`, which the tools may not read, can be created but not replaced. */
  async toWrite(given: string, by: "agent" | "plugin"): Promise<string> {
    const guarded = await this.#namedByGit();
    const real = this.#resolve(given);
    const { root } = this.#bounds;
    const refuse = (why: string): RhoError => denied(`${given} can't be written: ${why}.`, "A person can change it.");
    if (isUnder(this.#installation, real)) throw refuse("it is part of rho's own installation");
    if (this.#belongsToGit(real) || isUnder(guarded, real))
      throw refuse("it is git's own, and git runs commands that such files name");
    const home = realPath(homedir());
    if (isWithin(root, home) && isWithin(home, real) && relative(home, real).startsWith(".")) {
      throw refuse("other programs take their settings from the hidden files of the user's home");
    }
    if (by === "plugin" && (hasProtectedName(root, real) || isUnder(listReadOnlyPaths(this.#bounds), real))) {
      throw refuse("rho protects it from plugins, through any tool");
    }
    return existsSync(real) ? this.toRead(given) : real;
  }

  #resolve(given: string): string {
    const { root } = this.#bounds;
    const absolute = resolve(root, given.slice(0, MAX_PATH_CHARS));
    if (!given || given.includes("\0") || given.length > MAX_PATH_CHARS || absolute.split(sep).length > MAX_DEPTH) {
      throw invalidInput(
        `${JSON.stringify(given.slice(0, 200))} can't be a path.`,
        'Give one from the project\'s root, like "src/main.ts", or "." for the root.',
      );
    }
    // An accented letter has two Unicode forms that look alike, and a model may repeat the name in either.
    const spellings = [absolute, ...["NFC", "NFD"].map((form) => resolve(root, given.normalize(form)))];
    const real = realPath(spellings.find((path) => existsSync(path)) ?? absolute);
    if (this.isHidden(real)) throw denied(`${given} is in rho's own state, which no tool reaches.`);
    if (isWithin(root, real) && !/^~(\/|$)/.test(given)) return real;
    throw denied(`${given} leads outside the project, ${root}.`, "The file tools work only inside it.");
  }

  /** The paths that git's configuration names, such as `core.hooksPath`. A shell command can't write these either. */
  async #namedByGit(): Promise<string[]> {
    const { root } = this.#bounds;
    const { folders, files } = findGitPaths(root, await readGitSettings(root, process.env), process.env);
    return [...folders, ...files].map((path) => realPath(path));
  }

  #belongsToGit(real: string): boolean {
    const { root } = this.#bounds;
    if (foldCase(relative(root, real)).split(sep).includes(".git")) return true;
    for (let folder = dirname(real); isWithin(root, folder); folder = dirname(folder)) {
      const linked = [".git", ".git/hooks", ".git/config"].map((name) => realPath(join(folder, name)));
      if (isGitFolder(folder, real) || isUnder(linked, real)) return true;
      if (folder === root) break;
    }
    return false;
  }
}
