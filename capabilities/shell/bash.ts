import { formatBytes, KB } from "../../base/bytes.ts";
import { RhoError, tooLarge } from "../../base/errors.ts";
import { builtInTool } from "../../kernel/built-in-tools.ts";
import type { Capability } from "../../kernel/capability.ts";
import { runCommand } from "./command.ts";
import type { Shell } from "./shell.ts";

const DEFAULT_SECONDS = 300;
const MAX_SECONDS = 3600;
const MAX_COMMAND_BYTES = 120 * KB;
/** The command's own clock stands still while a person is asked, and the loop's must not end it meanwhile. */
const LOOP_TIMEOUT_MS = 24 * MAX_SECONDS * 1000;

const DESCRIPTION = `Runs a command with bash in the project's root, and gives what it printed. Each call is a new shell: cd and variables don't carry over, \
and whatever it leaves running is killed, so start a server and use it in one command. Nobody can type: stdin is empty.
It can write the project and $TMPDIR, which lasts between commands. /tmp, ~ and all else are read-only. git works, but its hooks and \
configuration can't be changed. A person is asked before a new host is reached.`;

const PARAMETERS = {
  type: "object",
  required: ["command"],
  properties: {
    command: { type: "string", minLength: 1 },
    timeout: {
      type: "number",
      exclusiveMinimum: 0,
      maximum: MAX_SECONDS,
      default: DEFAULT_SECONDS,
      description: "Seconds until it is killed.",
    },
    scratch_tmp: {
      type: "boolean",
      description: "For a program that ignores $TMPDIR: makes /tmp writable, and discards it when the command ends.",
    },
  },
  additionalProperties: false,
};

/** The tool `bash`. The kernel redacts its result, and `redact` its progress. */
export function bash(shell: Shell, redact = (text: string): string => text): Capability {
  return {
    name: "shell",
    setup(ctx) {
      ctx.tool(
        builtInTool<{ command: string; timeout: number; scratch_tmp?: boolean }>({
          name: "bash",
          description: DESCRIPTION,
          parameters: PARAMETERS,
          timeoutMs: LOOP_TIMEOUT_MS,
          async run({ command, timeout, scratch_tmp: scratchTmp }, call) {
            if (Buffer.byteLength(command) > MAX_COMMAND_BYTES) {
              throw tooLarge(
                `A command may be ${formatBytes(MAX_COMMAND_BYTES)} long.`,
                "Write a script, and run that.",
              );
            }
            const progress = (line: string): void => call.progress(redact(line));
            const options = {
              who: "The agent",
              timeoutMs: timeout * 1000,
              signal: call.signal,
              ask: call.ask,
              progress,
              scratchTmp,
            };
            const { output, failure } = await runCommand(shell, command, options);
            if (!failure) return output || "(no output)";
            const remedy = failure.code === "timeout" ? ` Give it a longer timeout, of up to ${MAX_SECONDS}.` : "";
            const lines = [failure.message + remedy, output.trimEnd()];
            throw new RhoError(failure.code, { problem: lines.filter(Boolean).join("\n") });
          },
        }),
      );
    },
  };
}
