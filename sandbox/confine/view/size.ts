// Limits what a program writes to folders that are thrown away. They may be in memory, as /tmp often is.
import { lstat, readdir } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { MB } from "../../../base/bytes.ts";
import { type RhoError, tooLarge } from "../../../base/errors.ts";
import { MAX } from "../../limits.ts";

const MEASURE_EVERY_MS = 100;
/** After a slow measurement, the pause is this many times as long, so that measuring takes little from the program. */
const PAUSE_FACTOR = 4;
const BLOCK_BYTES = 512;

interface Size {
  bytes: number;
  files: number;
}

/** Paths are Buffers, because a name that is not UTF-8 couldn't be opened as a string. */
async function addSize(folder: Buffer, size: Size): Promise<void> {
  const names = await readdir(folder, "buffer").catch(() => []);
  size.files += names.length;
  for (const name of names) {
    if (size.files > 2 * MAX.programFiles) return;
    const path = Buffer.concat([folder, Buffer.from("/"), name]);
    const entry = await lstat(path).catch(() => undefined);
    size.bytes += (entry?.blocks ?? 0) * BLOCK_BYTES;
    if (entry?.isDirectory()) await addSize(path, size);
  }
}

async function measure(folders: string[]): Promise<Size> {
  const size = { bytes: 0, files: 0 };
  for (const folder of folders) await addSize(Buffer.from(folder), size);
  return size;
}

/** Calls `onFailure` if the folders grow by more than `limitMb`, or by too many files. */
export async function watchSize(
  folders: string[],
  limitMb: number,
  onFailure: (error: RhoError) => void,
): Promise<Disposable> {
  const before = await measure(folders);
  let isWatching = true;
  const watch = async (): Promise<void> => {
    for (let pauseMs = MEASURE_EVERY_MS; isWatching; ) {
      await sleep(pauseMs);
      const startedAt = performance.now();
      const { bytes, files } = await measure(folders);
      pauseMs = Math.max(MEASURE_EVERY_MS, PAUSE_FACTOR * (performance.now() - startedAt));
      const hasTooMany = files - before.files > MAX.programFiles;
      if (!isWatching || (!hasTooMany && bytes - before.bytes <= limitMb * MB)) continue;
      const amount = hasTooMany ? `${MAX.programFiles.toLocaleString("en")} files` : `${limitMb} MB`;
      return onFailure(
        tooLarge(
          `The program wrote more than ${amount} to its temporary folders and its view of the project, and was killed.`,
          `Grant the folder that it fills as "DIR/**" in permissions.write${hasTooMany ? "" : ", or raise limits.memoryMb"}. A plugin with secretValues writes no folder directly.`,
        ),
      );
    }
  };
  void watch();
  return {
    [Symbol.dispose]() {
      isWatching = false;
    },
  };
}
