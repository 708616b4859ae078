// Chooses the changes of a proposal that a standing policy approves without asking a person.
import type { ActiveGeneration } from "../active/active.ts";
import { findConflicts, withChanges } from "../lifecycle/conflicts.ts";
import { listObjections, type Policy } from "../lifecycle/policy.ts";
import { findProposal, getSlot } from "../lifecycle/state.ts";
import { isProvenHarmless, type ReplayReport } from "../replay/report.ts";
import { diffGrants } from "../review/grants.ts";
import { describeDoubts } from "../review/summary.ts";
import type { Builds } from "../store/builds.ts";

export interface PolicyChoice {
  digest: string;
  /** The plugins that it approves, which may be none. */
  only: string[];
  /** The plugins that it leaves to a person, and why. */
  notApproved: { plugin: string; reasons: string[] }[];
}

/** Throws `corrupt` if a proposed build is damaged. */
export function chooseByPolicy(
  policy: Exclude<Policy, "ask">,
  active: ActiveGeneration,
  builds: Builds,
  reports: ReadonlyMap<string, ReplayReport>,
): PolicyChoice | undefined {
  const proposal = findProposal(active.head);
  if (!proposal) return undefined;
  const current = active.allDeclarations();
  const proposed = new Map(
    proposal.changes.map(({ plugin, build }) => [plugin, build && builds.get(build.id).declaration]),
  );
  const after = withChanges(current, proposed);
  const passing = new Map(proposed);
  const notApproved: PolicyChoice["notApproved"] = [];
  const leave = (plugin: string, reasons: string[]): void => {
    if (reasons.length > 0 && passing.delete(plugin)) notApproved.push({ plugin, reasons });
  };
  for (const [plugin, to] of proposed) {
    const [slot, from, report] = [getSlot(active.head, plugin), current.get(plugin), reports.get(plugin)];
    const facts = {
      isUpgrade: from !== undefined && to !== undefined,
      addsPermission: diffGrants(plugin, current, after).added.length > 0,
      touchesGate: [from?.gates, to?.gates, slot.lostGates].some((gates) => gates?.length),
      isSuspended: slot.suspended !== undefined || slot.disabled === true,
      isProvenHarmless: report !== undefined && isProvenHarmless(report),
      doubts: report && describeDoubts(report),
    };
    leave(plugin, listObjections(policy, facts));
  }
  for (const { plugin, other = "another plugin" } of findConflicts(current, passing, new Set()))
    leave(plugin, [`it can't be approved without a change to ${other}`]);
  return { digest: proposal.digest, only: [...passing.keys()], notApproved };
}
