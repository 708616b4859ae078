// Pure rules for proposing, approving, rejecting and rolling back. Each takes the state and returns what to change.
import { invalidInput, RhoError } from "../../base/errors.ts";
import { listSome } from "../../base/text.ts";
import { NEW, PROVEN } from "./health.ts";
import {
  type ApprovedBuild,
  type BuildRef,
  EMPTY_SLOT,
  findProposal,
  getSlot,
  type Hold,
  type Placement,
  type Proposal,
  type ProposedChange,
  type Slot,
  type State,
  type Step,
} from "./state.ts";

const MAX_HOLDS = 50;
/** A revert goes back through this many builds at most. */
const MAX_EARLIER = 20;

const getSourceHash = (build: BuildRef | undefined): string | null => build?.sourceHash ?? null;
const without = (holds: Hold[], source: string | null): Hold[] => holds.filter((hold) => hold.sourceHash !== source);
export const withHold = (holds: Hold[], hold: Hold): Hold[] =>
  [...without(holds, hold.sourceHash), hold].slice(-MAX_HOLDS);

export const findHold = (slot: Slot, source: string | null): Hold | undefined =>
  slot.holds.find(({ sourceHash }) => sourceHash === source);

/** Whether approving this source would change anything. After a revert, approving the active one clears `lostGates`. */
export const differs = (slot: Slot, source: string | null): boolean =>
  source !== getSourceHash(slot.build) || slot.lostGates.length > 0;

/** Drops the slot's proposed change if it would no longer change anything, or if its source is now held. */
export function dropStaleProposal(slot: Slot): Slot {
  const source = getSourceHash(slot.proposed?.build);
  return slot.proposed && differs(slot, source) && !findHold(slot, source) ? slot : { ...slot, proposed: undefined };
}

/** The tools that the plugin gates today, or did before a revert, and that this build doesn't. */
export const gatesLostBy = (slot: Slot, build: BuildRef | undefined): string[] =>
  [...(slot.build?.gated ?? []), ...slot.lostGates].filter((tool) => !build?.gated.includes(tool));

/** Whether this source is the one that waits for approval. Null asks the same of the plugin's removal. */
export const isProposed = ({ proposed }: Slot, source: string | null): boolean =>
  proposed !== undefined && getSourceHash(proposed.build) === source;

/** The builds that a revert could bring back once this slot's build is replaced. */
function listFallbacks({ build, origin, health, earlier, holds }: Slot): ApprovedBuild[] {
  const wasReverted = holds.some(({ sourceHash, why }) => sourceHash === build?.sourceHash && why === "reverted");
  return build && !wasReverted ? [...earlier, { build, origin, health }] : earlier;
}

export function describeChange(plugin: string, from: BuildRef | undefined, to: BuildRef | undefined): string {
  if (!to) return `${plugin} removed`;
  return from ? `${plugin} ${from.version} → ${to.version}` : `${plugin} ${to.version} added`;
}

export const listBriefly = (phrases: string[]): string => listSome(phrases, phrases.length > 6 ? 5 : 6);

export const updateSlot = (state: State, plugin: string, changes: Partial<Slot>): Step => ({
  slots: new Map([[plugin, { ...getSlot(state, plugin), ...changes }]]),
});

/**
 * Replaces the proposal. `wanted` has the change that the folder asks for in each plugin, and `present` names every
 * plugin in the folder. A source that has become active or held since the folder was read is left out, unless `retry`
 * is set.
 */
export function propose(state: State, wanted: Map<string, ProposedChange>, present: Set<string>, retry: boolean): Step {
  const slots = new Map<string, Slot>();
  for (const plugin of new Set([...state.slots.keys(), ...wanted.keys()])) {
    const slot = getSlot(state, plugin);
    const proposed = wanted.get(plugin);
    const liftsAbsence = findHold(slot, null) !== undefined && present.has(plugin);
    if (!proposed && !slot.proposed && !liftsAbsence) continue;
    const next = { ...slot, holds: liftsAbsence ? without(slot.holds, null) : slot.holds, proposed };
    const isStanding = slot.proposed !== undefined && slot.proposed.build?.id === proposed?.build?.id;
    slots.set(plugin, retry || isStanding ? next : dropStaleProposal(next));
  }
  return { slots };
}

