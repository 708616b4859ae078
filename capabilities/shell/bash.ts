import * as Type from "typebox/type";
import { formatBytes, KB } from "../../base/bytes.ts";
import { RhoError, tooLarge } from "../../base/errors.ts";
import { strictObject, withDefault } from "../../base/schema.ts";
import type { Capability, Context, Tool } from "../../kernel/capability.ts";
import { builtInTool } from "../built-in-tool.ts";
import { runCommand } from "./command.ts";
import type { Shell } from "./shell.ts";

const DEFAULT_SECONDS = 300;
const MAX_SECONDS = 3600;
const MAX_COMMAND_BYTES = 120 * KB;
/** A command's timeout pauses while a person is asked, so the agent loop's timeout must be much longer. */
const LOOP_TIMEOUT_MS = 24 * MAX_SECONDS * 1000;

const DESCRIPTION = `Runs a command with bash in the project's root, and gives what it printed. Each call is a new shell: cd and variables don't carry over, \
and whatever it leaves running is killed, so start a server and use it in one command. Nobody can type: stdin is empty.
It can write the project and $TMPDIR, which lasts between commands. /tmp, ~ and all else are read-only. git works, but its hooks and \
configuration can't be changed. A person is asked before a new host is reached.`;

const BashInput = strictObject({
  command: Type.String({ minLength: 1 }),
  timeout: withDefault(
    Type.Number({ exclusiveMinimum: 0, maximum: MAX_SECONDS, description: "Seconds until it is killed." }),
    DEFAULT_SECONDS,
  ),
  scratch_tmp: Type.Optional(
    Type.Boolean({
      description: "For a program that ignores $TMPDIR: makes /tmp writable, and discards it when the command ends.",
    }),
  ),
});

/** A line that ends in fewer characters of a secret is shown whole: many ordinary lines do so by chance. */
const MIN_REVEALING_CHARS = 4;

/** Redacts a line of progress, and cuts off a trailing part of a secret that the program is still printing. */
function withoutSecrets(ctx: Context, plain: string): string {
  const line = ctx.redact(plain);
  const at = ctx.unfinishedSecretAt(line);
  return line.length - at < MIN_REVEALING_CHARS ? line : `${line.slice(0, at)}…`;
}

const bashTool = (ctx: Context, shell: Shell): Tool<never> =>
  builtInTool({
    name: "bash",
    description: DESCRIPTION,
    parameters: BashInput,
    timeoutMs: LOOP_TIMEOUT_MS,
    async run({ command, timeout, scratch_tmp: scratchTmp }, call) {
      if (Buffer.byteLength(command) > MAX_COMMAND_BYTES) {
        throw tooLarge(`A command may be ${formatBytes(MAX_COMMAND_BYTES)} long.`, "Write a script, and run that.");
      }
      const { signal, ask } = call;
      const progress = (line: string): void => call.progress(withoutSecrets(ctx, line));
      const options = { who: "The agent", timeoutMs: timeout * 1000, signal, ask, progress, scratchTmp };
      const { output, failure } = await runCommand(shell, command, options);
      if (!failure) return output || "(no output)";
      const remedy = failure.code === "timeout" ? ` Give it a longer timeout, of up to ${MAX_SECONDS}.` : "";
      const lines = [failure.message + remedy, output.trimEnd()];
      throw new RhoError(failure.code, { problem: lines.filter(Boolean).join("\n") });
    },
  });

export const bash = (shell: Shell): Capability => ({
  name: "shell",
  setup: (ctx) => void ctx.tool(bashTool(ctx, shell)),
});
