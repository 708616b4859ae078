// Boundary: project -> host. When rho runs git itself, git is not confined. Git's configuration can name programs, and
// the agent can write the files that those programs run, so these settings turn them off.
import { spawnSync } from "node:child_process";
import { MB } from "../../base/bytes.ts";

const GIT_MS = 20_000;

/** `core.hooksPath` misses hooks set in the configuration, hence `hook.EVENT.enabled`, which needs git after 2.54. */
const ALWAYS = {
  "core.hooksPath": "/dev/null",
  "hook.reference-transaction.enabled": "false",
  "hook.post-index-change.enabled": "false",
  "core.fsmonitor": "false",
  "core.alternateRefsCommand": "true",
  "log.showSignature": "false",
  "gc.auto": "0",
  "maintenance.auto": "false",
};

/** Git's arguments to list the keys that `disablePrograms` needs, each ended by a NUL. */
export const LIST_KEYS_ARGS = ["config", "--list", "--name-only", "-z"];

/**
 * Settings that turn off every hook, filter and monitor, given the keys of git's configuration. They don't cover a
 * command that signs, merges or shows a patch, so rho's own git runs none of those.
 */
export function disablePrograms(keys: string[]): Record<string, string> {
  const overrides = keys.flatMap((key) => {
    const [, section, name] = /^(hook|filter)\.(.*)\.\w+$/s.exec(key) ?? [];
    if (section === "hook") return [[`hook.${name}.enabled`, "false"]];
    if (section !== "filter") return [];
    const commands = ["clean", "smudge", "process"].map((command) => [`filter.${name}.${command}`, ""]);
    return [...commands, [`filter.${name}.required`, "false"]];
  });
  return { ...ALWAYS, ...Object.fromEntries(overrides) };
}

/**
 * Turns settings into variables that override git's configuration, numbered after any that `env` already has. Unlike
 * `-c`, variables can express any key.
 */
export function settingsAsVariables(
  settings: Record<string, string>,
  env: NodeJS.ProcessEnv = {},
): Record<string, string> {
  const first = Number(env.GIT_CONFIG_COUNT) || 0;
  const entries = Object.entries(settings);
  const variables = entries.flatMap(([key, value], place) => [
    [`GIT_CONFIG_KEY_${first + place}`, key],
    [`GIT_CONFIG_VALUE_${first + place}`, value],
  ]);
  return { ...Object.fromEntries(variables), GIT_CONFIG_COUNT: String(first + entries.length) };
}

/** Runs git, and returns the entries that it printed, each ended by a NUL. If it fails, there are none. */
export function queryGit(git: string, args: string[], cwd: string, env: NodeJS.ProcessEnv, input = ""): string[] {
  const { status, stdout } = spawnSync(git, args, { cwd, env, input, timeout: GIT_MS, maxBuffer: 256 * MB });
  return status === 0 ? String(stdout).split("\0").filter(Boolean) : [];
}
