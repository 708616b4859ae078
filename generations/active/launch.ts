import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { toStateError } from "../../base/sqlite/database.ts";
import type { Dependencies } from "../dependencies.ts";

const DEATHS_TO_SAFE_MODE = 2;

/**
 * Loads the active generation, or turns safe mode on if loading it has killed rho twice. A process writes a marker in
 * `launches/` before it loads, and removes it afterwards, all under a lock. So each marker found there is one death.
 */
export async function launch({ store, manager }: Dependencies<"store" | "manager">, load: () => void): Promise<void> {
  const { generation, safeMode } = store.head;
  if (generation === 0 || safeMode || manager.forcedSafe) return load();
  const folder = join(store.folder, "launches");
  let deaths = 0;
  try {
    mkdirSync(folder, { recursive: true });
    // To avoid waiting, a launch isn't counted while another process holds the lock.
    store.locks.ifFree("launch", () => {
      deaths = readdirSync(folder).filter((mark) => mark.startsWith(`${generation}-`)).length;
      if (deaths >= DEATHS_TO_SAFE_MODE) return;
      writeFileSync(join(folder, `${generation}-${deaths + 1}`), "");
      try {
        load();
      } finally {
        clear(folder);
      }
    });
    if (deaths >= DEATHS_TO_SAFE_MODE) {
      await manager.setSafeMode(
        true,
        `Two launches in a row died while loading generation ${generation}. ` +
          "`rho rollback` undoes the latest approval, and `rho safe-mode off` tries again.",
      );
      clear(folder);
    }
  } catch (error) {
    throw toStateError(error, folder);
  }
  load(); // `load` may have been skipped above. If it ran, calling it again does nothing.
  const active = manager.active();
  if (active.safeMode) await manager.setSafeMode(true, active.safeMode);
}

function clear(folder: string): void {
  for (const mark of readdirSync(folder)) rmSync(join(folder, mark), { force: true });
}
