// The entry point for running a confined program. If confinement doesn't work here, it asks a person first.
import { delimiter, join, relative, resolve } from "node:path";
import type { Readable } from "node:stream";
import { denied, invalidInput, RhoError } from "../../base/errors.ts";
import { isFolder } from "../../base/files.ts";
import { findProgram, isWithin, realEntry, realPath } from "../../base/paths.ts";
import { readProxyVariables } from "../../base/proxy/choose.ts";
import type { Command, CommandResult } from "../effects/programs/command.ts";
import { TEMP_ROOT } from "../protocol.ts";
import { confinementStatus, planConfinement, type Unavailable } from "./available.ts";
import { isShellName, minimalEnvironment } from "./environment.ts";
import { protectHome } from "./home.ts";
import type { Job, Rules } from "./job.ts";
import { checkArguments, runJob, type Streams } from "./run.ts";

const MAX_SHOWN_CHARS = 2000;

export interface ConfineOptions extends Omit<Streams, "stdin">, Pick<Job, "shell" | "program" | "git" | "memoryMb"> {
  /** Who wants the command run, worded to start a message: `Plugin "lint"`, `The agent`. */
  who: string;
  rules: Rules;
  /** The user's environment. Only its PATH and locale reach the program. */
  env: NodeJS.ProcessEnv;
  /** Finds the program's file, given the real cwd. By default it must be on the PATH, outside the project. */
  locate?(cwd: string): { file: string; searchPath: string[] };
  /** Replaces the command's own `stdin`, for a program that rho keeps writing to. */
  input?: Readable;
  /** If confinement is unavailable, run the program without asking. If it is available, it still applies. */
  unconfined: boolean;
  /** Takes secrets out of the variables and the input that `confirm` shows, before they are cut short. */
  redact?(text: string): string;
  /** Resolves to undefined when nobody is there to ask. */
  confirm(question: string): Promise<boolean | undefined>;
}

function resolveCwd(given: string, { who, rules, program }: ConfineOptions): string {
  const absolute = resolve(rules.root, given);
  const notFolder = (): RhoError => invalidInput(`The cwd ${quote(given)} is not a folder.`);
  if (program?.callTemp && isWithin(TEMP_ROOT, absolute)) {
    if (isFolder(join(program.callTemp, relative(TEMP_ROOT, absolute)))) return absolute;
    throw notFolder();
  }
  const folder = realPath(absolute);
  if (!isWithin(rules.root, folder) || rules.hidden.some((path) => isWithin(path, folder))) {
    throw denied(`${who} may not run a program in ${quote(given)}.`, "Give a cwd inside the project.");
  }
  if (isFolder(folder)) return folder;
  throw notFolder();
}

// Boundary: plugin -> person. Control characters are escaped and truncation is shown, so the text can't mislead.
function quote(text: string): string {
  const quoted = /^[\w./=:@+,-]+$/.test(text) ? text : JSON.stringify(text);
  return truncate(quoted.replace(/\p{C}/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`));
}

const truncate = (text: string): string =>
  text.length > MAX_SHOWN_CHARS
    ? `${text.slice(0, MAX_SHOWN_CHARS)} ... and ${text.length - MAX_SHOWN_CHARS} more characters`
    : text;

async function askToRunUnconfined(
  command: Command,
  { cwd, file }: { cwd: string; file: string },
  why: Unavailable,
  options: ConfineOptions,
): Promise<void> {
  const { who, rules, confirm, redact = (text) => text } = options;
  const { program, args, stdin, env = {} } = command;
  const variables = Object.entries(env).map(([name, value]) => quote(redact(`${name}=${value}`)));
  const answer = await confirm(
    [
      `${why.problem} ${why.remedy}`,
      `${who} wants to run: ${truncate([program, ...args].map(quote).join(" "))}`,
      ...(isWithin(rules.root, file) ? [`From the project's file: ${quote(relative(rules.root, file))}`] : []),
      ...(variables.length > 0 ? [`With the variables: ${truncate(variables.join(" "))}`] : []),
      ...(cwd === rules.root ? [] : [`In the folder: ${quote(relative(rules.root, cwd))}`]),
      ...(stdin?.length ? [`With the input: ${quote(redact(Buffer.from(stdin).toString()))}`] : []),
      ...(options.program && options.input ? ["With any input that the plugin writes while it runs."] : []),
      "Run it unconfined, able to do all that you can?",
    ].join("\n"),
  );
  if (answer) return;
  if (answer === false) throw denied(`A person refused to run ${program} unconfined. ${why.problem}`, why.remedy);
  throw new RhoError("needs_approval", {
    problem: `${why.problem} So ${program} runs only if a person agrees or passes --unconfined, and nobody is here to ask.`,
    remedy: why.remedy,
  });
}

