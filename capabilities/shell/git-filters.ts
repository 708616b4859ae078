// Runs git confined when it may run filters, because a filter is a program, and the agent may have written it.
import { join } from "node:path";
import type { Readable } from "node:stream";
import { KB } from "../../base/bytes.ts";
import { RhoError } from "../../base/errors.ts";
import { MAX } from "../../sandbox/limits.ts";
import type { Shell } from "./shell.ts";

const TIMEOUT_MS = 300_000;

interface FilterJob {
  /** The repository's working tree. */
  top: string;
  /** The repository's git folders. The last is the one that its worktrees share. */
  gitFolders: string[];
  /** A shell script that runs git. It gets `args` as `$1` and on. */
  script: string;
  args: string[];
  input?: Readable;
}

/** Returns the script's stdout. The script can read the repository, reach no host, and write only Git LFS's store. */
export async function runWithFilters(shell: Shell, job: FilterJob): Promise<Buffer> {
  const { top, gitFolders, script, args, input } = job;
  const failed = (why: string): RhoError =>
    new RhoError("git_failed", {
      problem: `A git filter failed: ${why}`,
      remedy:
        "Filters run confined. Name the files outside the project that it needs in shell.read, in RHO_HOME/settings.json.",
    });
  const stop = new AbortController();
  using _timer = setTimeout(() => stop.abort(failed(`it ran for over ${TIMEOUT_MS / 1000} s.`)), TIMEOUT_MS);
  const chunks: Buffer[] = [];
  let [bytes, stderr] = [0, ""];
  const code = await shell.start({
    who: "git, to apply its filters,",
    args: [script, "bash", ...args],
    isServer: true,
    readOnlyTree: { root: top, writable: gitFolders.slice(-1).map((folder) => join(folder, "lfs")) },
    input,
    signal: stop.signal,
    confirm: async () => undefined,
    onRefusal: () => undefined,
    onOutput(stream, chunk) {
      bytes += chunk.length;
      if (bytes > MAX.sentBytes) stop.abort(failed("it printed without end."));
      else if (stream === "stdout") chunks.push(chunk);
      else stderr = (stderr + chunk).slice(-KB);
    },
  });
  if (code !== 0) throw failed(stderr.trim() || `status ${code}.`);
  return Buffer.concat(chunks);
}
