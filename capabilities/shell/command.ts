import { KB } from "../../base/bytes.ts";
import { Deadline } from "../../base/clock.ts";
import { type Failure, toFailure } from "../../base/errors.ts";
import type { Ask } from "../../kernel/capability.ts";
import { Output } from "./output.ts";
import type { Shell, ShellJob } from "./shell.ts";

const TICK_MS = 200;
const MAX_REFUSALS_SHOWN = 5;

/** Error messages that confinement causes, each with a note that explains it. */
const HINTS: [RegExp, string][] = [
  [
    /Read-only file system|Device or resource busy|EROFS/i,
    "Commands write only the project and $TMPDIR, and never git's hooks or configuration, or rho's own files. " +
      "Keep what must last in the project, or ask the user to run this. For scratch files use $TMPDIR, which ends " +
      "with rho, and for a tool that must write its home, HOME=$TMPDIR. If a program insists on /tmp, call bash with scratch_tmp.",
  ],
  [/EPERM.{0,300}(\.pipe|\.sock)\b/, "Commands can't use Unix sockets. TCP on 127.0.0.1 works."],
  [
    /external filter .{1,300} failed|(clean|smudge) filter \S+ failed/,
    "git's filters run confined too. If one needs a file outside the project, the user can name that in shell.read, in RHO_HOME/settings.json.",
  ],
];

interface CommandOptions extends Pick<ShellJob, "scratchTmp"> {
  /** Who runs the command, written to start a sentence, such as "The agent". */
  who: string;
  timeoutMs: number;
  signal: AbortSignal;
  ask: Ask;
  progress?(text: string): void;
}

export interface CommandResult {
  /** Null if the command did not end by itself. */
  code: number | null;
  /** Stdout and stderr as plain text, followed by notes on any host or file that was refused. */
  output: string;
  /** Absent if the command ended with status 0. */
  failure?: Failure;
}

/** Runs one line of shell on a terminal. It never rejects, so that no output is lost. */
export async function runCommand(shell: Shell, command: string, options: CommandOptions): Promise<CommandResult> {
  const { who, timeoutMs, signal, ask, progress, scratchTmp } = options;
  const output = new Output();
  const refusals = new Set<string>();
  using deadline = new Deadline(timeoutMs);
  // This aborts when the command ends, to withdraw any open question about a host.
  const ended = new AbortController();
  const stop = AbortSignal.any([signal, deadline.signal, ended.signal]);
  using _ticks = setInterval(() => {
    for (const line of output.takeNewLines()) progress?.(line);
  }, TICK_MS);

  let outcome: Omit<CommandResult, "output">;
  try {
    const code = await shell.start({
      who,
      args: [command],
      scratchTmp,
      signal: stop,
      confirm: (question) => deadline.pausedFor(() => ask(question, stop)),
      onOutput: (_, chunk) => output.add(chunk),
      onRefusal: (reason) => void (refusals.size < MAX_REFUSALS_SHOWN && refusals.add(`[rho: ${reason}]`)),
    });
    const failure = { code: "command_failed", message: `The command failed with exit code ${code}.` };
    outcome = code === 0 ? { code } : { code, failure };
  } catch (error) {
    const timedOut = `The command was still running after ${timeoutMs / 1000} s, and was killed with all that it had started.`;
    let failure = toFailure(error, "exec_failed");
    if (signal.aborted) failure = { code: "cancelled", message: "The command was stopped." };
    else if (deadline.signal.aborted) failure = { code: "timeout", message: timedOut };
    outcome = { code: null, failure };
  }
  ended.abort();
  const text = output.end();
  // The end of a successful command is searched too, because an earlier step of it may have failed.
  const searched = outcome.failure ? text : text.slice(-4 * KB);
  const hints = HINTS.filter(([sign]) => sign.test(searched)).map(([, note]) => `[rho: ${note}]`);
  const notes = [...refusals, ...hints];
  return { ...outcome, output: notes.length > 0 ? [text.trimEnd(), ...notes].join("\n").trimStart() : text };
}
