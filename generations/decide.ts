import { RhoError } from "../base/errors.ts";
import type { Declaration } from "../sandbox/build.ts";
import { ActiveGeneration, cannotRead } from "./active.ts";
import type { Keeper } from "./keeper.ts";
import { conflictsOf } from "./lifecycle/conflicts.ts";
import { type Policy, passes } from "./lifecycle/policy.ts";
import { type Proposal, proposalOf, slotOf } from "./lifecycle/state.ts";
import * as rules from "./lifecycle/transitions.ts";
import { isPluginOwner } from "./register.ts";
import { type ReplayReport, replaysSame } from "./replay/replay.ts";
import { withCurrentReplays } from "./replay/waiting.ts";
import { permissionChanges, providersOf, withChanges } from "./review/permissions.ts";
import type { Head } from "./store/store.ts";

// What a person decides, or a policy that a person set. No tool reaches anything in this file but `approveByPolicy`,
// and that only with the policy that was already in force.

/** It is kept with each rejected plugin, and read into the agent's context. */
const MAX_REASON_CHARS = 8192;

export const builtInTools = ({ ctx }: Keeper): Set<string> =>
  new Set(ctx.tools().flatMap(({ name, owner }) => (isPluginOwner(owner) ? [] : [name])));

/** Throws `corrupt` if a proposed build is damaged. */
const declarationsOf = (keeper: Keeper, changes: Proposal["changes"]): Map<string, Declaration | undefined> =>
  new Map(changes.map(({ plugin, build }) => [plugin, build && keeper.store.builds.get(build.id).declaration]));

export async function approve(
  keeper: Keeper,
  choice: { digest: string; only?: string[]; place?: string },
  by = "person",
): Promise<number> {
  let generation = 0;
  await keeper.commit(
    (head) => {
      const step = rules.approve(head, { ...choice, by });
      const taken = rules.requireProposal(head).changes.filter(({ plugin }) => step.slots.has(plugin));
      for (const { build } of taken) if (build) keeper.store.builds.get(build.id).bundle(); // Throws if it is damaged.
      // A part of a proposal, or one that a revert has overtaken, may no longer fit.
      const [conflict] = conflictsOf(keeper.declarations(), declarationsOf(keeper, taken), new Set());
      if (conflict)
        throw new RhoError(conflict.code, { problem: `${conflict.plugin} can't be approved. ${conflict.message}` });
      generation = head.generation + 1;
      return step;
    },
    { digest: choice.digest },
  );
  return generation;
}

/** The changes of the proposal that the policy passes. */
function chooseByPolicy(
  keeper: Keeper,
  policy: Policy,
  head: Head,
  reports: ReadonlyMap<string, ReplayReport>,
): { digest: string; only: string[] } | undefined {
  const proposal = proposalOf(head);
  if (!proposal) return undefined;
  const active = keeper.declarations();
  const proposed = declarationsOf(keeper, proposal.changes);
  const providers = { before: providersOf(active), after: providersOf(withChanges(active, proposed)) };
  const passing = new Map(proposed);
  for (const { plugin } of proposal.changes) {
    const [slot, from, to] = [slotOf(head, plugin), active.get(plugin), proposed.get(plugin)];
    const report = reports.get(plugin);
    const facts = {
      isUpgrade: from !== undefined && to !== undefined,
      addsPermission: permissionChanges(from, to, providers).added.length > 0,
      touchesGate: [from?.gates, to?.gates, slot.lostGates].some((gates) => gates?.length),
      isSuspended: slot.suspended !== undefined || slot.disabled === true,
      replaysSame: report !== undefined && replaysSame(report),
    };
    if (!passes(policy, facts)) passing.delete(plugin);
  }
  for (const { plugin } of conflictsOf(active, passing, new Set())) passing.delete(plugin);
  return passing.size > 0 ? { digest: proposal.digest, only: [...passing.keys()] } : undefined;
}

/** Approves those changes of the proposal that the policy passes. The rest wait. */
export async function approveByPolicy(
  keeper: Keeper,
  policy: Policy,
): Promise<{ generation: number; plugins: string[] } | undefined> {
  if (policy === "ask") return undefined;
  const choice = await withCurrentReplays(keeper, (head, reports) => chooseByPolicy(keeper, policy, head, reports));
  if (!choice) return undefined;
  try {
    return { generation: await approve(keeper, choice, `policy ${policy}`), plugins: choice.only };
  } catch (error) {
    if (!(error instanceof RhoError && /^(stale|no_proposal)$/.test(error.code))) throw error;
    return approveByPolicy(keeper, policy); // A person or a revert came first.
  }
}

export async function reject(keeper: Keeper, choice: { digest?: string; reason?: string }): Promise<void> {
  if ((choice.reason?.length ?? 0) > MAX_REASON_CHARS) {
    const problem = `A reason may have ${MAX_REASON_CHARS} characters at most, so nothing was rejected.`;
    throw new RhoError("too_large", { problem, remedy: "Shorten it." });
  }
  let rejected: Proposal | undefined;
  await keeper.commit((head) => {
    rejected = proposalOf(head);
    return rules.reject(head, choice);
  });
  if (rejected)
    keeper.ctx.emit("proposal.rejected", {
      generation: rejected.generation,
      digest: rejected.digest,
      reason: choice.reason,
    });
}

export async function setSafeMode(keeper: Keeper, on: boolean): Promise<void> {
  const { head, builds } = keeper.store;
  if (on === (head.safeMode !== undefined)) return;
  const { unreadable } = new ActiveGeneration({ ...head, safeMode: on ? "on" : undefined }, builds, false);
  if (!on && unreadable.length > 0) throw new RhoError("corrupt", { problem: cannotRead(head.generation, unreadable) });
  await keeper.setSafeMode(on ? "A person turned it on." : undefined);
}

export async function setEnabled(keeper: Keeper, plugin: string, enabled: boolean): Promise<void> {
  await keeper.commit((head) => rules.setEnabled(head, plugin, enabled));
  if (enabled) keeper.ctx.emit("plugin.resumed", { plugin });
  else keeper.ctx.emit("plugin.paused", { plugin, reason: rules.whyDisabled(plugin) });
}

export async function setPolicy({ store, ctx }: Keeper, policy: Policy): Promise<void> {
  await store.change(() => store.db.run("UPDATE head SET policy = ?", policy));
  ctx.emit("policy.changed", { policy });
}
