// Chooses the changes of a proposal that a standing policy approves without asking a person.
import type { ActiveGeneration } from "../active/active.ts";
import { findConflicts, withChanges } from "../lifecycle/conflicts.ts";
import { type Policy, passes } from "../lifecycle/policy.ts";
import { findProposal, getSlot } from "../lifecycle/state.ts";
import { isProvenHarmless, type ReplayReport } from "../replay/report.ts";
import { diffGrants } from "../review/grants.ts";
import type { Builds } from "../store/builds.ts";

/** Throws `corrupt` if a proposed build is damaged. */
export function chooseByPolicy(
  policy: Policy,
  active: ActiveGeneration,
  builds: Builds,
  reports: ReadonlyMap<string, ReplayReport>,
): { digest: string; only: string[] } | undefined {
  const proposal = findProposal(active.head);
  if (!proposal) return undefined;
  const current = active.allDeclarations();
  const proposed = new Map(
    proposal.changes.map(({ plugin, build }) => [plugin, build && builds.get(build.id).declaration]),
  );
  const after = withChanges(current, proposed);
  const passing = new Map(proposed);
  for (const [plugin, to] of proposed) {
    const [slot, from, report] = [getSlot(active.head, plugin), current.get(plugin), reports.get(plugin)];
    const facts = {
      isUpgrade: from !== undefined && to !== undefined,
      addsPermission: diffGrants(plugin, current, after).added.length > 0,
      touchesGate: [from?.gates, to?.gates, slot.lostGates].some((gates) => gates?.length),
      isSuspended: slot.suspended !== undefined || slot.disabled === true,
      isProvenHarmless: report !== undefined && isProvenHarmless(report),
    };
    if (!passes(policy, facts)) passing.delete(plugin);
  }
  for (const { plugin } of findConflicts(current, passing, new Set())) passing.delete(plugin);
  return passing.size > 0 ? { digest: proposal.digest, only: [...passing.keys()] } : undefined;
}
