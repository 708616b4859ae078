import { byName } from "../sandbox/build.ts";
import { strandedOf } from "./lifecycle/conflicts.ts";
import { CRASHES_TO_PAUSE, isWaiting } from "./lifecycle/health.ts";
import { type Slot, slotOf } from "./lifecycle/state.ts";
import type { Builds, StoredBuild } from "./store/builds.ts";
import type { Head } from "./store/store.ts";

const IN_SAFE_MODE = "Safe mode is on, so no plugin runs.";

const runsAlike = (a: Slot, b: Slot | undefined): boolean =>
  a === b ||
  (a.build?.id === b?.build?.id &&
    a.origin === b?.origin &&
    a.suspended === b.suspended &&
    String(a.lostGates) === String(b.lostGates));

/** Whether the same builds run, for the same reasons. Most revisions only count a call, or change the proposal. */
function headsRunAlike(a: Head, b: Head): boolean {
  if (a.safeMode !== b.safeMode || a.slots.size !== b.slots.size || a.damaged.size > 0) return false;
  for (const [plugin, slot] of a.slots) if (!runsAlike(slot, b.slots.get(plugin))) return false;
  return true;
}

/** What one revision of the state means: which builds are loaded, and which of them may run. */
export class ActiveGeneration {
  readonly head: Head;
  /** Why safe mode is on, if it is. */
  readonly safeMode: string | undefined;
  /** By plugin, oldest approval first. Safe mode reads none. It is the same map for as long as the same builds run. */
  readonly builds: Map<string, StoredBuild>;
  /** The plugins that the generation holds and that can't be read. */
  readonly unreadable: string[];
  readonly #stranded: Map<string, string>;

  constructor(head: Head, stored: Builds, forcedSafe: boolean, before?: ActiveGeneration) {
    this.head = head;
    this.unreadable = [...head.damaged];
    if (before && !before.safeMode && headsRunAlike(head, before.head)) {
      this.builds = before.builds;
      this.#stranded = before.#stranded;
      return;
    }
    this.builds = new Map();
    const asked = head.safeMode ?? (forcedSafe ? "rho was started with --safe." : undefined);
    const slots = asked ? [] : [...head.slots].sort(([a, x], [b, y]) => x.origin - y.origin || byName(a, b));
    for (const [plugin, { build: ref }] of slots) {
      if (!ref) continue;
      const known = before?.builds.get(plugin);
      const build = known?.id === ref.id ? known : stored.find(ref.id);
      if (build) this.builds.set(plugin, build);
      else this.unreadable.push(plugin);
    }
    this.safeMode = asked ?? (this.unreadable.length > 0 ? cannotRead(head.generation, this.unreadable) : undefined);
    if (this.safeMode) this.builds.clear();
    const declarations = new Map([...this.builds].map(([plugin, { declaration }]) => [plugin, declaration]));
    this.#stranded = strandedOf(
      declarations,
      new Set(slots.flatMap(([plugin, slot]) => (slot.suspended ? [plugin] : []))),
    );
  }

  /** Why the plugin won't run until something is done, if that is so. */
  stopped(plugin: string): string | undefined {
    return this.safeMode ? IN_SAFE_MODE : (slotOf(this.head, plugin).suspended ?? this.#stranded.get(plugin));
  }

  /** The same, or why it is waiting out a row of crashes. */
  paused(plugin: string, now: number): string | undefined {
    const { health } = slotOf(this.head, plugin);
    if (health.state !== "proven" || !isWaiting(health, now)) return this.stopped(plugin);
    const minutes = Math.ceil(((health.retryAt ?? now) - now) / 60_000);
    const row = `It crashed ${Math.max(health.crashes, CRASHES_TO_PAUSE)} times in a row`;
    return this.stopped(plugin) ?? `${row}, and is tried again in ${minutes} minute${minutes === 1 ? "" : "s"}.`;
  }
}

export const cannotRead = (generation: number, plugins: string[]): string =>
  `Generation ${generation} can't be read: what is stored of ${plugins.join(", ")} is damaged. ` +
  "Run `rho rollback`, or build it again with `rho propose --retry` and approve that. Then run `rho safe-mode off`.";
