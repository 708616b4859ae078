// After `kill -9`, the next rho has to tell what the cut-off work changed from what a person has changed since.
import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readdirSync, rmSync, statSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";

/** A file that is written at the moment when this process dies, by an idle shell that sees its stdin close. */
export class DeathMark implements AsyncDisposable {
  readonly name: string = randomUUID();
  readonly #file: string;
  readonly #shell: ChildProcess;
  readonly #ended: Promise<unknown>;

  constructor(folder: string) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.#file = join(folder, this.name);
    const fd = openSync(this.#file, "w");
    // Detached, so that what kills rho's process group spares it.
    this.#shell = spawn("/bin/sh", ["-c", "read line; echo"], {
      stdio: ["pipe", fd, "ignore"],
      detached: true,
      env: {},
    });
    closeSync(fd);
    this.#ended = once(this.#shell, "exit").catch(() => undefined); // Without the mark, a death has no known time.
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

/** Undefined if the mark was never written, as after a power cut. */
export function timeOfDeath(folder: string, name: string): number | undefined {
  const stats = statSync(join(folder, name), { throwIfNoEntry: false });
  return stats?.size ? stats.mtimeMs : undefined;
}

/** Removes the marks of dead processes, but for those that are still needed. */
export function removeDeathMarks(folder: string, needed: string[]): void {
  for (const name of readdirSync(folder)) {
    if (!needed.includes(name) && timeOfDeath(folder, name)) rmSync(join(folder, name), { force: true });
  }
}
