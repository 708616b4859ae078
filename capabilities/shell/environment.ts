// Chooses the environment variables that a command gets, and the toolchains that it may read.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import * as Type from "typebox/type";
import { realPath } from "../../base/paths.ts";
import { strictObject } from "../../base/schema.ts";
import { expandHome } from "../../sandbox/confine/git-settings.ts";
import type { ShellSetup } from "../../sandbox/confine/job.ts";

/** `shell` in the user's settings. */
export type ShellSettings = Type.Static<typeof ShellSettings>;
export const ShellSettings = strictObject({
  /** The names of more environment variables to pass to commands. */
  env: Type.Optional(Type.Array(Type.String())),
  /** More folders and files that commands may read. */
  read: Type.Optional(Type.Array(Type.String({ pattern: "^~?/" }))),
});

/** Variables that name a toolchain, or certificates, which commands may read. */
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

const PASSED_ON = new Set(
  `USER LOGNAME CI NODE_ENV CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS PKG_CONFIG_PATH LD_LIBRARY_PATH PYTHONPATH RUSTFLAGS
  GOFLAGS PYENV_VERSION RUSTUP_TOOLCHAIN GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
  GIT_LFS_SKIP_SMUDGE GOPROXY PIP_INDEX_URL UV_DEFAULT_INDEX npm_config_registry NPM_CONFIG_REGISTRY`.split(/\s+/),
);
const HAS_PASSWORD = /:\/\/[^/]*@/;

/** These keep programs from paging, opening an editor or waiting for input. */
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

interface Environment extends Pick<ShellSetup, "variables" | "upstream"> {
  readable: string[];
}

// Boundary: user -> command. Only listed variables are passed on, because any other may hold a key.
export function buildEnvironment(env: NodeJS.ProcessEnv, settings: ShellSettings, shims: string): Environment {
  // Links in PATH are resolved, because a version manager may keep its link in a folder that is hidden from commands.
  const path = (env.PATH ?? "").split(delimiter).flatMap((folder) => (isAbsolute(folder) ? [realPath(folder)] : []));
  // Commands get a different HOME, so a toolchain in the user's, such as ~/.rustup, needs its variable set.
  const homes = [env.HOME || homedir(), ...path.map((folder) => dirname(dirname(folder)))];
  const toolchains = TOOLCHAINS.flatMap((name): [string, string][] => {
    const usual = DEFAULT_PLACES[name];
    const place = env[name] || (usual && homes.map((home) => join(home, usual)).find(existsSync));
    return place && isAbsolute(place) ? [[name, realPath(place)]] : [];
  });
  const passed = Object.entries(env).filter(
    ([name, value = ""]) => (PASSED_ON.has(name) && !HAS_PASSWORD.test(value)) || settings.env?.includes(name),
  );
  const read = (settings.read ?? []).map((entry) => expandHome(entry, env));
  return {
    // The project's own folders stay on this PATH, so that commands can use a virtual environment.
    variables: {
      ...UNATTENDED,
      ...Object.fromEntries([...toolchains, ...passed]),
      PATH: [shims, ...path].join(delimiter),
    },
    readable: [...toolchains.map(([, place]) => place), ...read].map((place) => realPath(place)),
    upstream: {
      http: env.HTTP_PROXY || env.http_proxy,
      https: env.HTTPS_PROXY || env.https_proxy,
      noProxy: env.NO_PROXY || env.no_proxy,
    },
  };
}
