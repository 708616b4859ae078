// Finds the toolchains that are installed in the user's home. A confined program has a home of its own, so it needs to
// be told of them, and to be let into them. Each place named here holds programs and libraries, and no login.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { realPath } from "../../base/paths.ts";

/** Variables that name a toolchain, or certificates. */
const TOOLCHAINS =
  `RUSTUP_HOME VOLTA_HOME UV_PYTHON_INSTALL_DIR PLAYWRIGHT_BROWSERS_PATH PYENV_ROOT ASDF_DATA_DIR JAVA_HOME
  GOROOT DOTNET_ROOT ANDROID_HOME VIRTUAL_ENV CONDA_PREFIX SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS
  REQUESTS_CA_BUNDLE`.split(/\s+/);

/** Where a toolchain is in a home folder when its variable is not set. */
const DEFAULT_PLACES: Record<string, string> = {
  RUSTUP_HOME: ".rustup",
  VOLTA_HOME: ".volta",
  UV_PYTHON_INSTALL_DIR: ".local/share/uv/python",
  PLAYWRIGHT_BROWSERS_PATH: ".cache/ms-playwright",
};

/** What version managers look for under HOME, and where a virtual environment's interpreter may be. */
const INSTALLED = `.tool-versions .asdf/installs .asdf/plugins .asdf/shims .pyenv/versions .nvm/versions .local/lib
  .local/pipx/venvs .local/share/pipx/venvs .local/share/uv/tools .local/share/mise/installs
  .cache/node/corepack`.split(/\s+/);

/** The packages that these tools have downloaded. They keep their logins elsewhere. */
const DOWNLOADED = [".cargo/registry", "go/pkg/mod", ".m2/repository"];

/** Links are resolved, because a version manager may keep its link in a folder that is hidden from programs. */
export const listSearchPath = (env: NodeJS.ProcessEnv): string[] =>
  (env.PATH ?? "").split(delimiter).flatMap((folder) => (isAbsolute(folder) ? [realPath(folder)] : []));

/** Returns the real folder or file for each variable, such as RUSTUP_HOME, that a program needs set. */
export function findToolchains(env: NodeJS.ProcessEnv): Record<string, string> {
  const homes = [env.HOME || homedir(), ...listSearchPath(env).map((folder) => dirname(dirname(folder)))];
  const entries = TOOLCHAINS.flatMap((name) => {
    const usual = DEFAULT_PLACES[name];
    const place = env[name] || (usual && homes.map((home) => join(home, usual)).find(existsSync));
    return place && isAbsolute(place) ? [[name, realPath(place)]] : [];
  });
  return Object.fromEntries(entries);
}

/**
 * Returns the real paths to link into a program's home, by their path from there. They are read-only, so a program
 * that can download packages gets empty caches instead.
 */
export function findHomeLinks(env: NodeJS.ProcessEnv, { isOffline }: { isOffline: boolean }): Record<string, string> {
  const home = env.HOME || homedir();
  const names = [...INSTALLED, ...(isOffline ? DOWNLOADED : [])].filter((name) => existsSync(join(home, name)));
  return Object.fromEntries(names.map((name) => [name, realPath(join(home, name))]));
}
