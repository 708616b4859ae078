// Recognizes the files in which packages look for their settings. One that is hidden from a package changes its answer.
import { basename, relative, sep } from "node:path";
import { foldCase } from "../../../base/paths.ts";
import { isKeyFile } from "../../secrets/key-files.ts";
import { mayHoldKeys } from "../../secrets/key-values.ts";

const SETTINGS_NAME = /^\.|\.config\./;
/** `.git` is a file in a worktree. Packages look for it only to find the project's root. */
const NOT_THE_PROJECTS = new Set([".git", "node_modules"]);

/** Packages find these by listing each folder, since any may have one. */
export const isIgnoreFile = (name: string): boolean => /^\.\w*ignore$/.test(name);

/** `asked` is the absolute path that the package gave, and `real` is the file in the project that it leads to. */
export function isSettingsFile(root: string, asked: string, real: string): boolean {
  const isHarmless = (path: string): boolean =>
    isKeyFile(path) || mayHoldKeys(basename(path)) || path.split(sep).some((name) => NOT_THE_PROJECTS.has(name));
  const paths = [asked, real].map((path) => foldCase(relative(root, path)));
  return SETTINGS_NAME.test(basename(asked)) && !paths.some(isHarmless);
}
