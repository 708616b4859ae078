import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { explain } from "../../base/sqlite/database.ts";
import type { Store } from "../store/store.ts";
import type { GenerationManager } from "./manager.ts";

const DEATHS_TO_SAFE_MODE = 2;

/**
 * Loads the active generation, or starts safe mode. A mark lies in `launches/` only while its process is loading and
 * holds a lock, so whoever has that lock and finds a mark knows of a launch that died right there.
 */
export async function launch(store: Store, manager: GenerationManager, load: () => void): Promise<void> {
  const { generation, safeMode } = store.head;
  if (generation === 0 || safeMode || manager.forcedSafe) return load();
  const folder = join(store.folder, "launches");
  let deaths = 0;
  try {
    mkdirSync(folder, { recursive: true });
    // Nobody waits: while another process is loading, this launch isn't counted.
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
    throw explain(error, folder);
  }
  load(); // It does nothing if that has been done.
  const active = manager.active();
  if (active.safeMode) await manager.setSafeMode(true, active.safeMode);
}

function clear(folder: string): void {
  for (const mark of readdirSync(folder)) rmSync(join(folder, mark), { force: true });
}
