import { lstatSync, mkdirSync, mkdtempSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { removeTree } from "../../base/files.ts";
import { realPath } from "../../base/paths.ts";
import { isRunning } from "../../base/processes.ts";
import type { PrivateFolders } from "../../sandbox/confine/job.ts";

const NAME = /^rho-shell-(\d+)-\w{6}$/;

/** Where toolchains keep what they can download or build again. The rest of the home is read-only. */
const CACHES = `.cache .npm .yarn .pnpm-store .bun .deno .node-gyp .electron-gyp .nvm .cargo go .m2 .gradle .ivy2 .sbt
  .kotlin .konan .java .android .gem .bundle .nuget .dotnet .templateengine .composer .hex .mix .stack .cabal .pub-cache
  .dart-tool .swiftpm .conan2 .ccache .conda .ipython .jupyter .matplotlib .julia .terraform.d .pki Library
  .ansible .semgrep .expo .lein .clojure .gitlibs .elm .cpanm .keras .duckdb`.split(/\s+/);
/** These variables send programs to a cache folder in place of the read-only `~/.config` and `~/.local`. */
const REDIRECTED = {
  XDG_CONFIG_HOME: "config",
  XDG_DATA_HOME: "data",
  XDG_STATE_HOME: "state",
  // `pip install` writes here when there is no virtual environment.
  PYTHONUSERBASE: "python",
};

/** The folders that all commands of one rho process share, so that caches outlast a command. */
export interface ShellHome extends PrivateFolders {
  /** The folder that holds all the others. */
  base: string;
  /** A folder of replacement programs, which comes first on the PATH. */
  shims: string;
  variables: Record<string, string>;
}

/** Removes the homes that killed rho processes left behind. */
function removeAbandoned(shared: string): void {
  for (const name of readdirSync(shared)) {
    const pid = NAME.exec(name)?.[1];
    if (!pid || isRunning(Number(pid))) continue;
    try {
      const entry = lstatSync(join(shared, name));
      if (entry.isDirectory() && entry.uid === process.getuid?.()) removeTree(join(shared, name));
    } catch {
      // Another rho is removing it.
    }
  }
}

/** Makes a HOME that is deleted when rho ends. It is read-only, so that nothing is saved in `~` and then lost. */
export function makeHome(): ShellHome {
  const shared = realPath(tmpdir());
  removeAbandoned(shared);
  const base = mkdtempSync(join(shared, `rho-shell-${process.pid}-`));
  const make = (...steps: string[]): string => {
    mkdirSync(join(base, ...steps));
    return join(base, ...steps);
  };
  const [home, caches, shims] = [make("home"), make("caches"), make("home", ".stand-ins")];
  for (const name of CACHES) symlinkSync(make("caches", name), join(home, name));
  const variables = Object.fromEntries(
    Object.entries(REDIRECTED).map(([name, folder]) => [name, make("caches", folder)]),
  );
  // `more` is replaced by `cat`, because no setting keeps it from waiting for a key at the end of a file.
  writeFileSync(join(shims, "more"), '#!/bin/sh\nexec cat "$@"\n', { mode: 0o755 });
  return { base, home, caches, shims, variables, temp: make("tmp"), sharedMemory: make("shm") };
}
