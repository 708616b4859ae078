// The programs that tests need and a machine may lack. Each is set up from conda-forge, once.
import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { publish } from "../../bin/cache.js";
import { condaForge, findCondaClient } from "../../bin/node.js";

/** For a hook that may have to download. */
export const SETUP_MS = 600_000;
const CACHE = join(import.meta.dirname, "../../node_modules/.cache/programs");

/** A PATH on which `name` is at least `version`. */
async function pathWith(name: string, version: string) {
  const found = /\d+\.\d+/.exec(String(spawnSync(name, ["--version"]).stdout))?.[0];
  if (found && found.localeCompare(version, "en", { numeric: true }) >= 0) return process.env.PATH;
  const [place, proof] = [join(CACHE, `${name}-${version}`), `env/bin/${name}`];
  if (!existsSync(join(place, proof))) {
    const client = findCondaClient(process.env);
    if (!client)
      throw new Error(`These tests need ${name} ${version} or later. Install it, or micromamba to fetch it.`);
    await publish(place, proof, condaForge(client, `${name}>=${version}`, process.env).install);
  }
  return realpathSync(join(place, "env/bin")) + delimiter + process.env.PATH;
}

/** From 2.54 on, git runs hooks that its configuration names. */
export const pathWithNewGit = () => pathWith("git", "2.54");
export const pathWithLfs = () => pathWith("git-lfs", "3.0");
