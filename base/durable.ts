// Writes to rho's own files that survive a power cut. They are slow, so they are used only for a person's decisions.

import { fsyncSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { replaceFile } from "./atomic-write.ts";
import { orUndefined } from "./fallback.ts";
import { openFile } from "./files.ts";

/** Waits until the disk has the folder's added, renamed and removed entries. */
export function syncFolder(folder: string): void {
  using opened = openFile(folder, "r");
  orUndefined(() => fsyncSync(opened.fd), "EINVAL"); // Some file systems have no way to sync a folder.
}

/** Makes a folder that only the user can enter, and any that are missing above it. */
export function makeFolderDurably(folder: string): void {
  const first = mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (first === undefined) return;
  for (let made = folder; made.length >= first.length; made = dirname(made)) syncFolder(dirname(made));
}

/** Replaces a file in one step, with mode 0600. `draft` is a fixed temporary path, safe only under a lock. */
export function writeDurably(path: string, content: string | Uint8Array, draft?: string): void {
  replaceFile(path, content, { mode: 0o600, flush: true, draft });
  syncFolder(dirname(path));
}
