import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { isWithin, realPath } from "../../base/paths.ts";
import type { Rules } from "./job.ts";

const KEYS = [".ssh", ".aws", ".gnupg", ".kube", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials"];
/** Paths in the home that a program may not even create, since the user's shell or git would run what they hold. */
const FOLDERS = [".config", ".local", ".ssh"];
const FILES = `.profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshenv .zprofile .zshrc .zlogin
  .gitconfig`.split(/\s+/);
/** These belong to the project, and have rules of their own. */
const PROJECT_FOLDERS = [".git", ".rho"];

/**
 * Adds rules for a project that contains the user's home, as when rho is started there. Keys are hidden, and dotfiles
 * are read-only, because the user's shell and git run what those say, unconfined.
 */
export function protectHome(rules: Rules, env: NodeJS.ProcessEnv): Rules {
  const home = realPath(env.HOME || homedir());
  if (!isWithin(rules.root, home) || !existsSync(home)) return rules;
  const places = (names: string[]): string[] => names.map((name) => join(home, name));
  const isWritable = (path: string): boolean => rules.writable.some((folder) => isWithin(folder, path));
  const present = readdirSync(home).filter((name) => name.startsWith(".") && !PROJECT_FOLDERS.includes(name));
  const keys = places(KEYS).filter(existsSync);
  const settings = [...places(present).filter(existsSync), ...places(FOLDERS)].map((path) => realPath(path));
  return {
    ...rules,
    hidden: [...rules.hidden, ...keys.map((path) => realPath(path))],
    readOnly: [...rules.readOnly, ...new Set(settings.filter(isWritable))],
    watched: [...(rules.watched ?? []), ...places([...FILES, ...FOLDERS])],
  };
}
