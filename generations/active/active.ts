import { byName, count } from "../../base/text.ts";
import type { Declaration } from "../../sandbox/build.ts";
import { findStranded } from "../lifecycle/conflicts.ts";
import { crashesInARow, isWaiting } from "../lifecycle/health.ts";
import { getSlot, type Slot } from "../lifecycle/state.ts";
import { whyDisabled } from "../lifecycle/transitions.ts";
import type { Builds, StoredBuild } from "../store/builds.ts";
import type { Head } from "../store/head.ts";

const IN_SAFE_MODE = "Safe mode is on, so no plugin runs.";

const slotsRunTheSame = (a: Slot, b: Slot | undefined): boolean =>
  a === b ||
  (a.build?.id === b?.build?.id &&
    a.origin === b?.origin &&
    a.suspended?.reason === b.suspended?.reason &&
    a.disabled === b.disabled &&
    String(a.lostGates) === String(b.lostGates));

/** Whether two states run and pause the same builds. Most changes of state only count a call, or edit the proposal. */
function headsRunTheSame(a: Head, b: Head): boolean {
  if (a.safeMode !== b.safeMode || a.slots.size !== b.slots.size || a.damaged.size > 0) return false;
  for (const [plugin, slot] of a.slots) if (!slotsRunTheSame(slot, b.slots.get(plugin))) return false;
  return true;
}

/** The id of each plugin's build, oldest approval first. */
const listBuildIds = ({ slots }: Head): { plugin: string; id: string }[] =>
  [...slots]
    .flatMap(([plugin, { build, origin }]) => (build ? { plugin, id: build.id, origin } : []))
    .sort((a, b) => a.origin - b.origin || byName(a.plugin, b.plugin));

/** The active generation at one revision of the store: which builds are loaded, and which of them may run. */
export class ActiveGeneration {
  readonly head: Head;
  /** Why safe mode is on, if it is. */
  readonly safeMode: string | undefined;
  /** The builds by plugin, oldest approval first. Empty in safe mode. The same map means that nothing changed. */
  readonly builds: Map<string, StoredBuild>;
  readonly declarations: ReadonlyMap<string, Declaration>;
  /** The plugins whose stored build or slot is damaged. */
  readonly unreadable: string[];
  readonly #stranded: Map<string, string>;
  readonly #stored: Builds;

  constructor(head: Head, stored: Builds, forcedSafe: boolean, before?: ActiveGeneration) {
    this.head = head;
    this.#stored = stored;
    this.unreadable = [...head.damaged];
    if (before && !before.safeMode && headsRunTheSame(head, before.head)) {
      this.builds = before.builds;
      this.declarations = before.declarations;
      this.#stranded = before.#stranded;
      return;
    }
    const asked = head.safeMode ?? (forcedSafe ? "rho was started with --safe." : undefined);
    const held = asked ? [] : listBuildIds(head);
    const known = new Map(before?.builds.values().map((build) => [build.id, build]));
    const read = stored.findAll(held.flatMap(({ id }) => (known.has(id) ? [] : id)));
    this.builds = new Map();
    const suspended = new Set<string>();
    for (const { plugin, id } of held) {
      const [build, slot] = [known.get(id) ?? read.get(id), getSlot(head, plugin)];
      if (build) this.builds.set(plugin, build);
      else this.unreadable.push(plugin);
      if (slot.suspended || slot.disabled) suspended.add(plugin);
    }
    this.safeMode = asked ?? (this.unreadable.length > 0 ? cannotRead(head.generation, this.unreadable) : undefined);
    if (this.safeMode) this.builds.clear();
    const declarations = new Map<string, Declaration>();
    this.builds.forEach(({ declaration }, plugin) => void declarations.set(plugin, declaration));
    this.declarations = declarations;
    this.#stranded = findStranded(declarations, suspended);
  }

  /** Unlike `builds`, this also works in safe mode. Returns `undefined` for a damaged build. */
  findBuild(plugin: string): StoredBuild | undefined {
    return this.builds.get(plugin) ?? this.#stored.find(this.head.slots.get(plugin)?.build?.id);
  }

  /** Unlike `declarations`, this also works in safe mode. Damaged builds are left out. */
  allDeclarations(): ReadonlyMap<string, Declaration> {
    if (!this.safeMode) return this.declarations;
    const builds = this.#stored.findAll([...this.head.slots.values()].flatMap(({ build }) => build?.id ?? []));
    return new Map(builds.values().map(({ declaration }) => [declaration.name, declaration]));
  }

  /** Why the plugin won't run until someone acts, or `undefined` if nothing stops it. */
  stopped(plugin: string): string | undefined {
    if (this.safeMode) return IN_SAFE_MODE;
    const { disabled, suspended } = getSlot(this.head, plugin);
    return disabled ? whyDisabled(plugin) : (suspended?.reason ?? this.#stranded.get(plugin));
  }

  /** Like `stopped`, but also reports the temporary pause that follows several crashes in a row. */
  paused(plugin: string, now: number): string | undefined {
    const { health } = getSlot(this.head, plugin);
    if (!isWaiting(health, now)) return this.stopped(plugin);
    const minutes = Math.ceil(((health.retryAt ?? now) - now) / 60_000);
    const row = `It crashed ${crashesInARow(health)} times in a row`;
    return this.stopped(plugin) ?? `${row}, and is tried again in ${count(minutes, "minute")}.`;
  }
}

export const cannotRead = (generation: number, plugins: string[]): string =>
  `Generation ${generation} can't be read: what is stored of ${plugins.join(", ")} is damaged. ` +
  "Run `rho rollback`, or build it again with `rho propose --retry` and approve that. Then run `rho safe-mode off`.";
