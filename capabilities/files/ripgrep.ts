import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { cancelled } from "../../base/abort.ts";
import { errorMessage, invalidInput, RhoError } from "../../base/errors.ts";

const TIMEOUT_MS = 60_000;
const MAX_STDERR_CHARS = 2000;
const FLAGS = ["--no-config", "--no-messages", "--hidden", "--null", "--sort=path", "--glob=!.git"];

/**
 * Runs ripgrep in the project, sorted by path, and yields each match of `record` in its output. Leaving the loop kills
 * it. It follows no links, and takes no options from the environment.
 */
export async function* ripgrep(
  root: string,
  args: string[],
  record: RegExp,
  signal: AbortSignal,
): AsyncGenerator<RegExpExecArray> {
  const { rgPath } = await import("@vscode/ripgrep");
  // Outside a repository, .gitignore needs this flag. Inside one, the flag would also apply ignore files from above it.
  const ignoreFlags = existsSync(join(root, ".git")) ? [] : ["--no-require-git"];
  const { HOME, XDG_CONFIG_HOME } = process.env; // ripgrep needs these to find git's global ignore file.
  const child = spawn(rgPath, [...FLAGS, ...ignoreFlags, ...args], {
    cwd: root,
    env: { HOME, XDG_CONFIG_HOME },
    stdio: ["ignore", "pipe", "pipe"],
    timeout: TIMEOUT_MS,
    signal,
  });
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    stderr = (stderr + text).slice(0, MAX_STDERR_CHARS);
  });
  const ended = new Promise<unknown>((resolve) => child.on("close", resolve).on("error", resolve));
  try {
    let pending = "";
    for await (const chunk of child.stdout.setEncoding("utf8")) {
      pending += chunk;
      for (let match = record.exec(pending); match; match = record.exec(pending)) {
        pending = pending.slice(match.index + match[0].length);
        yield match;
      }
    }
    const status = await ended;
    if (signal.aborted) throw cancelled();
    if (status instanceof Error)
      throw new RhoError("exec_failed", { problem: `ripgrep can't run: ${errorMessage(status)}.` });
    if (status === null) {
      const problem = `The search took more than ${TIMEOUT_MS / 1000} seconds.`;
      throw new RhoError("timeout", { problem, remedy: "Give a narrower path." });
    }
    // With nothing on stderr, status 2 means only that some file could not be opened.
    if (status === 2 && stderr) {
      throw invalidInput(
        `The pattern can't be used: ${(/^error: (.*)/m.exec(stderr) ?? /^(?:rg: )?(.*)/.exec(stderr))?.[1]}.`,
        'Fix the pattern, or pass "literal": true. It matches within one line.',
      );
    }
  } finally {
    child.kill();
    await ended;
  }
}
