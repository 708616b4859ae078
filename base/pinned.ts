import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { denied } from "./errors.ts";

// Boundary: other processes -> host. Between checking a real path and using it, a plugin's program could replace a
// folder in that path with a link. To prevent that, rho opens the folder, confirms its path, and uses its descriptor.

/** A path that keeps leading to the checked location until it is disposed. */
export interface Pinned extends Disposable {
  path: string;
}

/** Linux's flag for a descriptor that refers to a folder without opening it for reading. Node doesn't export it. */
export const O_PATH = 0o10000000;

const moved = (): Error => denied("A folder on the way was moved or replaced while it was being used.", "Try again.");

/** Every use of a pinned path walks through this, and the link /proc/self would add a quarter to the time of an open. */
let descriptors: string | undefined;

function pinByDescriptor(real: string): Pinned {
  descriptors ??= `/proc/${fs.readlinkSync("/proc/self")}/fd`;
  const fd = fs.openSync(real, O_PATH | fs.constants.O_DIRECTORY);
  const path = `${descriptors}/${fd}`;
  try {
    if (fs.readlinkSync(path) !== real) throw moved();
  } catch (error) {
    fs.closeSync(fd);
    throw error;
  }
  return { path, [Symbol.dispose]: () => fs.closeSync(fd) };
}

/** The fallback for systems without /proc. Checking again just before use shortens the race, but doesn't remove it. */
function pinByRechecking(real: string): Pinned {
  if (fs.realpathSync.native(real) !== real) throw moved();
  return { path: real, [Symbol.dispose]: () => undefined };
}

export const pinFolder: (real: string) => Pinned = process.platform === "linux" ? pinByDescriptor : pinByRechecking;

/** Pins the folder that holds `real`. The caller must not follow a link in the path's last component. */
export function pinEntry(real: string): Pinned {
  const folder = pinFolder(dirname(real));
  return { ...folder, path: join(folder.path, basename(real)) };
}
