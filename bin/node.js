// Finds a Node that rho runs on, or sets one up in the cache.
import { spawnSync } from "node:child_process";
import { accessSync, constants, existsSync, mkdirSync, rmSync, statSync, symlinkSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { downloadsAreOff, npmInstall, publish } from "./cache.js";
import { runStep, SetupError, say } from "./child.js";
import { cacheDir, isSupported } from "./locate.js";

const NODE_TO_SET_UP = 24;
const CONDA_CLIENTS = ["micromamba", "mamba", "conda"];
const NODE_FILE = "env/bin/node";
const REMEDY = "Install Node 24 or 26, and put it first on the PATH or name it in RHO_NODE.";

/** @typedef {{ name: string, install: (folder: string) => Promise<void> }} Source */

/**
 * Finds every program called `name` on the PATH. Relative entries are skipped: they would run a project's files.
 * @param {string} name
 * @param {NodeJS.ProcessEnv} env
 * @returns {string[]}
 */
export const programsOnPath = (name, env) =>
  (env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, name))
    .filter((file) => {
      try {
        accessSync(file, constants.X_OK);
        return statSync(file).isFile();
      } catch {
        return false;
      }
    });

/**
 * Asks a program which Node it is. `path` is the real binary, also behind a version manager's shim.
 * @param {string} program
 * @param {NodeJS.ProcessEnv} env
 * @returns {{ version: string, path: string } | undefined}
 */
export function identifyNode(program, env) {
  const { stdout } = spawnSync(program, ["-p", "process.versions.node + ' ' + process.execPath"], {
    env,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
  });
  const [, version, path] = /^(\d+\.\d+\.\d+\S*) (.+)$/m.exec(stdout ?? "") ?? [];
  return version && path ? { version, path } : undefined;
}

/**
 * @param {NodeJS.ProcessEnv} env
 * @returns {string | undefined}
 */
export const findCondaClient = (env) => CONDA_CLIENTS.flatMap((name) => programsOnPath(name, env))[0];

/**
 * A source that installs a conda-forge package in the subfolder `env` of the folder given to `install`.
 * @param {string} client
 * @param {string} spec
 * @param {NodeJS.ProcessEnv} env
 * @returns {Source}
 */
export const condaForge = (client, spec, env) => ({
  name: "conda-forge",
  async install(folder) {
    // Each install has its own package cache, so that racing launches share nothing and nothing is left behind.
    const packages = join(folder, "packages");
    const only = ["--override-channels", "--channel", "conda-forge"];
    await runStep(client, ["create", "--yes", "--quiet", "--prefix", join(folder, "env"), ...only, spec], {
      cwd: folder,
      env: { ...env, CONDA_PKGS_DIRS: packages, CONDA_ALWAYS_SOFTLINK: "false", MAMBA_ALWAYS_SOFTLINK: "false" },
    });
    rmSync(packages, { recursive: true, force: true });
  },
});

/**
 * A source that installs Node from npm. The `node` package there is only an install script that fetches a platform's
 * package, so this asks for the platform's package directly and runs no script.
 * @param {number | string} version
 * @param {NodeJS.ProcessEnv} env
 * @returns {Source}
 */
function npmPackage(version, env) {
  const platform = `${process.platform}-${process.arch}`;
  const name = platform === "darwin-arm64" ? `node-bin-${platform}` : `node-${platform}`;
  return {
    name: `npm's node package (${name}, a third party's copy)`,
    async install(folder) {
      await npmInstall(`${name}@${version}`, folder, env);
      mkdirSync(join(folder, "env/bin"), { recursive: true });
      symlinkSync(`../../node_modules/${name}/bin/node`, join(folder, NODE_FILE));
    },
  };
}

/** @type {(version: number | string, env: NodeJS.ProcessEnv) => string} */
const cachedNodeFolder = (version, env) => join(cacheDir(env), `node-${version}-${process.platform}-${process.arch}`);

/** @type {(version: number | string, env: NodeJS.ProcessEnv) => string} */
export const cachedNodePath = (version, env) => join(cachedNodeFolder(version, env), NODE_FILE);

/**
 * Returns the path of the cached Node of one version, downloading it if needed.
 * @param {number | string} version a major version, or an exact one
 * @param {string} why a sentence that tells the user why a download is needed
 * @param {NodeJS.ProcessEnv} env
 * @param {string} [remedy] what the user can do if the download fails
 * @returns {Promise<string>}
 */
export async function cachedNode(version, why, env, remedy = REMEDY) {
  const place = cachedNodeFolder(version, env);
  const node = join(place, NODE_FILE);
  if (existsSync(node)) return node;
  if (downloadsAreOff(env)) throw new SetupError(`${why} RHO_NO_DOWNLOAD is set, so none is downloaded. ${remedy}`);

  say(`${why} Setting up Node ${version} in ${place}, once. RHO_NO_DOWNLOAD=1 turns this off.`);
  const conda = findCondaClient(env);
  for (const source of [...(conda ? [condaForge(conda, `nodejs=${version}`, env)] : []), npmPackage(version, env)]) {
    try {
      await publish(place, NODE_FILE, async (folder) => {
        say(`Downloading it from ${source.name}.`);
        await source.install(folder);
        const works = `${identifyNode(join(folder, NODE_FILE), env)?.version}.`.startsWith(`${version}.`);
        if (!works) throw new SetupError(`The download does not run as Node ${version} on this machine.`);
      });
      return node;
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      say(error.message);
    }
  }
  throw new SetupError(`Could not set up Node ${version}. ${remedy}`);
}

/**
 * Returns the Node to run rho with: RHO_NODE, else the running Node if it is supported, else one in the cache.
 * @param {NodeJS.ProcessEnv} env
 * @returns {Promise<string>}
 */
export async function chooseNode(env) {
  if (env.RHO_NODE) {
    const named = identifyNode(env.RHO_NODE, env);
    if (named && isSupported(named.version)) return named.path;
    const found = named ? `is Node ${named.version}` : "does not run as Node";
    throw new SetupError(
      `RHO_NODE names ${env.RHO_NODE}, which ${found}. Set it to the path of a Node 24 or 26 binary, or unset it.`,
    );
  }
  if (isSupported(process.versions.node)) return process.execPath;
  return cachedNode(NODE_TO_SET_UP, `rho needs Node 24 or 26, and this is Node ${process.versions.node}.`, env);
}
