import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { denied } from "./errors.ts";

// Boundary: other processes -> host. Between judging a real path and using it, a program that the plugin runs could
// swap a folder on the way for a link. So the folder is opened, asked where it is, and then used by its descriptor.

/** A path that leads to the place that was judged, for as long as this is held. */
export interface Pinned extends Disposable {
  path: string;
}

/** Linux's flag for a descriptor that only names a place. Node has no constant for it. */
const O_PATH = 0o10000000;

const moved = (): Error => denied("A folder on the way was moved or replaced while it was being used.", "Try again.");

function byDescriptor(real: string): Pinned {
  const fd = fs.openSync(real, O_PATH | fs.constants.O_DIRECTORY);
  const path = `/proc/self/fd/${fd}`;
  try {
    if (fs.readlinkSync(path) !== real) throw moved();
  } catch (error) {
    fs.closeSync(fd);
    throw error;
  }
  return { path, [Symbol.dispose]: () => fs.closeSync(fd) };
}

/** Without /proc, looking again just before use narrows the gap and can't close it. */
function byLookingAgain(real: string): Pinned {
  if (fs.realpathSync.native(real) !== real) throw moved();
  return { path: real, [Symbol.dispose]: () => undefined };
}

export const pinFolder: (real: string) => Pinned = process.platform === "linux" ? byDescriptor : byLookingAgain;

/** Pins the folder that holds `real`. Whoever uses the path must not follow a link in its last place. */
export function pinEntry(real: string): Pinned {
  const folder = pinFolder(dirname(real));
  return { ...folder, path: join(folder.path, basename(real)) };
}
