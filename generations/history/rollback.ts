import { RhoError } from "../../base/errors.ts";
import type { Dependencies } from "../dependencies.ts";
import { withChanges } from "../lifecycle/conflicts.ts";
import { type BuildRef, getSlot, type Placement, type Slot, type Step } from "../lifecycle/state.ts";
import {
  rollback as decide,
  findHold,
  gatesLostBy,
  listBriefly,
  withStorageRestored,
} from "../lifecycle/transitions.ts";
import { describeGrant, diffGrants } from "../review/grants.ts";
import { markRisks, type RiskMarks } from "../review/risks.ts";
import { storageScope } from "../run/live-storage.ts";
import { COPIES_KEPT } from "../store/copies.ts";
import type { Head } from "../store/head.ts";
import type { Store } from "../store/store.ts";

export interface RollbackOptions {
  /** The generation to return to. By default, the latest approval that is still in effect is undone. */
  generation?: number;
  /** Also restores each changed plugin's storage, from the copy that was made when its build was replaced. */
  storage?: boolean;
  /** Rolls back only these plugins. */
  only?: string[];
  /** The generation that was active when the person saw the plan. If another is active now, the rollback fails. */
  from?: number;
}

export interface RollbackPlan {
  from: number;
  reason: string;
  /** The marks of risk are about `permissionsRegained`. */
  changes: (RiskMarks & {
    plugin: string;
    from: string | null;
    to: string | null;
    permissionsRegained: string[];
    /** Set if the version that comes back was taken out for crashing. `error` is that of its last crash, if kept. */
    crashed?: { error?: string };
    gatesLost: string[];
    staysDisabled?: true;
  })[];
  /** The plugins whose storage is restored. */
  storage: string[];
}

/** Plans the rollback. `copies` maps each plugin whose storage is restored to the generation of the copy to use. */
function prepare(store: Store, head: Head, options: RollbackOptions): { step: Step; copies: Map<string, number> } {
  if (options.from !== undefined && options.from !== head.generation) {
    const problem = `Generation ${head.generation} became active meanwhile, so nothing was changed.`;
    throw new RhoError("stale", { problem, remedy: "Run `rho rollback` again." });
  }
  let target = 0;
  const history = (generation: number): Map<string, Placement> => {
    target = generation;
    return store.history.heldBy(generation);
  };
  const step = decide(head, options.generation, history, options.only);
  // A plugin whose stored state is damaged is written again too, which repairs it.
  for (const plugin of head.damaged) if (!step.slots.has(plugin)) step.slots.set(plugin, getSlot(head, plugin));
  for (const [plugin, { build }] of step.slots) {
    if (build && !store.builds.has(build.id)) {
      throw new RhoError("pruned", {
        problem: `The build of ${plugin} ${build.version} that generation ${target} held has been pruned.`,
        remedy: "Name a later generation, or put that source in the plugins folder and propose it.",
      });
    }
  }
  const copies = new Map<string, number>();
  // A revert may already have restored a build but not its storage, so unchanged plugins are considered too.
  const held =
    options.generation === undefined ? [] : [...store.history.heldBy(target)].filter(([, { build }]) => build);
  for (const plugin of options.storage ? new Set([...step.slots.keys(), ...held.map(([name]) => name)]) : []) {
    // A rebuild for another version of rho keeps the source, so it doesn't count as replacing the build.
    const replacedAt = store.history.changesTo(plugin, target).findLast(({ kind }) => kind !== "rebuild")?.generation;
    if (replacedAt === undefined || options.only?.includes(plugin) === false) continue;
    if (!store.copies.has(plugin, replacedAt)) {
      const problem = `There is no copy of the storage of ${plugin} from generation ${target}: the last ${COPIES_KEPT} are kept.`;
      throw new RhoError("pruned", { problem, remedy: "Roll back without --storage, or name a later generation." });
    }
    copies.set(plugin, replacedAt);
  }
  return { step, copies };
}

/** Finds out whether rho took this source out for crashing. A rollback lifts the hold, so the history is read too. */
function findCrashing(store: Store, plugin: string, slot: Slot, build: BuildRef): { error?: string } | undefined {
  const hold = findHold(slot, build.sourceHash);
  if (hold?.why === "reverted") return { error: hold.reason };
  const newestFirst = store.history.changesTo(plugin);
  const wasReverted = newestFirst.some(
    ({ kind }, index) => kind === "revert" && newestFirst[index + 1]?.sourceHash === build.sourceHash,
  );
  return wasReverted ? {} : undefined;
}

export function planRollback(
  { store, manager, folder }: Dependencies<"store" | "manager" | "folder">,
  options: RollbackOptions,
): RollbackPlan {
  const current = manager.active();
  const { head } = current;
  const { step, copies } = prepare(store, head, options);
  const active = current.allDeclarations();
  const targets = new Map(
    [...step.slots].map(([plugin, { build }]) => [plugin, store.builds.find(build?.id)?.declaration]),
  );
  const after = withChanges(active, targets);
  const changes = [...step.slots].map(([plugin, { build }]) => {
    const slot = getSlot(head, plugin);
    const { added, all } = diffGrants(plugin, active, after);
    const crashed = build && findCrashing(store, plugin, slot, build);
    return {
      plugin,
      from: slot.build?.version ?? null,
      to: build?.version ?? null,
      permissionsRegained: [...new Set(added.map(describeGrant))],
      ...markRisks({ added, all: added.length > 0 ? all : [] }, folder.root),
      ...(crashed && { crashed }),
      gatesLost: gatesLostBy(slot, build),
      ...(build && slot.disabled && { staysDisabled: slot.disabled }),
    };
  });
  return { from: head.generation, reason: step.cause?.reason ?? "", changes, storage: [...copies.keys()] };
}

export async function rollback(
  { store, manager, callLocks, events }: Dependencies<"store" | "manager" | "callLocks" | "events">,
  options: RollbackOptions,
): Promise<void> {
  const { head } = store;
  const { copies } = prepare(store, head, options);
  for (const plugin of copies.keys()) await callLocks.waitUntilUnused(storageScope(plugin));
  const pinned = copies.size > 0 ? { ...options, from: head.generation } : options;
  const decideOn = (now: Head): Step => {
    const { step } = prepare(store, now, pinned);
    for (const plugin of copies.keys())
      step.slots.set(plugin, withStorageRestored(step.slots.get(plugin) ?? getSlot(now, plugin)));
    if (step.cause && copies.size > 0)
      step.cause.reason += `; the storage of ${listBriefly([...copies.keys()])} was put back`;
    return step;
  };
  await manager.commit(decideOn, {
    // This runs after the step has copied the current storage, so that the restore can itself be undone.
    alongside: () => {
      const made = head.generation + 1;
      for (const [plugin, generation] of copies) {
        if (!store.copies.has(plugin, made)) store.place(plugin, made, getSlot(head, plugin));
        store.copies.restore(plugin, generation);
        store.copies.dropOld(plugin);
      }
    },
  });
  for (const plugin of copies.keys()) {
    if (getSlot(head, plugin).suspended?.cause === "storage" && !manager.active().stopped(plugin))
      events.emit("plugin.resumed", { plugin });
  }
}
