import { existsSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { expandHome, type GitSetting } from "../../sandbox/confine/git-settings.ts";
import { isRunning } from "../../sandbox/confine/kill.ts";
import { removeTree } from "../../sandbox/confine/remove-tree.ts";
import { isWithin, realPath } from "../../sandbox/paths.ts";

/** In the home, and first on the PATH. */
export const STAND_INS = ".stand-ins";

const NAME = /^rho-shell-(\d+)-\w{6}$/;
/** What a commit needs of the user's git configuration. The rest may hold tokens, or name programs that can't run. */
const GIT_KEYS = /^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol)|pull\.(rebase|ff))$/;
const DEFAULTS = [
  { key: "user.name", value: "rho" },
  { key: "user.email", value: "rho@localhost" },
  // Or `git switch` to a remote's branch would fail, for want of writing the configuration.
  { key: "branch.autosetupmerge", value: "false" },
];

/** Those of a rho that was killed. */
function removeAbandoned(shared: string): void {
  for (const name of readdirSync(shared)) {
    const pid = NAME.exec(name)?.[1];
    if (!pid || isRunning(Number(pid))) continue;
    try {
      const entry = lstatSync(join(shared, name));
      if (entry.isDirectory() && entry.uid === process.getuid?.()) removeTree(join(shared, name));
    } catch {
      // Another rho is removing it.
    }
  }
}

/** Without it, `git add -A` would add what the user ignores everywhere, such as `.env`. */
function usersIgnoreFile(root: string, settings: GitSetting[], env: NodeJS.ProcessEnv): string {
  // Boundary: project -> host. A project's own configuration must not pick a file to be copied in.
  const named = settings.findLast(({ key, file = "/" }) => key === "core.excludesfile" && !isWithin(root, file))?.value;
  const file = resolve(root, expandHome(named ?? join(env.XDG_CONFIG_HOME || "~/.config", "git/ignore"), env));
  return existsSync(file) && !isWithin(root, file) && lstatSync(realPath(file)).isFile()
    ? readFileSync(file, "utf8")
    : "";
}

/**
 * Makes the folder that is HOME and TMPDIR for every command of one run, so that caches outlast a command. The host
 * writes in it only now, before any command can have put a link there.
 */
export function makeHome(root: string, settings: GitSetting[], env: NodeJS.ProcessEnv): string {
  const shared = realPath(tmpdir());
  removeAbandoned(shared);
  const ignored = usersIgnoreFile(root, settings, env);
  const home = mkdtempSync(join(shared, `rho-shell-${process.pid}-`));
  const lines = [...DEFAULTS, ...settings.filter(({ key }) => GIT_KEYS.test(key))].map(
    ({ key, value }) =>
      `[${key.replace(".", "]\n\t")} = "${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"\n`,
  );
  writeFileSync(join(home, ".gitconfig"), lines.join(""));
  mkdirSync(join(home, ".config/git"), { recursive: true });
  writeFileSync(join(home, ".config/git/ignore"), ignored);
  // No setting keeps `more` from waiting at the end of a file, and Ctrl-D doesn't end it.
  mkdirSync(join(home, STAND_INS));
  writeFileSync(join(home, STAND_INS, "more"), '#!/bin/sh\nexec cat "$@"\n', { mode: 0o755 });
  return home;
}
