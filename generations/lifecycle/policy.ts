// The policies by which a person lets rho approve changes without asking.
import { invalidInput } from "../../base/errors.ts";

export const POLICIES = ["ask", "same-permissions", "all"] as const;
export type Policy = (typeof POLICIES)[number];

export function parsePolicy(given: unknown): Policy {
  const policy = POLICIES.find((name) => name === given);
  if (policy) return policy;
  throw invalidInput(`${JSON.stringify(given)} is not a policy.`, `Use one of: ${POLICIES.join(", ")}.`);
}

export interface ChangeFacts {
  /** Whether the change replaces one build of an active plugin with another. */
  isUpgrade: boolean;
  addsPermission: boolean;
  /** Whether the old build or the new has a gate, or a revert has removed one of the plugin's gates. */
  touchesGate: boolean;
  /** Whether the plugin is disabled, or paused until a person acts. */
  isSuspended: boolean;
  /** Whether every tool has replayed calls, and none is `different` or `unknown`. */
  isProvenHarmless: boolean;
  /** What its replay lacks or found, in the summary's words. */
  doubts?: string;
}

/** Says why the policy leaves a change to a person, in a phrase for each reason. With none, it approves. */
export function listObjections(policy: Exclude<Policy, "ask">, facts: ChangeFacts): string[] {
  if (policy === "all") return [];
  if (!facts.isUpgrade) return ["it is not a new version of an active plugin"];
  return [
    facts.addsPermission && "it adds a permission",
    facts.touchesGate && "it has or had a gate",
    facts.isSuspended && "it is paused or disabled",
    !facts.isProvenHarmless && `its replay doesn't clear it${facts.doubts ? ` (${facts.doubts})` : ""}`,
  ].filter((objection) => objection !== false);
}
