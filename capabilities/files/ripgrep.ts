import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { cancelled } from "../../base/abort.ts";
import { errorMessage, RhoError } from "../../base/errors.ts";

const TIMEOUT_MS = 60_000;
const MAX_STDERR_CHARS = 2000;

/**
 * Runs ripgrep in the project, in the order of paths, and gives what it prints, cut at each `record`. Leaving the loop
 * ends it. It follows no link, and takes no options from the environment.
 */
export async function* ripgrep(
  root: string,
  args: string[],
  record: RegExp,
  signal: AbortSignal,
): AsyncGenerator<RegExpExecArray> {
  const { rgPath } = await import("@vscode/ripgrep");
  // Outside a repository a .gitignore still counts. Inside one, that flag would let in those above it.
  const ignoring = existsSync(join(root, ".git")) ? [] : ["--no-require-git"];
  const usual = ["--no-config", "--no-messages", "--hidden", "--null", "--sort=path", "--glob=!.git", ...ignoring];
  const { HOME, XDG_CONFIG_HOME } = process.env; // Where git's own list of ignored files is.
  const child = spawn(rgPath, [...usual, ...args], {
    cwd: root,
    env: { HOME, XDG_CONFIG_HOME },
    stdio: ["ignore", "pipe", "pipe"],
    timeout: TIMEOUT_MS,
    signal,
  });
  let complaint = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    complaint = (complaint + text).slice(0, MAX_STDERR_CHARS);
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
      throw new RhoError("timeout", {
        problem: `The search took more than ${TIMEOUT_MS / 1000} seconds.`,
        remedy: "Give a narrower path.",
      });
    }
    // With no complaint, status 2 means only that some file could not be opened.
    if (status === 2 && complaint) {
      throw new RhoError("invalid_input", {
        problem: `The pattern can't be used: ${(/^error: (.*)/m.exec(complaint) ?? /^(?:rg: )?(.*)/.exec(complaint))?.[1]}.`,
        remedy: 'Mend the pattern, or pass "literal": true. It matches within one line.',
      });
    }
  } finally {
    child.kill();
    await ended;
  }
}
