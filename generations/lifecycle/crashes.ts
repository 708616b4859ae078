// Pure rules for what the end of a call does to its plugin: count it, pause the plugin, or revert it.
import { afterCall, CRASHES_TO_REVERT, type Verdict } from "./health.ts";
import { type BuildRef, EMPTY_SLOT, getSlot, type Hold, type Slot, type State, type Step } from "./state.ts";
import { dropStaleProposal, listBriefly, updateSlot, withHold } from "./transitions.ts";

/** What replaying a crash showed. */
export interface Evidence {
  /** The id of an earlier build that crashes on the same call. */
  sharedWith?: string;
  /** Set if a build that was brought back crashes on today's storage, but not on the copy from this generation. */
  readsStorageOf?: number;
}

export interface CallEnd extends Evidence {
  plugin: string;
  buildId: string;
  verdict: Verdict;
  now: number;
  /** For a crash, what went wrong. */
  message?: string;
}

/** Describes the permissions that `to` has and `from` lacks. */
export type ListRegainedPermissions = (from: BuildRef, to: BuildRef) => string[];

/** Whether a call affects the plugin's health. It doesn't if its build was replaced or paused while it ran. */
export const isJudged = (slot: Slot, buildId: string): boolean =>
  slot.build?.id === buildId && !slot.suspended && !slot.disabled;

const cannotReadStorage = (plugin: string, { version }: BuildRef, generation: number): string =>
  `${version} can't read the storage that another version left. ` +
  `\`rho rollback ${generation} --storage --only ${plugin}\` puts back the copy that was saved when ${version} was ` +
  "replaced, and saves a copy of today's. Or approve a version that reads it.";

export function judge(state: State, ended: CallEnd, regained: ListRegainedPermissions): Step | undefined {
  const { plugin, buildId, verdict, now, message, sharedWith, readsStorageOf } = ended;
  const slot = getSlot(state, plugin);
  const { build } = slot;
  if (!build || !isJudged(slot, buildId)) return undefined;
  if (readsStorageOf !== undefined && !slot.isStorageSettled) {
    const reason = cannotReadStorage(plugin, build, readsStorageOf);
    return updateSlot(state, plugin, { suspended: { cause: "storage", reason, savedCopy: readsStorageOf } });
  }
  const fallback = slot.earlier.at(-1);
  const prospect = !fallback ? "none" : fallback.build.id === sharedWith ? "crashes too" : "maybe better";
  const health = afterCall(slot.health, verdict, now, prospect);
  if (health === slot.health) return undefined;
  if (health !== "reverted") return updateSlot(state, plugin, { health });
  if (!fallback) throw new Error(`${plugin} has no build to revert to.`);

  const fault = verdict === "load" ? "failed to load" : "crashed three times";
  const holds = withHold(slot.holds, { sourceHash: build.sourceHash, why: "reverted", reason: message });
  const back = regained(build, fallback.build);
  if (back.length > 0) {
    const reason =
      `${build.version} ${fault}, and going back to ${fallback.build.version} would let it ${listBriefly(back)} again. ` +
      "Approve a fixed version, or run `rho rollback`.";
    return updateSlot(state, plugin, dropStaleProposal({ ...slot, holds, suspended: { cause: "crashes", reason } }));
  }
  const lostGates = [...new Set([...slot.lostGates, ...build.gated])].filter(
    (tool) => !fallback.build.gated.includes(tool),
  );
  const { proposed } = slot;
  const next = { ...EMPTY_SLOT, ...fallback, earlier: slot.earlier.slice(0, -1), holds, lostGates, proposed };
  const reason = `reverted: ${plugin} ${build.version} ${fault}; ${fallback.build.version} is back`;
  return { slots: new Map([[plugin, dropStaleProposal(next)]]), cause: { kind: "revert", by: "rho", reason } };
}

/** Why a build that has crashed three times on probation is still the active one. */
export function whyKept({ health, earlier }: Slot): string | undefined {
  if (health.state !== "probation" || health.crashes < CRASHES_TO_REVERT) return undefined;
  const fallback = earlier.at(-1);
  if (!fallback) return "It was not reverted, because it has no earlier build to go back to.";
  const calls = health.shared === health.crashes ? "the same calls" : `${health.shared} of the same calls`;
  return `It was not reverted, because ${fallback.build.version} crashes on ${calls}.`;
}

/** Removes the crash messages that are stored with reverted sources, since a message may quote a call's input. */
export function forgetCrashMessages(state: State, plugin: string | undefined): Step {
  const quotesCrash = ({ why, reason }: Hold): boolean => why === "reverted" && reason !== undefined;
  const slots = new Map<string, Slot>();
  for (const [name, slot] of state.slots) {
    if ((plugin ?? name) !== name || !slot.holds.some(quotesCrash)) continue;
    const holds = slot.holds.map((hold) => (quotesCrash(hold) ? { ...hold, reason: undefined } : hold));
    slots.set(name, { ...slot, holds });
  }
  return { slots };
}
