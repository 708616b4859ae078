// The entry point for running a confined program. If confinement doesn't work here, it asks a person first.
import { relative, resolve } from "node:path";
import type { Readable } from "node:stream";
import { denied, RhoError } from "../../base/errors.ts";
import { isFolder } from "../../base/files.ts";
import { findProgram, isWithin, realEntry, realPath } from "../../base/paths.ts";
import type { Command, CommandResult } from "../effects/programs/command.ts";
import { confinementStatus, planConfinement, type Unavailable } from "./available.ts";
import { minimalEnvironment } from "./environment.ts";
import { protectHome } from "./home.ts";
import type { Job, Rules } from "./job.ts";
import { checkArguments, runJob, type Streams } from "./run.ts";

const MAX_SHOWN_CHARS = 2000;

export interface ConfineOptions extends Omit<Streams, "stdin">, Pick<Job, "shell" | "git" | "memoryMb"> {
  /** Who wants the command run, worded to start a message: `Plugin "lint"`, `The agent`. */
  who: string;
  rules: Rules;
  /** The user's environment. Only its PATH and locale reach the program. */
  env: NodeJS.ProcessEnv;
  /** Replaces the command's own `stdin`, for a program that rho keeps writing to. */
  input?: Readable;
  /** If confinement is unavailable, run the program without asking. If it is available, it still applies. */
  unconfined: boolean;
  /** Resolves to undefined when nobody is there to ask. */
  confirm(question: string): Promise<boolean | undefined>;
}

function resolveCwd(given: string, { who, rules }: ConfineOptions): string {
  const folder = realPath(resolve(rules.root, given));
  if (!isWithin(rules.root, folder) || rules.hidden.some((path) => isWithin(path, folder))) {
    throw denied(`${who} may not run a program in ${quote(given)}.`, "Give a cwd inside the project.");
  }
  if (isFolder(folder)) return folder;
  throw new RhoError("invalid_input", { problem: `The cwd ${quote(given)} is not a folder.` });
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
  cwd: string,
  why: Unavailable,
  options: ConfineOptions,
): Promise<void> {
  const { who, rules, confirm } = options;
  const { program, args, stdin } = command;
  const answer = await confirm(
    [
      `${why.problem} ${why.remedy}`,
      `${who} wants to run: ${truncate([program, ...args].map(quote).join(" "))}`,
      ...(cwd === rules.root ? [] : [`In the folder: ${quote(relative(rules.root, cwd))}`]),
      ...(stdin?.length ? [`With the input: ${quote(Buffer.from(stdin).toString())}`] : []),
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

/** Runs a program from outside the project under `rules`, with no shell. An abort rejects with the signal's reason. */
export async function runConfined(command: Command, options: ConfineOptions): Promise<CommandResult> {
  const { env, signal, onOutput, checkHost, shell, git, memoryMb } = options;
  const readable = [...(options.rules.readable ?? []), ...(git?.programs ?? [])];
  const rules = protectHome({ ...options.rules, readable }, env);
  const { program, args, stdin } = command;
  checkArguments(args);
  const cwd = resolveCwd(command.cwd ?? ".", options);
  const found = findProgram(program, env, rules.root);
  if (!found) {
    throw new RhoError("exec_unavailable", {
      problem: `The program ${program} is not on the PATH.`,
      remedy: "Install it outside the project: one that the project supplies is never run.",
    });
  }
  const file = realEntry(found);
  const job: Job = { argv: [file, ...args], cwd, env: minimalEnvironment(env, rules.root), shell, git, memoryMb };
  const streams = { stdin: options.input ?? stdin, signal, onOutput, checkHost };
  const notStarted = (reason: string): RhoError =>
    new RhoError("exec_failed", { problem: `${program} could not be started: ${reason}` });

  let confinement = planConfinement(file, rules, env);
  if (!("works" in confinement)) {
    const result = await runJob({ ...job, confinement }, streams);
    if (!("reason" in result)) return result;
    // Run unconfined only if a test command fails too: a plugin could break its own rules on purpose, to escape them.
    const status = await confinementStatus(env, rules.root);
    if (status.works) throw notStarted(result.reason);
    confinement = status;
  }
  signal.throwIfAborted();
  if (!options.unconfined) await askToRunUnconfined(command, cwd, confinement, options);
  const result = await runJob(job, streams);
  if ("reason" in result) throw notStarted(result.reason);
  return result;
}
