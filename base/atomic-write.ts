import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";

const writeAll = promisify(fs.writeFile);

/**
 * A reader sees the old content or the new, never a part. The file keeps its mode.
 * With `exclusive`, a file that exists is an error. Once `signal` has aborted, the old content stays.
 */
export async function writeAtomically(
  path: string,
  content: string | Uint8Array,
  exclusive = false,
  signal?: AbortSignal,
  temporary: string = join(dirname(path), `.rho-${randomUUID()}.tmp`),
): Promise<void> {
  const old = fs.statSync(path, { throwIfNoEntry: false });
  if (old && !exclusive) fs.accessSync(path, fs.constants.W_OK); // A rename would not ask.
  const fd = fs.openSync(temporary, "wx");
  try {
    try {
      if (old) fs.fchmodSync(fd, old.mode & 0o777);
      await writeAll(fd, content);
    } finally {
      fs.closeSync(fd);
    }
    signal?.throwIfAborted();
    if (exclusive) fs.linkSync(temporary, path);
    else fs.renameSync(temporary, path);
  } finally {
    fs.rmSync(temporary, { force: true });
  }
}
