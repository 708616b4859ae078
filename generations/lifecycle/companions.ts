// Finds which waiting changes can only be approved together.
import { RhoError } from "../../base/errors.ts";
import { loadSemver } from "../../base/load-packages.cjs";
import { shellQuoteIfNeeded } from "../../base/text.ts";
import type { Conflict, Member } from "./conflicts.ts";
import { getSlot, type State } from "./state.ts";

type Changes = ReadonlyMap<string, Member | undefined>;

const meets = (member: Member | undefined, range: string): boolean =>
  member !== undefined && loadSemver().satisfies(member.version, range);

/**
 * Returns a function that lists the other changes that one needs, directly or not: a plugin that it requires, one that
 * requires its old version, and one that gives up a tool's name to it. A change of `undefined` is a removal.
 */
export function findCompanions(active: ReadonlyMap<string, Member>, changes: Changes): (plugin: string) => string[] {
  const needs = new Map(changes.keys().map((plugin) => [plugin, new Set<string>()]));
  const owners = new Map(
    changes.keys().flatMap((plugin) => active.get(plugin)?.tools.map(({ name }) => [name, plugin] as const) ?? []),
  );
  for (const [plugin, member] of changes) {
    for (const [other, range] of Object.entries(member?.requires ?? {}))
      if (changes.has(other) && !meets(active.get(other), range)) needs.get(plugin)?.add(other);
    for (const [other, range] of Object.entries(active.get(plugin)?.requires ?? {}))
      if (changes.has(other) && !meets(changes.get(other), range)) needs.get(other)?.add(plugin);
    for (const { name } of member?.tools ?? []) needs.get(plugin)?.add(owners.get(name) ?? plugin);
  }
  return (plugin) => {
    const reached = new Set([plugin]);
    for (const one of reached) for (const other of needs.get(one) ?? []) reached.add(other);
    return [...reached].slice(1).sort();
  };
}

/** The error for approving `chosen` without the waiting changes that they need. */
export function missingCompanions(code: string, chosen: string[], missing: string[]): RhoError {
  const flags = [...chosen, ...missing].map((plugin) => `--only ${shellQuoteIfNeeded(plugin)}`).join(" ");
  return new RhoError(code, {
    problem: `${chosen.join(", ")} can't be approved without the change to ${missing.join(", ")}, which is waiting too.`,
    remedy: `Approve them together: \`rho approve ${flags}\`.`,
  });
}

/** A conflict's own remedy is for a plugin's author. If a person caused it by a rejection, this gives theirs. */
export function explainConflict(state: State, { message, other }: Conflict): string {
  const wasRejected = other !== undefined && getSlot(state, other).holds.at(-1)?.why === "rejected";
  if (!wasRejected) return message;
  return `It needs the change to ${other}, which was rejected. Reject it too, or run \`rho propose --retry\`.`;
}