/** Returns the proposal. Throws if there is none, or if it doesn't have the given digest. */
export function requireProposal(state: State, digest?: string): Proposal {
  const proposal = findProposal(state);
  if (!proposal) {
    throw new RhoError("no_proposal", {
      problem: "No proposal is waiting.",
      remedy: "`rho propose` makes one from what changed in the plugins folder.",
    });
  }
  if (digest === undefined || digest === proposal.digest) return proposal;
  throw new RhoError("stale", {
    problem: "That is not the digest of the proposal that is waiting, so nothing was changed.",
    remedy: "Run `rho review` to see the proposal as it is now, with its whole digest.",
  });
}

/** Picks the changes that `only` names, or all of them. Throws if it names none, or one that isn't waiting. */
export function chooseChanges<T extends { plugin: string }>(changes: T[], only: string[] | undefined): T[] {
  const proposed = new Set(changes.map(({ plugin }) => plugin));
  const chosen = only ? new Set(only) : proposed;
  const [stray] = chosen.difference(proposed);
  if (stray === undefined && chosen.size > 0) return changes.filter(({ plugin }) => chosen.has(plugin));
  const problem = stray === undefined ? "No plugin was named." : `The proposal doesn't change "${stray}".`;
  throw invalidInput(problem, `Name one of: ${listBriefly([...proposed])}.`);
}

export function approve(
  state: State,
  { digest, only, by, place }: { digest: string; only?: string[]; by: string; place?: string },
): Step {
  const { generation, changes } = requireProposal(state, digest);
  const slots = new Map<string, Slot>();
  const phrases: string[] = [];
  for (const { plugin, build } of chooseChanges(changes, only)) {
    const slot = getSlot(state, plugin);
    const fallbacks = build ? listFallbacks(slot).filter((entry) => entry.build.sourceHash !== build.sourceHash) : [];
    const earlier = fallbacks.slice(-MAX_EARLIER);
    const holds = without(slot.holds, getSourceHash(build));
    slots.set(plugin, { ...EMPTY_SLOT, build, origin: generation, earlier, holds, disabled: slot.disabled });
    phrases.push(describeChange(plugin, slot.build, build));
  }
  const reason = `approved by ${by === "person" ? "a person" : by}${place ? ` in ${place}` : ""}: ${listBriefly(phrases)}`;
  return { slots, cause: { kind: "approval", by, reason } };
}

export interface Rejection {
  digest?: string;
  /** Rejects only these plugins, and leaves the rest waiting. */
  only?: string[];
  reason?: string;
}

export function reject(state: State, { digest, only, reason }: Rejection): Step {
  const entries = chooseChanges(requireProposal(state, digest).changes, only).map(
    ({ plugin, build }): [string, Slot] => {
      const slot = getSlot(state, plugin);
      const sourceHash = getSourceHash(build);
      // `rho propose --retry` can propose the active source. Rejecting that must not hold the source that is running.
      const holds =
        build && sourceHash === getSourceHash(slot.build) && slot.lostGates.length === 0
          ? slot.holds
          : withHold(slot.holds, { sourceHash, why: "rejected", reason });
      return [plugin, { ...slot, holds, proposed: undefined }];
    },
  );
  return { slots: new Map(entries) };
}

export function requireGeneration({ generation: newest }: State, generation: number): void {
  if (Number.isInteger(generation) && generation >= 0 && generation <= newest) return;
  const remedy = `Name one from 0 to ${newest}: \`rho generations\` lists them.`;
  throw invalidInput(`There is no generation ${generation}.`, remedy);
}

/** What the generation of that number held. A plugin that it never held may be left out. */
export type History = (generation: number) => ReadonlyMap<string, Placement>;

function rollBackSlot(slot: Slot, target: Placement): Slot {
  const stack = listFallbacks(slot);
  // Builds approved after the target are held, so they aren't proposed again. A revert can still use earlier ones.
  const undone = stack.filter(({ origin }) => origin > target.origin).map(({ build }) => build.sourceHash);
  const holds = (slot.build ? undone : [null]).reduce(
    (all, sourceHash) => withHold(all, { sourceHash, why: "rolled back" }),
    slot.holds,
  );
  const { build, origin } = target;
  return dropStaleProposal({
    ...EMPTY_SLOT,
    build,
    origin,
    health: stack.find((entry) => entry.build.id === build?.id)?.health ?? NEW,
    earlier: build ? stack.filter((entry) => entry.origin < origin && entry.build.id !== build.id) : [],
    holds: without(holds, getSourceHash(build)),
    proposed: slot.proposed,
    disabled: slot.disabled,
  });
}

