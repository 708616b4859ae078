// Works out the command, arguments and environment with which a client starts this rho.

import { homedir } from "node:os";
import { delimiter, isAbsolute, join, relative, resolve } from "node:path";
import type { Project } from "../../../app/project/project.ts";
import { invalidInput } from "../../../base/errors.ts";
import { INSTALLATION } from "../../../base/installation.ts";
import { findProgram, isWithin, realPath } from "../../../base/paths.ts";
import type { Client } from "./clients.ts";

// biome-ignore lint/suspicious/noTemplateCurlyInString: the editor fills it in.
const WORKSPACE = "${workspaceFolder}";
const LOCAL_BIN = "node_modules/.bin";

export interface InstallRequest {
  project: Project;
  env: NodeJS.ProcessEnv;
  /** Whether to write the user's own settings file, not the project's. */
  user: boolean;
  /** Whether `--plugins` was given, and so must be in the entry too. */
  namesPlugins: boolean;
  /** Flags such as `--frozen`, to copy into the entry. */
  switches: string[];
}

export interface Launch {
  command: string;
  /** The arguments of `node` or `npx`, which come before rho's own. */
  prefix: string[];
  /** rho's flags that have a value. */
  options: [flag: string, value: string][];
  env: Record<string, string>;
}

function chooseProgram(client: Client, { project, env, user }: InstallRequest): string[] {
  const launcher = realPath(join(INSTALLATION, "bin/rho.js"));
  const isThisRho = (file: string | undefined): boolean => file !== undefined && realPath(file) === launcher;
  if (!user && isThisRho(join(project.root, LOCAL_BIN, "rho"))) {
    return client.startsIn === "anywhere" ? [`${WORKSPACE}/${LOCAL_BIN}/rho`] : ["npx", "--no-install", "rho"];
  }
  // npx and npm's scripts add folders to the PATH that the client won't have.
  const folders = (env.PATH ?? "").split(delimiter).filter((folder) => !folder.endsWith(LOCAL_BIN));
  if (isThisRho(findProgram("rho", { PATH: folders.join(delimiter) }, join(project.root, "node_modules"))))
    return ["rho"];
  return [process.execPath, launcher];
}

function launchEnvironment({ project, env, user }: InstallRequest): Record<string, string> {
  const variables: Record<string, string> = {};
  // These go in the entry because a client may not pass the shell's variables on to its servers.
  if (project.home !== realPath(join(homedir(), ".rho"))) variables.RHO_HOME = project.home;
  if (env.RHO_CACHE) variables.RHO_CACHE = resolve(env.RHO_CACHE);
  if (env.RHO_NODE) variables.RHO_NODE = process.execPath;
  if (env.RHO_NO_DOWNLOAD) variables.RHO_NO_DOWNLOAD = env.RHO_NO_DOWNLOAD;
  // These set the plugins' time zone and locale. They are personal, so they stay out of a file that a team shares.
  for (const name of user ? ["TZ", "LC_ALL", "LC_MESSAGES", "LANG"] : []) if (env[name]) variables[name] = env[name];
  return variables;
}

export function planLaunch(client: Client, request: InstallRequest): Launch {
  const { root, folder } = request.project;
  const [command = "", ...prefix] = chooseProgram(client, request);
  const launch: Launch = { command, prefix, options: [], env: launchEnvironment(request) };
  if (client.startsIn === "anywhere") launch.options.push(["-C", WORKSPACE]);
  if (request.namesPlugins) {
    // A relative path would name another folder whenever the client is started below the root.
    const isPortable = !request.user && client.startsIn !== "project" && isWithin(root, folder);
    launch.options.push(["--plugins", isPortable ? `./${relative(root, folder)}` : folder]);
  }
  const misread = launchWords(launch).find((word) => !word.startsWith(WORKSPACE) && /\$\{.*\}/.test(word));
  if (misread && client.expands === "braces") {
    const problem = `${client.title} would take a part of ${misread} for a variable.`;
    throw invalidInput(problem, "Use a folder with no dollar sign in its path.");
  }
  if (client.expands === "env") {
    for (const [name, value] of Object.entries(launch.env)) launch.env[name] = value.split("$").join("$$");
  }
  return launch;
}

function launchWords({ command, prefix, options, env }: Launch): string[] {
  return [command, ...prefix, ...options.flat(), ...Object.values(env)];
}

export const hasMachinePaths = (launch: Launch): boolean => launchWords(launch).some(isAbsolute);
