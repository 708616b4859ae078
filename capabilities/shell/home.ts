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
/** Programs that go by these variables write among the caches, and not in `~/.config` and `~/.local`. */
const REDIRECTED = {
  XDG_CONFIG_HOME: "config",
  XDG_DATA_HOME: "data",
  XDG_STATE_HOME: "state",
  // Where `pip install` goes outside a virtual environment.
  PYTHONUSERBASE: "python",
};

/** The folders that all commands of one run share, so that caches outlast a command. */
export interface ShellHome extends PrivateFolders {
  /** Holds all the others. */
  base: string;
  /** First on the PATH. */
  standIns: string;
  variables: Record<string, string>;
}

/** Those of a rho that was killed. */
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

/** The home is not the user's, and ends with rho. So a command that saves something in `~` fails, and loses nothing. */
export function makeHome(): ShellHome {
  const shared = realPath(tmpdir());
  removeAbandoned(shared);
  const base = mkdtempSync(join(shared, `rho-shell-${process.pid}-`));
  const make = (...steps: string[]): string => {
    mkdirSync(join(base, ...steps));
    return join(base, ...steps);
  };
  const [home, caches, standIns] = [make("home"), make("caches"), make("home", ".stand-ins")];
  for (const name of CACHES) symlinkSync(make("caches", name), join(home, name));
  const variables = Object.fromEntries(
    Object.entries(REDIRECTED).map(([name, folder]) => [name, make("caches", folder)]),
  );
  // No setting keeps `more` from waiting at the end of a file, and Ctrl-D doesn't end it.
  writeFileSync(join(standIns, "more"), '#!/bin/sh\nexec cat "$@"\n', { mode: 0o755 });
  return { base, home, caches, standIns, variables, temp: make("tmp"), sharedMemory: make("shm") };
}