/**
 * Makes a generation that holds what `to` held. Without `to`, it undoes the latest approval still in effect.
 * With `only`, every other plugin stays as it is.
 */
export function rollback(state: State, to: number | undefined, history: History, only?: string[]): Step {
  const stray = only?.find((plugin) => !state.slots.has(plugin));
  if (stray !== undefined) throw unknownPlugin(stray);
  const isChosen = (plugin: string): boolean => only?.includes(plugin) ?? true;
  if (to !== undefined) requireGeneration(state, to);
  const latest = state.slots
    .entries()
    .reduce((highest, [plugin, { origin }]) => (isChosen(plugin) ? Math.max(highest, origin) : highest), 0);
  const held = history(to ?? Math.max(0, latest - 1));
  const slots = new Map<string, Slot>();
  const phrases: string[] = [];
  for (const plugin of [...new Set([...state.slots.keys(), ...held.keys()])].filter(isChosen).sort()) {
    const slot = getSlot(state, plugin);
    const target = held.get(plugin) ?? { origin: 0 };
    if (to === undefined ? latest === 0 || slot.origin !== latest : target.build?.id === slot.build?.id) continue;
    slots.set(plugin, rollBackSlot(slot, target));
    phrases.push(describeChange(plugin, slot.build, target.build));
  }
  if (to === undefined && slots.size === 0) {
    throw new RhoError("nothing_to_undo", {
      problem: "No approval is in effect, so there is nothing to roll back.",
      remedy: "`rho generations` lists what you can go back to by number.",
    });
  }
  const aim = to === undefined ? `rolled back the approval of generation ${latest}` : `rolled back to generation ${to}`;
  const reason = `${aim}${only ? `, for ${listBriefly(only)} alone` : ""}: ${listBriefly(phrases) || "no change of builds"}`;
  return { slots, cause: { kind: "rollback", by: "person", reason } };
}

/** Restoring a plugin's storage ends a pause that was caused by storage which it couldn't read. */
export const withStorageRestored = (slot: Slot): Slot => ({
  ...slot,
  suspended: slot.suspended?.cause === "storage" ? undefined : slot.suspended,
  isStorageSettled: true,
});

export const whyDisabled = (plugin: string): string =>
  `A person disabled it. \`rho enable ${plugin}\` turns it on again.`;

/** Enabling also ends a pause of any other kind, and starts the count of crashes again. */
export function setEnabled(state: State, plugin: string, enabled: boolean): Step {
  const slot = getSlot(state, plugin);
  const { build, health } = slot;
  if (!build && !slot.disabled) throw unknownPlugin(plugin);
  if (!enabled) return updateSlot(state, plugin, { disabled: true });
  return updateSlot(state, plugin, {
    disabled: undefined,
    suspended: undefined,
    isStorageSettled: slot.suspended?.cause === "storage" || slot.isStorageSettled,
    holds: build ? without(slot.holds, build.sourceHash) : slot.holds,
    health: health.state === "proven" ? PROVEN : { state: "probation", successes: health.successes, crashes: 0 },
  });
}

/** Swaps in a build that a newer rho made of the same source. It keeps its health and its approval. */
export function rebuilt(state: State, plugin: string, build: BuildRef): Step {
  const reason = `rebuilt for this version of rho, from the same source: ${plugin} ${build.version}`;
  return {
    ...updateSlot(state, plugin, { build, suspended: undefined }),
    cause: { kind: "rebuild", by: "rho", reason },
  };
}

export const liftHold = (state: State, plugin: string, sourceHash: string): Step =>
  updateSlot(state, plugin, { holds: without(getSlot(state, plugin).holds, sourceHash) });

export const unknownPlugin = (plugin: string): RhoError =>
  new RhoError("unknown_plugin", {
    problem: `No plugin named "${plugin}" is active.`,
    remedy: "`rho status` lists those that are.",
  });
