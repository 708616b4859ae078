// Finds the programs that a few tests need and a machine may lack, or sets them up in rho's cache, as is done for Node.
import { spawnSync } from "node:child_process";
import { existsSync, globSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { TestProject } from "vitest/node";
import { downloadsAreOff, publish } from "../../bin/cache.js";
import { SetupError, say } from "../../bin/child.js";
import { cacheDir } from "../../bin/locate.js";
import { condaForge, findCondaClient } from "../../bin/node.js";

declare module "vitest" {
  /** Each is a PATH that has the program, or null if the tests that need it are skipped. */
  interface ProvidedContext {
    pathWithNewGit: string | null;
    pathWithLfs: string | null;
    pathWithDatabases: string | null;
  }
}

function isAtLeast(program: string, version: string): boolean {
  const found = /\d+\.\d+/.exec(String(spawnSync(program, ["--version"]).stdout))?.[0];
  return found !== undefined && found.localeCompare(version, "en", { numeric: true }) >= 0;
}

/** The folder of the cache's copy, which is downloaded if it isn't there. */
async function cachedProgram(name: string, version: string, env: NodeJS.ProcessEnv): Promise<string> {
  const place = join(cacheDir(env), `${name}-${version}-${process.platform}-${process.arch}`);
  const proof = `env/bin/${name}`;
  if (!existsSync(join(place, proof))) {
    if (downloadsAreOff(env)) throw new SetupError("RHO_NO_DOWNLOAD is set, so none is downloaded.");
    const client = findCondaClient(env);
    if (!client) throw new SetupError("There is no micromamba, mamba or conda to download one with.");
    say(`Setting up ${name} ${version} or later from conda-forge in ${place}, once.`);
    await publish(place, proof, async (folder) => {
      await condaForge(client, `${name}>=${version}`, env).install(folder);
      if (!isAtLeast(join(folder, proof), version)) throw new SetupError("The download does not run on this machine.");
    });
  }
  return realpathSync(join(place, "env/bin"));
}

function skip(problem: string): null {
  if (process.env.TEST_NEEDS_PROGRAMS) throw new SetupError(problem);
  say(`SKIPPED: ${problem}`);
  return null;
}

async function pathWith(name: string, version: string, tested: string): Promise<string | null> {
  const { env } = process;
  if (isAtLeast(name, version)) return env.PATH ?? "";
  try {
    return (await cachedProgram(name, version, env)) + delimiter + env.PATH;
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    return skip(`The tests of ${tested} need ${name} ${version} or later on the PATH. ${error.message}`);
  }
}

/** Debian keeps PostgreSQL's server programs off the PATH. */
function pathWithDatabases(): string | null {
  const path = [...globSync("/usr/lib/postgresql/*/bin"), process.env.PATH].join(delimiter);
  const isFound = (name: string): boolean => path.split(delimiter).some((folder) => existsSync(join(folder, name)));
  if (isFound("postgres") && isFound("redis-server")) return path;
  return skip(
    "The tests of database clients need PostgreSQL and Redis. On Debian, install postgresql and redis-server.",
  );
}

export async function setup(project: TestProject): Promise<void> {
  project.provide("pathWithNewGit", await pathWith("git", "2.54", "hooks that git's configuration names"));
  project.provide("pathWithLfs", await pathWith("git-lfs", "3.0", "Git LFS"));
  project.provide("pathWithDatabases", pathWithDatabases());
}
