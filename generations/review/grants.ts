// Lists what a plugin is allowed to do, compares that between two builds, and puts it into words for a person.
import { BUILT_IN_TOOLS } from "../../kernel/built-in-tools.ts";
import type { Declaration } from "../../sandbox/build.ts";
import type { Permission, Trait } from "../../sandbox/effects/permission.ts";
import { findLeak, type RiskContext, type Risks } from "../../sandbox/effects/risk.ts";
import { DEFAULT_LIMITS } from "../../sandbox/limits.ts";
import { hasTrait, PERMISSION_KEYS, PERMISSIONS, type Permissions } from "../../sandbox/permissions.ts";

/** Marks a grant without limits, which comes from calling a built-in tool. No plugin can declare this value itself. */
export const EVERYWHERE = "/*";

/** One thing that a plugin may do. Gates, subscriptions and raised limits count as grants too. */
export interface Grant {
  kind: keyof Permissions | keyof typeof OTHER_GRANTS;
  /** The glob, host, tool or other thing that is allowed. A kind of permission may add further fields. */
  value: string;
  /** Set if the plugin has this grant only by calling a tool that has it: that tool's name. */
  through?: string;
  /** For a secret: the host that it goes to. */
  host?: string;
  /** For a tool: it is neither built in nor a plugin's, so its powers are unknown. The library can add one. */
  isForeign?: true;
}

type Granted = Pick<Declaration, "permissions" | "limits" | "gates" | "subscriptions">;

/** The plugins of one generation, by name. */
export type Declarations = ReadonlyMap<string, Declaration>;

const listEffectGrants = ({ permissions, limits }: Granted): Grant[] =>
  PERMISSION_KEYS.flatMap((kind) =>
    PERMISSIONS[kind].listGrants(permissions[kind], limits, permissions).map((one) => ({ ...one, kind })),
  );

/** A plugin that may call a tool also gets what that tool may do. `others` is searched for the tool's plugin. */
export function listGrants(plugin: Granted | undefined, others: Declarations = new Map()): Grant[] {
  if (!plugin) return [];
  const findProvider = (tool: string): Declaration | undefined =>
    others.values().find(({ tools }) => tools.some(({ name }) => name === tool));
  const markIfForeign = (grant: Grant): Grant =>
    grant.kind === "tools" && !BUILT_IN_TOOLS.has(grant.value) && !findProvider(grant.value)
      ? { ...grant, isForeign: true }
      : grant;
  const grants = listEffectGrants(plugin).map(markIfForeign);
  const reached = new Set(plugin.permissions.tools);
  for (const through of reached) {
    // If a plugin has a built-in tool's name, both count: removing that plugin exposes the built-in without a review.
    for (const kind of BUILT_IN_TOOLS.get(through)?.powers ?? []) grants.push({ kind, value: EVERYWHERE, through });
    const provider = findProvider(through);
    for (const grant of provider ? listEffectGrants(provider).map(markIfForeign) : []) {
      if (grant.kind === "tools" && !grant.isForeign) reached.add(grant.value);
      else grants.push({ ...grant, through });
    }
  }
  for (const value of new Set(plugin.gates.flatMap(({ tools }) => tools))) grants.push({ kind: "gate", value });
  for (const value of new Set(plugin.subscriptions.map(({ type }) => type))) grants.push({ kind: "event", value });
  for (const kind of ["timeoutMs", "memoryMb"] as const) {
    if (plugin.limits[kind] > DEFAULT_LIMITS[kind]) grants.push({ kind, value: String(plugin.limits[kind]) });
  }
  return grants;
}

type Wording = Pick<Permission, "covers" | "describe" | "findRisks" | "unbounded">;

const isSame: Wording["covers"] = (held, wanted) => held.value === wanted.value;
const isAtLeast: Wording["covers"] = (held, wanted) => Number(held.value) >= Number(wanted.value);

const EVENT_WORDS: Record<string, string> = {
  "tool.start": "see the input of every tool call (tool.start)",
  "tool.end": "see how every tool call ends (tool.end)",
};

/** A gate or a subscriber has all the plugin's permissions, and nobody has to call it. */
const findUncalledRisks = (seesInput: boolean, context: RiskContext): Risks => ({
  ...(seesInput && findLeak("those calls' input", context)),
  "runs later": context.canChange && "it runs without being called, and can change things then",
});

/** The grants that are not permissions for an effect. */
const OTHER_GRANTS = {
  gate: {
    covers: isSame,
    describe: ({ value }) => `see and veto every call of ${value} (a gate)`,
    findRisks: (_grant, context) => findUncalledRisks(true, context),
  },
  event: {
    covers: isSame,
    describe: ({ value }) => EVENT_WORDS[value] ?? `run when a generation is activated (${value})`,
    findRisks: ({ value }, context) => findUncalledRisks(value === "tool.start", context),
  },
  timeoutMs: { covers: isAtLeast, describe: ({ value }) => `run for up to ${value} ms a call (timeoutMs)` },
  memoryMb: { covers: isAtLeast, describe: ({ value }) => `use up to ${value} MB of memory (memoryMb)` },
} satisfies Record<string, Wording>;

const WORDINGS: Record<Grant["kind"], Wording> = { ...PERMISSIONS, ...OTHER_GRANTS };

function covers(held: Grant, wanted: Grant): boolean {
  // A grant held only through a tool doesn't cover the same grant held directly, or through another tool.
  if (held.kind !== wanted.kind || (held.through !== undefined && held.through !== wanted.through)) return false;
  if (held.value === EVERYWHERE || wanted.value === EVERYWHERE) return held.value === wanted.value;
  return WORDINGS[held.kind].covers(held, wanted);
}

/** The grants in `after` that `before` didn't cover. */
export const findAddedGrants = (before: Grant[], after: Grant[]): Grant[] =>
  after.filter((wanted) => !before.some((held) => covers(held, wanted)));

/** Compares one plugin's grants in two generations. `all` are those that it has in the second. */
export function diffGrants(
  plugin: string,
  before: Declarations,
  after: Declarations,
): Record<"added" | "removed" | "all", Grant[]> {
  const [old, all] = [listGrants(before.get(plugin), before), listGrants(after.get(plugin), after)];
  return { added: findAddedGrants(old, all), removed: findAddedGrants(all, old), all };
}

/** The words complete the sentence "It may ...". */
export function describeGrant(grant: Grant): string {
  const { describe, unbounded } = WORDINGS[grant.kind];
  const words = grant.value === EVERYWHERE && unbounded ? unbounded.words : describe(grant);
  return grant.through ? `${words}, through ${grant.through}` : words;
}

export function findRisks(grant: Grant, context: RiskContext): Risks {
  const wording = WORDINGS[grant.kind];
  return (
    (grant.value === EVERYWHERE ? wording.unbounded?.findRisks(context) : wording.findRisks?.(grant, context)) ?? {}
  );
}

export const grantsTrait = (grants: Grant[], trait: Trait): boolean => grants.some(({ kind }) => hasTrait(kind, trait));
