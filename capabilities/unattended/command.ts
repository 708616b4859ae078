import { toError } from "../../base/errors.ts";
import { clipStart } from "../../base/text.ts";
import { runCommand } from "../shell/command.ts";
import type { Run } from "./run.ts";

const MAX_OUTPUT_CHARS = 8000;
/** These say something of the code that was run. Any other failure would meet every later command too. */
const VERDICTS = ["command_failed", "timeout", "denied", "busy"];

export interface Command {
  /** As the start of a sentence: `The benchmark`. */
  who: string;
  line: string;
  timeoutMs: number;
}

export interface Outcome {
  code: number | null;
  output: string;
  /** Why it failed, if it did. */
  problem?: string;
  durationMs: number;
}

/** Runs it confined like the agent's shell, since it runs the agent's code. Nobody is asked anything. */
export async function runUnattended({ place, signal }: Run, { who, line, timeoutMs }: Command): Promise<Outcome> {
  await using _kept = await place.checkpoints.checkpoint({ by: `${who} of an unattended run` });
  const startedAt = performance.now();
  // It is run for its verdict, so nothing that it leaves in /tmp is missed.
  const options = { who, timeoutMs, signal, ask: async () => undefined, scratchTmp: true };
  const { code, output, failure } = await runCommand(place.shell, line, options);
  if (failure && !VERDICTS.includes(failure.code)) throw toError(failure);
  return { code, output, problem: failure?.message, durationMs: performance.now() - startedAt };
}

/** The end of what a command printed, for a model or a person. It is redacted first, as a cut secret no longer matches. */
export function endOf({ place }: Run, output: string): string {
  const whole = place.redact(output.trimEnd());
  return clipStart(whole, MAX_OUTPUT_CHARS);
}
