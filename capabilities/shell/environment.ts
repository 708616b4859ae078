import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { realPath } from "../../base/paths.ts";
import { expandHome } from "../../sandbox/confine/git-settings.ts";
import type { ShellSetup } from "../../sandbox/confine/job.ts";

/** From the user's own settings. */
export interface ShellSettings {
  /** More variables to pass on. */
  env?: string[];
  /** More folders and files that commands may read. */
  read?: string[];
}

/** Each names a toolchain, or certificates, that commands may read. Beside it is where that usually is in a home. */
const TOOLCHAINS: Record<string, string | undefined> = {
  RUSTUP_HOME: ".rustup",
  VOLTA_HOME: ".volta",
  UV_PYTHON_INSTALL_DIR: ".local/share/uv/python",
  PLAYWRIGHT_BROWSERS_PATH: ".cache/ms-playwright",
  PYENV_ROOT: undefined,
  ASDF_DATA_DIR: undefined,
  JAVA_HOME: undefined,
  GOROOT: undefined,
  DOTNET_ROOT: undefined,
  ANDROID_HOME: undefined,
  VIRTUAL_ENV: undefined,
  CONDA_PREFIX: undefined,
  SSL_CERT_FILE: undefined,
  SSL_CERT_DIR: undefined,
  NODE_EXTRA_CA_CERTS: undefined,
  REQUESTS_CA_BUNDLE: undefined,
};

const PASSED_ON = new Set(
  `USER LOGNAME CI NODE_ENV CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS PKG_CONFIG_PATH LD_LIBRARY_PATH PYTHONPATH RUSTFLAGS
  GOFLAGS PYENV_VERSION RUSTUP_TOOLCHAIN GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
  GIT_LFS_SKIP_SMUDGE GOPROXY PIP_INDEX_URL UV_DEFAULT_INDEX npm_config_registry NPM_CONFIG_REGISTRY`.split(/\s+/),
);
const HAS_PASSWORD = /:\/\/[^/]*@/;

/** So that nothing pages, opens an editor or waits for an answer. */
const UNATTENDED = {
  TERM: "dumb",
  NO_COLOR: "1",
  PAGER: "cat",
  GIT_PAGER: "cat",
  MANPAGER: "cat",
  LESS: "-dEFX",
  GIT_EDITOR: "true",
  EDITOR: "false",
  VISUAL: "false",
  GIT_TERMINAL_PROMPT: "0",
  DEBIAN_FRONTEND: "noninteractive",
  npm_config_update_notifier: "false",
  npm_config_progress: "false",
};

export interface Surroundings extends Pick<ShellSetup, "variables" | "upstream"> {
  readable: string[];
}

// Boundary: user -> command. Allowed by list, since any variable may hold a key.
export function surroundingsOf(env: NodeJS.ProcessEnv, settings: ShellSettings, standIns: string): Surroundings {
  // By real path: a version manager's link lies in a folder that looks empty, and another version would run.
  const path = (env.PATH ?? "").split(delimiter).flatMap((folder) => (isAbsolute(folder) ? [realPath(folder)] : []));
  // A command's HOME is not the user's, so it is told where these are.
  const homes = [env.HOME || homedir(), ...path.map((folder) => dirname(dirname(folder)))];
  const toolchains = Object.entries(TOOLCHAINS).flatMap(([name, usual]): [string, string][] => {
    const place = env[name] || (usual && homes.map((home) => join(home, usual)).find(existsSync));
    return place && isAbsolute(place) ? [[name, realPath(place)]] : [];
  });
  const passed = Object.entries(env).filter(
    ([name, value = ""]) => (PASSED_ON.has(name) && !HAS_PASSWORD.test(value)) || settings.env?.includes(name),
  );
  const read = (settings.read ?? []).map((entry) => expandHome(entry, env));
  return {
    // The PATH keeps the project's own folders, such as a virtual environment's.
    variables: {
      ...UNATTENDED,
      ...Object.fromEntries([...toolchains, ...passed]),
      PATH: [standIns, ...path].join(delimiter),
    },
    readable: [...toolchains.map(([, place]) => place), ...read].map((place) => realPath(place)),
    upstream: {
      http: env.HTTP_PROXY || env.http_proxy,
      https: env.HTTPS_PROXY || env.https_proxy,
      noProxy: env.NO_PROXY || env.no_proxy,
    },
  };
}
