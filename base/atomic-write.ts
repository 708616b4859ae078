// Replaces a file in one step, so that a reader sees the old content or the new, never a part.
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { orUndefined } from "./fallback.ts";

/** Writes to a file descriptor, which `fs.promises.writeFile` can't. */
export const writeAll: (fd: number, content: string | Uint8Array) => Promise<void> = promisify(fs.writeFile);

export const temporaryBeside = (path: string): string => join(dirname(path), `.rho-${randomUUID()}.tmp`);

/** Matches a path that `temporaryBeside` returned. Checkpoints and experiments skip such files. */
export const TEMPORARY_PATH: RegExp = /(^|\/)\.rho-[\da-f-]{36}\.tmp$/;

/**
 * A temporary file that replaces `target` on `commit`. The caller writes it at `path`, and disposing removes it. A
 * caller that holds a lock can reuse one `path`, so that crashes leave at most one such file behind.
 */
export class Draft<Path extends fs.PathLike = string> implements Disposable {
  readonly path: Path;
  readonly #target: Path;

  constructor(target: Path, path: Path) {
    this.#target = target;
    this.path = path;
  }

  /** If the target is a link, the link itself is replaced. */
  commit(): void {
    fs.renameSync(this.path, this.#target);
  }

  [Symbol.dispose](): void {
    // An error here would hide the one that ended the write.
    orUndefined(() => fs.rmSync(this.path, { force: true }));
  }
}

interface WriteOptions {
  /** If this aborts during the write, the file keeps its old content. */
  signal?: AbortSignal;
  draft?: string;
}

/** Writes one of the user's files. An existing file keeps its mode, and a read-only one is refused. */
export async function writeAtomically(
  path: string,
  content: string | Uint8Array,
  { signal, draft: draftPath = temporaryBeside(path) }: WriteOptions = {},
): Promise<void> {
  const old = fs.statSync(path, { throwIfNoEntry: false });
  if (old) fs.accessSync(path, fs.constants.W_OK); // A rename would not check this.
  const fd = fs.openSync(draftPath, "wx");
  using draft = new Draft(path, draftPath);
  try {
    if (old) fs.fchmodSync(fd, old.mode & 0o777);
    await writeAll(fd, content);
  } finally {
    fs.closeSync(fd);
  }
  signal?.throwIfAborted();
  draft.commit();
}

/** Writes one of rho's own files, without keeping its old mode. With `flush`, it waits until the disk has it. */
export function replaceFile(
  path: string,
  content: string | Uint8Array,
  { draft: draftPath = temporaryBeside(path), ...options }: { mode?: number; flush?: boolean; draft?: string } = {},
): void {
  fs.rmSync(draftPath, { force: true }); // A draft left by a crash would make "wx" below fail.
  using draft = new Draft(path, draftPath);
  fs.writeFileSync(draft.path, content, { ...options, flag: "wx" });
  draft.commit();
}
