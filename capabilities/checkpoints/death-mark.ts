// Records when rho was killed, so that the next rho can tell the interrupted work's changes from the user's later ones.
import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readdirSync, rmSync, statSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";

/** A file whose mtime is when this process died. An idle shell writes it once its stdin, a pipe from rho, closes. */
export class DeathMark implements AsyncDisposable {
  readonly name: string = randomUUID();
  readonly #file: string;
  readonly #shell: ChildProcess;
  readonly #ended: Promise<unknown>;

  constructor(folder: string) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.#file = join(folder, this.name);
    const fd = openSync(this.#file, "w");
    // Detached, so that the shell survives a kill of rho's process group.
    this.#shell = spawn("/bin/sh", ["-c", "read line; echo"], {
      stdio: ["pipe", fd, "ignore"],
      detached: true,
      env: {},
    });
    closeSync(fd);
    this.#ended = once(this.#shell, "exit").catch(() => undefined); // If it can't start, `timeOfDeath` is just unknown.
    this.#shell.unref();
    (this.#shell.stdin as Socket | null)?.unref();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#shell.ref();
    this.#shell.stdin?.destroy();
    await this.#ended;
    rmSync(this.#file, { force: true });
  }
}

/** Returns `undefined` if the mark was never written, as after a power cut. */
export function timeOfDeath(folder: string, name: string): number | undefined {
  const stats = statSync(join(folder, name), { throwIfNoEntry: false });
  return stats?.size ? stats.mtimeMs : undefined;
}

/** Removes the marks of dead processes, except those that a span still refers to. */
export function removeDeathMarks(folder: string, spans: { deathMark: string }[]): void {
  const needed = spans.map(({ deathMark }) => deathMark);
  for (const name of readdirSync(folder)) {
    if (!needed.includes(name) && timeOfDeath(folder, name)) rmSync(join(folder, name), { force: true });
  }
}
