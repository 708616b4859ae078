import { BUILT_IN_TOOLS } from "../../kernel/built-in-tools.ts";
import type { Declaration } from "../../sandbox/build.ts";
import type { Permission, Trait } from "../../sandbox/effects/permission.ts";
import { DEFAULT_LIMITS } from "../../sandbox/limits.ts";
import { hasTrait, PERMISSION_KEYS, PERMISSIONS, type Permissions } from "../../sandbox/permissions.ts";

/** The value of a grant that a built-in tool gives. No plugin can declare it as a glob, a host or a program. */
const EVERYWHERE = "/*";

/** One thing that a plugin is allowed. Gates, subscriptions and raised limits count. */
export interface Grant {
  kind: keyof Permissions | keyof typeof OTHER_GRANTS;
  /** A permission may add fields of its own. */
  value: string;
  /** The tool whose own permission this is, when the plugin has it by calling that tool. */
  through?: string;
}

type Granted = Pick<Declaration, "permissions" | "limits" | "gates" | "subscriptions">;

/** The plugin that provides a tool, among those of the same generation. */
export type ProviderOf = (tool: string) => Granted | undefined;

const effectGrants = ({ permissions, limits }: Granted): Grant[] =>
  PERMISSION_KEYS.flatMap((kind) =>
    PERMISSIONS[kind].listGrants(permissions[kind], limits).map((one) => ({ ...one, kind })),
  );

export function grantsOf(plugin: Granted | undefined, providerOf: ProviderOf = () => undefined): Grant[] {
  if (!plugin) return [];
  const grants = effectGrants(plugin);
  const reached = new Set(plugin.permissions.tools);
  for (const through of reached) {
    // Even while a plugin holds the name: the built-in takes over when that plugin goes, with no review of its callers.
    for (const kind of BUILT_IN_TOOLS.get(through)?.powers ?? []) grants.push({ kind, value: EVERYWHERE, through });
    const provider = providerOf(through);
    for (const grant of provider ? effectGrants(provider) : []) {
      if (grant.kind === "tools") reached.add(grant.value);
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

type Wording = Pick<Permission, "covers" | "describe" | "findRisk" | "unbounded">;

const isSame: Wording["covers"] = (held, wanted) => held.value === wanted.value;
const isAtLeast: Wording["covers"] = (held, wanted) => Number(held.value) >= Number(wanted.value);

const EVENT_WORDS: Record<string, string> = {
  "tool.start": "see the input of every tool call (tool.start)",
  "tool.end": "see how every tool call ends (tool.end)",
};

/** The grants that are not permissions for an effect. */
const OTHER_GRANTS = {
  gate: {
    covers: isSame,
    describe: ({ value }) => `see and veto every call of ${value} (a gate)`,
    findRisk: () => "it sees their input and can block them",
  },
  event: {
    covers: isSame,
    describe: ({ value }) => EVENT_WORDS[value] ?? `run when a generation is activated (${value})`,
    findRisk: ({ value }) => (value === "tool.start" ? "it sees other tools' data" : undefined),
  },
  timeoutMs: { covers: isAtLeast, describe: ({ value }) => `run for up to ${value} ms a call (timeoutMs)` },
  memoryMb: { covers: isAtLeast, describe: ({ value }) => `use up to ${value} MB of memory (memoryMb)` },
} satisfies Record<string, Wording>;

const WORDINGS: Record<Grant["kind"], Wording> = { ...PERMISSIONS, ...OTHER_GRANTS };

function covers(held: Grant, wanted: Grant): boolean {
  // A tool lets its caller do only what that tool does, which is less than having the permission.
  if (held.kind !== wanted.kind || (held.through !== undefined && held.through !== wanted.through)) return false;
  if (held.value === EVERYWHERE || wanted.value === EVERYWHERE) return held.value === wanted.value;
  return WORDINGS[held.kind].covers(held, wanted);
}

/** Those of `after` that `before` didn't allow. */
export const grantsAdded = (before: Grant[], after: Grant[]): Grant[] =>
  after.filter((wanted) => !before.some((held) => covers(held, wanted)));

/** Completes "It may ...". */
export function describeGrant(grant: Grant): string {
  const { describe, unbounded } = WORDINGS[grant.kind];
  const words = grant.value === EVERYWHERE && unbounded ? unbounded.words : describe(grant);
  return grant.through ? `${words}, through ${grant.through}` : words;
}

/** Why this grant deserves a second look, if it does. */
export function riskOf(grant: Grant): string | undefined {
  const { findRisk, unbounded } = WORDINGS[grant.kind];
  return grant.value === EVERYWHERE ? unbounded?.risk : findRisk?.(grant);
}

export const grantsTrait = (grants: Grant[], trait: Trait): boolean => grants.some(({ kind }) => hasTrait(kind, trait));

/** What these grants allow together that none allows alone. */
export function riskyPairs(grants: Grant[]): string[] {
  if (!grantsTrait(grants, "network")) return [];
  const seesInput = grants.some(({ kind, value }) => kind === "gate" || (kind === "event" && value === "tool.start"));
  return [
    grantsTrait(grants, "reads") && "It reads files and reaches the network, so it could send them out.",
    seesInput && "It sees other tools' input and reaches the network, so it could send that out.",
    grantsTrait(grants, "writes") &&
      "It reaches the network and writes files, so a server could decide what they hold.",
  ].filter((pair) => pair !== false);
}
