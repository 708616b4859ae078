// The real folder behind a call's `os.tmpdir()`. It is made on first use, and removed when the call ends.
import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, realpathSync, statSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cancelled } from "../../../base/abort.ts";
import { orUndefined } from "../../../base/fallback.ts";
import { toStateError } from "../../../base/sqlite/database.ts";

/** The first hidden folder of a project's `Bounds` is RHO_HOME. */
type Bounds = { hidden: string[] };

/**
 * A shell removes the folder once its input closes, which also happens if rho is killed. It tries again because a
 * program may still be writing as it is stopped, or may have left a folder that can't be emptied.
 */
const REMOVER = `
read -r _
for attempt in 1 2 3 4 5; do
  rm -rf "$@" && exit
  chmod -R u+rwx "$@"
  [ $attempt = 1 ] || sleep 1
done`;

/** A folder that is this old was left by a power cut, or by a kill that took the shell too. No call lasts that long. */
const ABANDONED_MS = 2 * 24 * 3_600_000;

const listAbandoned = (parent: string): string[] =>
  readdirSync(parent)
    .map((name) => join(parent, name))
    .filter((path) => Date.now() - (orUndefined(() => statSync(path).mtimeMs) ?? Date.now()) > ABANDONED_MS);

export class TempFolder {
  #isShared = false;
  #onShare: (() => void) | undefined;
  #real: string | undefined;
  #remove: (() => Promise<unknown>) | undefined;
  #unref: (() => void) | undefined;
  #hasEnded = false;

  get isMade(): boolean {
    return this.#real !== undefined;
  }

  /** Runs `listener` once a program has been given the folder, which may be at once. */
  whenShared(listener: () => void): void {
    if (this.#isShared) listener();
    else this.#onShare = listener;
  }

  /** Like `open`, for a program. */
  share(bounds: Bounds): string {
    if (!this.#isShared) this.#onShare?.();
    this.#isShared = true;
    return this.open(bounds);
  }

  /** Returns the real path behind `TEMP_ROOT`. It lies in rho's state, which no plugin's permissions reach. */
  open({ hidden: [home] }: Bounds): string {
    if (this.#hasEnded) throw cancelled();
    if (this.#real) return this.#real;
    const parent = home ? join(home, "tmp") : tmpdir();
    try {
      mkdirSync(parent, { recursive: true, mode: 0o700 });
      this.#real = realpathSync(mkdtempSync(join(parent, "rho-call-")));
    } catch (error) {
      throw toStateError(error, parent);
    }
    const args = ["-c", REMOVER, "rho-remover", this.#real, ...(home ? listAbandoned(parent) : [])];
    const env = { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" };
    // `detached` gives the shell its own process group, so that it outlives a Ctrl-C.
    const shell = spawn("/bin/sh", args, { env, cwd: "/", stdio: ["pipe", "ignore", "ignore"], detached: true });
    const ended = new Promise((resolve) => shell.once("exit", resolve).on("error", resolve));
    this.#unref = () => {
      shell.unref();
      (shell.stdin as Socket | null)?.unref();
    };
    this.#remove = () => {
      shell.ref();
      shell.stdin?.destroy();
      return ended;
    };
    return this.#real;
  }

  /** Lets rho exit while the folder is still there. It is then removed as after a kill. */
  unref(): void {
    this.#unref?.();
  }

  /** Returns `undefined`, not a promise, if the folder was never made. */
  remove(): Promise<unknown> | undefined {
    this.#hasEnded = true;
    return this.#remove?.();
  }
}
