// Boundary: project -> host. An agent runs as the user, so nothing that a repository holds may decide what starts.

import { homedir } from "node:os";
import { delimiter, isAbsolute, resolve } from "node:path";
import { RhoError } from "../../base/errors.ts";
import { isFile } from "../../base/files.ts";
import { findProgram, isProgram, isSuppliedBy } from "../../base/paths.ts";
import type { AgentSpec } from "./settings.ts";

export interface LaunchContext {
  root: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
}

export interface Launch {
  argv: [string, ...string[]];
  env: Record<string, string>;
}

/** The error for a failure that comes before the agent gets the prompt. */
export const unavailable = (problem: string, remedy?: string): RhoError =>
  new RhoError("runtime_unavailable", { problem, remedy });

const toAbsolute = (path: string, cwd: string): string => resolve(cwd, path.replace(/^~(?=\/)/, homedir));

/** Finds a program outside the project. Throws, saying what to install, if there is none. */
export function requireProgram(
  command: string,
  { name, install }: AgentSpec,
  { root, cwd, env }: LaunchContext,
): string {
  const path = command.includes("/") ? toAbsolute(command, cwd) : findProgram(command, env, root);
  if (path && isSuppliedBy(root, path)) throw inProject(command, root);
  if (path && isProgram(path)) return path;
  const why = path ? "is not a program that can be run" : "is not on the PATH, outside the project";
  throw unavailable(
    `The runtime "${name}" needs ${command}, which ${why}.`,
    install
      ? `Install it: ${install}`
      : "Name rho, claude, codex, pi, or the command of an installed agent that speaks the Agent Client Protocol.",
  );
}

const inProject = (word: string, root: string): RhoError =>
  unavailable(
    `${word} is inside the project, ${root}, and rho starts no agent from there.`,
    "Install the agent outside it.",
  );

export function prepareLaunch(spec: AgentSpec, context: LaunchContext): Launch {
  const { root, cwd } = context;
  const env = { ...context.env, ...spec.env };
  const program = requireProgram(spec.command, spec, { ...context, env });
  // The agent starts in an empty folder, so an argument that names a file must become an absolute path.
  const args = (spec.args ?? []).map((arg) => {
    const path = toAbsolute(arg, cwd);
    if (!/[./]/.test(arg) || !isFile(path)) return arg;
    if (isSuppliedBy(root, path)) throw inProject(arg, root);
    return path;
  });
  // The project's folders are dropped from PATH, or they could supply `node`, or a program that the agent starts.
  const folders = (env.PATH ?? "").split(delimiter).filter((one) => isAbsolute(one) && !isSuppliedBy(root, one));
  return { argv: [program, ...args], env: { ...(env as Launch["env"]), PATH: folders.join(delimiter) } };
}
