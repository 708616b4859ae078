// Runs a program for a live call: inside the call's transaction, and with secrets taken out of what it prints.
import { dirname, join, relative, sep } from "node:path";
import { Transform } from "node:stream";
import { denied } from "../../../base/errors.ts";
import { requireNoPlaceholder } from "../../../base/secrets/placeholders.ts";
import { Redactor } from "../../../base/secrets/redactor.ts";
import { isWordLike } from "../../../base/secrets/spellings.ts";
import type { Exit, KeptPaths } from "../../confine/job.ts";
import { type Payload, TEMP_ROOT } from "../../protocol.ts";
import { projectKeys } from "../../secrets/project-keys.ts";
import { forEachPaced } from "../files/paced.ts";
import { PLACEHOLDER_REMEDY } from "../files/placeholders.ts";
import { FileRules } from "../files/rules.ts";
import type { EffectContext } from "../handler.ts";
import type { LiveRun, Writes } from "../live.ts";
import { placeBuildFiles } from "./build-copy.ts";
import type { Invocation } from "./command.ts";
import { execForPlugin, findWritableFolders, type ProgramPermissions } from "./exec.ts";
import { RedactedOutput } from "./redacted-output.ts";
import { requireCleanCommandLine } from "./secret-values.ts";

/** If a program changed more paths than this, their folders are locked and saved instead. */
const MAX_SINGLE_PATHS = 200;
/** A placeholder that is split between two writes is found in this much of the first. */
const OVERLAP_BYTES = 128;

// Boundary: watchdog -> host. It matched the globs, but only `FileRules` knows all that is protected.
async function checkKept(run: LiveRun<ProgramPermissions>, { files, folders }: KeptPaths): Promise<Writes> {
  const rules = new FileRules(run.plugin, run.bounds);
  const { root } = run.bounds;
  const refuse = (real: string): never => {
    const problem = `The program changed ${relative(root, real)}, so rho discarded its changes.`;
    throw denied(problem, "rho protects it, and no permission covers it.");
  };
  await forEachPaced(files, undefined, (real) => rules.may("write", real) || refuse(real));
  await forEachPaced(folders, undefined, (real) => rules.leadsTo("write", real) || refuse(real));
  if (files.length + folders.length <= MAX_SINGLE_PATHS) return { files, folders };
  const toTopFolder = (real: string): string => join(root, relative(root, dirname(real)).split(sep)[0] ?? "");
  return { folders: [...new Set([...files, ...folders].map(toTopFolder))] };
}

const requireStorable = (input: Payload): void =>
  requireNoPlaceholder("The program's input", input, PLACEHOLDER_REMEDY);

/** Passes a program's input on, and calls `onPlaceholder` in place of passing on a secret's placeholder. */
function createInputCheck(onPlaceholder: (error: unknown) => void): Transform {
  let tail = Buffer.alloc(0);
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      const bytes = Buffer.concat([tail, chunk]);
      tail = bytes.subarray(-OVERLAP_BYTES);
      Promise.try(requireStorable, bytes).then(() => done(null, chunk), onPlaceholder);
    },
  });
}

export async function runProgram(
  run: LiveRun<ProgramPermissions>,
  invocation: Invocation,
  context: EffectContext,
): Promise<Exit> {
  const { plugin, bounds, env, unconfined } = run;
  const { onStart, onOutput, wasSteered: _, input: given, ...asked } = invocation;
  const command = await placeBuildFiles(asked, bounds, context);
  const held = new Map([...run.secrets].filter(([name]) => plugin.permissions.secretValues.includes(name)));
  requireCleanCommandLine(command, held);
  const writes = { folders: await findWritableFolders(plugin, bounds), anywhere: unconfined };
  return run.actOutside(writes, context, async (confirm) => {
    const mayWrite = plugin.permissions.write.length > 0;
    const line = command.isShellLine ? [command.program] : [];
    const words = [...line, ...command.args, ...Object.values(command.env ?? {}), command.cwd ?? ""];
    if (mayWrite) for (const word of [...words, command.stdin ?? ""]) requireStorable(word);
    const refusal = new AbortController();
    const input = mayWrite ? given?.pipe(createInputCheck((error) => refusal.abort(error))) : given;
    // A program that the plugin talks to may be told of the temporary folder later.
    const usesTemp = context.temp.isMade || given !== undefined || words.some((word) => word.includes(TEMP_ROOT));
    // A secret such as "postgres" that the program can't have been given is in its output by chance, and is kept.
    const redactor = new Redactor([...run.secrets].filter(([name, value]) => held.has(name) || !isWordLike(value)));
    await using output = new RedactedOutput(redactor, [...held.values()], onOutput, given);
    try {
      return await execForPlugin(command, {
        ...{ plugin, bounds, env, unconfined, confirm, input, onStart, held, names: command.names },
        redact: (text) => run.redactor.text(text),
        signal: AbortSignal.any([context.signal, refusal.signal]),
        callTemp: usesTemp ? context.temp.share(bounds) : undefined,
        onOutput: (stream, chunk) => output.write(stream, chunk),
        keepFiles: async (paths, save) => run.actOutside(await checkKept(run, paths), context, save),
      });
    } finally {
      projectKeys(bounds.root).expire();
    }
  });
}