function findOutsideProject(program: string, { env, rules }: ConfineOptions): string {
  const found = findProgram(program, env, rules.root);
  if (found) return realEntry(found);
  throw new RhoError("exec_unavailable", {
    problem: `The program ${program} is not on the PATH.`,
    remedy: "Install it outside the project: one that the project supplies is never run.",
  });
}

/** A variable whose name the shell can't hold, such as `my-option`, is set by `env`. The launcher sets the rest. */
function splitVariables(env: Record<string, string>): { plain: Record<string, string>; prefix: string[] } {
  const groups = Object.groupBy(Object.entries(env), ([name]) => (isShellName(name) ? "plain" : "odd"));
  const prefix = groups.odd ? ["/usr/bin/env", "--", ...groups.odd.map(([name, value]) => `${name}=${value}`)] : [];
  return { plain: Object.fromEntries(groups.plain ?? []), prefix };
}

// Boundary: plugin -> program. The command's variables go in `program`, never in the `env` of the unconfined wrapper.
function createJob(command: Command, options: ConfineOptions): { job: Job; file: string } {
  const { env, rules, shell, git, memoryMb } = options;
  checkArguments([...command.args, ...Object.entries(command.env ?? {}).map((entry) => entry.join("="))]);
  const cwd = resolveCwd(command.cwd ?? ".", options);
  const own = minimalEnvironment(env, rules.root);
  const { file, searchPath } = options.locate?.(cwd) ?? {
    file: findOutsideProject(command.program, options),
    searchPath: [own.PATH],
  };
  const { plain, prefix } = splitVariables(command.env ?? {});
  // The command's own PATH comes last, so that it can't replace a program that was granted.
  const PATH = [...searchPath, plain.PATH].filter(Boolean).join(delimiter);
  const program = options.program && {
    ...options.program,
    variables: { ...options.program.variables, ...plain, PATH },
  };
  const argv = [...prefix, file, ...command.args] as Job["argv"];
  return { file, job: { argv, cwd, env: own, shell, program, git, memoryMb, upstream: readProxyVariables(env) } };
}

/** Runs a program under `rules`, with no shell. An abort rejects with the signal's reason. */
export async function runConfined(command: Command, options: ConfineOptions): Promise<CommandResult> {
  const { env, signal, onOutput, onStart, checkHost, keepFiles, git } = options;
  const readable = [...(options.rules.readable ?? []), ...(git?.programs ?? [])];
  const rules = protectHome({ ...options.rules, readable }, env);
  const { program, stdin } = command;
  const { job, file } = createJob(command, { ...options, rules });
  const streams = { stdin: options.input ?? stdin, signal, onOutput, onStart, checkHost, keepFiles };
  const notStarted = (reason: string): RhoError =>
    new RhoError("exec_failed", { problem: `${program} could not be started: ${reason}` });

  // A program's real file is made readable. One of the project's is not, as it could be a link to any file.
  let confinement = planConfinement(isWithin(rules.root, file) ? undefined : file, rules, env);
  if (!("works" in confinement)) {
    const result = await runJob({ ...job, confinement }, streams);
    if (!("reason" in result)) return result;
    // Run unconfined only if a test command fails too: a plugin could break its own rules on purpose, to escape them.
    const status = await confinementStatus(env, rules.root);
    if (status.works) throw notStarted(result.reason);
    confinement = status;
  }
  signal.throwIfAborted();
  if (!options.unconfined) await askToRunUnconfined(command, { cwd: job.cwd, file }, confinement, options);
  const result = await runJob(job, streams);
  if ("reason" in result) throw notStarted(result.reason);
  return result;
}
