// Chooses the environment variables that a command gets, and the toolchains that it may read.

import { delimiter } from "node:path";
import * as Type from "typebox/type";
import { realPath } from "../../base/paths.ts";
import { strictObject } from "../../base/schema.ts";
import { expandHome } from "../../sandbox/confine/git-settings.ts";
import type { ShellSetup } from "../../sandbox/confine/job.ts";
import { findToolchains, listSearchPath } from "../../sandbox/confine/toolchains.ts";

/** `shell` in the user's settings. */
export type ShellSettings = Type.Static<typeof ShellSettings>;
export const ShellSettings = strictObject({
  /** The names of more environment variables to pass to commands. */
  env: Type.Optional(Type.Array(Type.String())),
  /** More folders and files that commands may read. */
  read: Type.Optional(Type.Array(Type.String({ pattern: "^~?/" }))),
});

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

interface Environment extends Pick<ShellSetup, "variables"> {
  readable: string[];
}

// Boundary: user -> command. Only listed variables are passed on, because any other may hold a key.
export function buildEnvironment(env: NodeJS.ProcessEnv, settings: ShellSettings, shims: string): Environment {
  const toolchains = Object.entries(findToolchains(env));
  const passed = Object.entries(env).filter(
    ([name, value = ""]) => (PASSED_ON.has(name) && !HAS_PASSWORD.test(value)) || settings.env?.includes(name),
  );
  const read = (settings.read ?? []).map((entry) => expandHome(entry, env));
  return {
    // The project's own folders stay on this PATH, so that commands can use a virtual environment.
    variables: {
      ...UNATTENDED,
      ...Object.fromEntries([...toolchains, ...passed]),
      PATH: [shims, ...listSearchPath(env)].join(delimiter),
    },
    readable: [...toolchains.map(([, place]) => place), ...read].map((place) => realPath(place)),
  };
}
