import { cancelled } from "../../base/abort.ts";
import { blameless, type Outcome } from "../../sandbox/pool/outcome.ts";
import type { Keeper } from "../keeper.ts";
import { recheck } from "../recheck.ts";
import type { StoredBuild } from "../store/builds.ts";

const excused = (code: string, message: string): Outcome => ({ ok: false, error: { code, message }, blame: "none" });

/**
 * Runs a build. If it fails and was made by another rho, that may be the cause, so it is tested and rebuilt before the
 * failure can count. One that failed to load has done nothing yet, and the run starts again.
 */
export async function runMending(
  keeper: Keeper,
  build: StoredBuild,
  signal: AbortSignal,
  run: (build: StoredBuild) => Promise<Outcome>,
): Promise<Outcome> {
  const outcome = await run(build);
  if (outcome.ok || outcome.blame === "none" || !keeper.store.builds.needsCheck(build.id)) return outcome;
  const { name } = build.declaration;
  const rechecked = await recheck(keeper, name, signal).catch(() => undefined);
  if (signal.aborted) return blameless(cancelled());
  if (rechecked?.result === "postponed") {
    const problem = `"${name}" was built by another version of rho, and failed under this one: ${outcome.error.message}`;
    return excused("needs_rebuild", `${problem}\nIt can't be built again just now: ${rechecked.reason}`);
  }
  if (outcome.blame === "crash") return outcome;
  const { active } = keeper;
  const [current, stopped] = [active.builds.get(name), active.stopped(name)];
  if (stopped) return excused("paused", `The plugin "${name}" is paused. ${stopped}`);
  return current?.sourceHash === build.sourceHash ? run(current) : outcome;
}
