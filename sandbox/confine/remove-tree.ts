import { chmodSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";

/** A program may leave folders that their owner can't write, as Go does with its modules. */
export function removeTree(folder: string): void {
  chmodSync(folder, 0o700);
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) removeTree(join(folder, entry.name));
  }
  rmSync(folder, { recursive: true, force: true });
}
