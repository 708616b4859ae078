import { toError } from "../../base/errors.ts";
import { clipStart } from "../../base/text.ts";
import { runCommand } from "../shell/command.ts";
import type { Run } from "./run.ts";

const MAX_OUTPUT_CHARS = 8000;
/** These failures are the fault of the code that was run. Any other would hit every later command too, so it ends the run. */
const COMMAND_FAILURES = ["command_failed", "timeout", "denied", "busy"];

export interface Command {
  /** What messages call the command at the start of a sentence, such as "The benchmark". */
  who: string;
  line: string;
  timeoutMs: number;
}

export interface Outcome {
  code: number | null;
  output: string;
  /** Why the command failed, if it did. */
  problem?: string;
  durationMs: number;
}

/** Runs a command without asking anyone. It is confined like the agent's shell, since it runs the agent's code. */
export async function runUnattended({ env, signal }: Run, { who, line, timeoutMs }: Command): Promise<Outcome> {
  await using _checkpoint = await env.checkpoints.checkpoint({ by: `${who} of an unattended run` });
  const startedAt = performance.now();
  // Only the command's status and output matter, so it gets a /tmp that is thrown away.
  const options = { who, timeoutMs, signal, ask: async () => undefined, scratchTmp: true };
  const { code, output, failure } = await runCommand(env.shell, line, options);
  if (failure && !COMMAND_FAILURES.includes(failure.code)) throw toError(failure);
  return { code, output, problem: failure?.message, durationMs: performance.now() - startedAt };
}

/** Keeps the end of a command's output. It redacts first, since a secret that was cut in half would no longer match. */
export const clipOutput = ({ env }: Run, output: string): string =>
  clipStart(env.redact(output.trimEnd()), MAX_OUTPUT_CHARS);
