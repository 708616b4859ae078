import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../kernel/errors.ts";
import type { Keeper } from "./keeper.ts";
import { explain } from "./store/database.ts";

const DEATHS_TO_SAFE_MODE = 2;

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

/**
 * Loads the active generation, or starts safe mode. A mark lies in `launches/` only while a process is loading, so
 * one whose process is gone tells of a launch that died right there.
 */
export async function launch(keeper: Keeper, load: () => void): Promise<void> {
  const { store } = keeper;
  const { generation, safeMode } = store.head;
  if (generation === 0 || safeMode || keeper.forcedSafe) return load();
  const folder = join(store.folder, "launches");
  const own = join(folder, `${generation}-${process.pid}`);
  let dead: string[];
  try {
    mkdirSync(folder, { recursive: true });
    dead = readdirSync(folder).filter((mark) => !isRunning(Number(mark.split("-")[1])));
    if (dead.filter((mark) => mark.startsWith(`${generation}-`)).length >= DEATHS_TO_SAFE_MODE) {
      await keeper.setSafeMode(`Two launches in a row died while loading generation ${generation}.`);
    }
    writeFileSync(own, "");
  } catch (error) {
    throw explain(error, folder);
  }
  try {
    load();
  } finally {
    for (const mark of [own, ...dead.map((name) => join(folder, name))]) rmSync(mark, { force: true });
  }
  const { active } = keeper;
  if (active.safeMode && !active.head.safeMode) await keeper.setSafeMode(active.safeMode);
}
